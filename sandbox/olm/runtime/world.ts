// Everything that the controllers share: the cluster as last seen, the catalogs, and the little that OLM keeps in memory.
import { setTimeout as sleep } from "node:timers/promises";
import type { Api, KubeObject } from "../../api.ts";
import type { Content, Images } from "../catalog/images.ts";
import { LAG, LAYER_LABEL } from "../knobs.ts";
import type { Layout } from "../layout.ts";
import { isCopy } from "../rules/objects.ts";
import { Collection, type Gate } from "./collection.ts";
import type { Again } from "./lanes.ts";
import { limiter, pacer } from "./pace.ts";

const [V1, ALPHA] = ["operators.coreos.com/v1", "operators.coreos.com/v1alpha1"];
export const UNPACK_LABEL = "operatorframework.io/bundle-unpack-ref";
export const CATALOG_LABEL = "olm.catalogSource";

/** Brings one object, or one namespace, a step closer. Gives the time after which to run again, if any. */
export type Sync = (world: World, namespace: string, name: string) => Again;

/** Does not keep the process alive once the simulator has stopped. */
const pause = (ms: number) => sleep(ms, undefined, { ref: false });

export type World = ReturnType<typeof createWorld>;

export function createWorld(api: Api, images: Images, layout: Layout, paced: boolean) {
  const limit = limiter(16);
  const book = pacer();
  const prompt: Gate = (_, write) => limit(write);
  const slow: Gate = async (namespace, write) => {
    const lagMs = Number(namespaces.get("", namespace)?.metadata.annotations?.[LAG]) * 1000;
    if (lagMs > 0) await pause(lagMs);
    if (paced) await pause(book(performance.now()));
    return limit(write);
  };
  const watch = (apiVersion: string, kind: string, gate = prompt, labelSelector?: string) =>
    new Collection(api, { apiVersion, kind, plural: `${kind.toLowerCase()}s`, labelSelector }, gate);
  const namespaces: Collection = watch("v1", "Namespace");
  const collections = {
    namespaces,
    crds: watch("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    configs: watch(V1, "OLMConfig"),
    layers: watch("v1", "ConfigMap", prompt, LAYER_LABEL),
    sources: watch(ALPHA, "CatalogSource"),
    registryPods: watch("v1", "Pod", prompt, CATALOG_LABEL),
    jobs: watch("batch/v1", "Job", prompt, UNPACK_LABEL),
    groups: watch(V1, "OperatorGroup"),
    subscriptions: watch(ALPHA, "Subscription", slow),
    plans: watch(ALPHA, "InstallPlan", slow),
    csvs: watch(ALPHA, "ClusterServiceVersion"),
    deployments: watch("apps/v1", "Deployment", prompt, "olm.owner"),
  };
  /** By CatalogSource UID: the registry that OLM is connected to, and since when that is no longer the right one. */
  const connections = new Map<string, { image: string; pod: string; outdatedAt?: number }>();
  return {
    ...collections,
    collections: Object.values(collections),
    api,
    limit,
    images,
    layout,
    paced,
    connections,
    /** When each unpack Job began, by its UID. */
    unpacking: new Map<string, number>(),
    /** When OLM began to list each slow catalog, by its UID and the knob's value. */
    listings: new Map<string, number>(),

    /** The CatalogSources that a namespace sees: its own, then the global ones. */
    sourcesFor: (namespace: string): KubeObject[] =>
      [...new Set([namespace, layout.catalogNamespace])].flatMap((each) => collections.sources.in(each)),

    /** Undefined while the catalog cannot be reached. */
    contentOf(source: KubeObject): Content | undefined {
      const connection = connections.get(source.metadata.uid);
      return connection && images.get(connection.image);
    },

    originalsIn: (namespace: string): KubeObject[] => collections.csvs.in(namespace).filter((csv) => !isCopy(csv)),
  };
}
