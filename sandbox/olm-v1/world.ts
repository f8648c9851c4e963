// What the two controllers share: the cluster as last seen, and the content that catalogd holds.
import type { Api, KubeObject } from "../api.ts";
import type { Images } from "../olm/catalog/images.ts";
import type { Packages } from "../olm/catalog/model.ts";
import { LAYER_LABEL } from "../olm/knobs.ts";
import { conditionOf, timestamp } from "../olm/rules/objects.ts";
import { Collection } from "../olm/runtime/collection.ts";
import { API_VERSION, GROUP, SYSTEM_NAMESPACE } from "./install.ts";

export const OWNER_LABEL = `${GROUP}/owner-name`;

export interface Stored {
  packages: Packages;
  /** The generation of the ClusterCatalog for which it was pulled. */
  generation: number;
  /** The reply to `/api/v1/all`. */
  body: string;
  modified: Date;
}

export type World = ReturnType<typeof createWorld>;

export function createWorld(api: Api, images: Images) {
  const watch = (apiVersion: string, kind: string, labelSelector?: string) =>
    new Collection(api, { apiVersion, kind, plural: `${kind.toLowerCase()}s`, labelSelector }, (_, write) => write());
  const collections = {
    catalogs: watch(API_VERSION, "ClusterCatalog"),
    extensions: watch(API_VERSION, "ClusterExtension"),
    layers: watch("v1", "ConfigMap", LAYER_LABEL),
    deployments: watch("apps/v1", "Deployment"),
    crds: watch("apiextensions.k8s.io/v1", "CustomResourceDefinition", OWNER_LABEL),
  };
  return {
    ...collections,
    collections: Object.values(collections),
    api,
    images,
    /** By catalog name. */
    stored: new Map<string, Stored>(),
    /** By extension UID and generation: when it first failed. */
    failingSince: new Map<string, number>(),
    /** Whether one of OLM's own Deployments has a pod. */
    runs: (name: string): boolean => collections.deployments.get(SYSTEM_NAMESPACE, name)?.status?.availableReplicas > 0,
  };
}

/** A condition of `object` at its current generation. */
export function condition(
  object: KubeObject,
  type: string,
  status: string,
  reason: string,
  message: string,
): KubeObject {
  const before = conditionOf(object, type);
  const lastTransitionTime = before?.status === status ? before.lastTransitionTime : timestamp();
  return { type, status, reason, message, observedGeneration: object.metadata.generation, lastTransitionTime };
}
