// The operators that every contender installs: each in a namespace of its own name, which is all that it watches.
import assert from "node:assert/strict";
import type { KubeObject } from "../sandbox/api.ts";
import { until } from "../sandbox/until.ts";
import { type BundleOptions, operator, writeCatalog } from "../test/support/catalog.ts";
import type { Site } from "./site.ts";

export const CATALOG = { name: "redhat-operators", namespace: "openshift-marketplace" };
export const CHANNEL = "stable";
const OLM = "/apis/operators.coreos.com";
export const CSVS = `${OLM}/v1alpha1/clusterserviceversions`;
const SUBSCRIPTIONS = `${OLM}/v1alpha1/subscriptions`;

export interface Fleet {
  names: string[];
  catalog: string;
  /** Keelson's config for it. */
  config: object;
}

export const csvOf = (name: string): string => `${name}.v1.0.0`;

export function fleetOf(size: number, options: (index: number) => BundleOptions = () => ({})): Fleet {
  const names = Array.from({ length: size }, (_, index) => `op-${String(index + 1).padStart(3, "0")}`);
  const entries = names.map((name) => [name, { namespace: name, channel: CHANNEL, targetNamespaces: [name] }]);
  return {
    names,
    catalog: writeCatalog(names.map((name, index) => operator(name, options(index)))),
    config: { "keelson:operators": Object.fromEntries(entries) },
  };
}

export const hasSucceeded = (csv: KubeObject | undefined): boolean => csv?.status?.phase === "Succeeded";

/** Looks once, so call it as soon as a contender says that it is done. */
export async function assertInstalled({ api }: Site, { names }: Fleet): Promise<void> {
  const csvs: KubeObject[] = (await api.get(CSVS))?.items ?? [];
  const running = csvs.filter(hasSucceeded).map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  const missing = names.filter((name) => !running.includes(`${name}/${csvOf(name)}`));
  assert.deepEqual(missing, [], `The run ended well, but these operators are not ready: ${missing.join(", ")}`);
}

/** Watches until every operator has an object at `path` that `holds`, and notes when the last one came. */
function watchAll({ api }: Site, { names }: Fleet, path: string, holds: (object: KubeObject) => boolean) {
  const progress = { pending: new Set(names), last: 0 };
  const mirror = api.mirror(path, (object) => {
    if (holds(object) && progress.pending.delete(object.metadata.namespace)) progress.last = performance.now();
  });
  return { progress, mirror };
}

/**
 * Creates all the objects at once. Gives the seconds until every CSV has succeeded, and until every Subscription also
 * names its CSV as installed, which is what Keelson and install-operator.yml call ready.
 */
export async function applyAtOnce(site: Site, fleet: Fleet): Promise<{ succeeded: number; ready: number }> {
  const { api } = site;
  const csvs = watchAll(site, fleet, CSVS, hasSucceeded);
  const watches = [csvs, watchAll(site, fleet, SUBSCRIPTIONS, ({ status }) => Boolean(status?.installedCSV))];
  await Promise.all(watches.map(({ mirror }) => mirror.synced));
  const started = performance.now();
  await Promise.all(
    fleet.names.map(async (name) => {
      const create = (version: string, kind: string, spec: object) =>
        api.create(`${OLM}/${version}/namespaces/${name}/${kind.toLowerCase()}s`, {
          apiVersion: `operators.coreos.com/${version}`,
          kind,
          metadata: { name },
          spec,
        });
      await api.create("/api/v1/namespaces", { metadata: { name } });
      await create("v1", "OperatorGroup", { targetNamespaces: [name] });
      const source = { source: CATALOG.name, sourceNamespace: CATALOG.namespace };
      await create("v1alpha1", "Subscription", { name, channel: CHANNEL, installPlanApproval: "Automatic", ...source });
    }),
  );
  const isDone = () => watches.every(({ progress }) => progress.pending.size === 0);
  await until("the operators to be ready", isDone, 1_800_000);
  for (const { mirror } of watches) mirror.stop();
  const last = Math.max(...watches.map(({ progress }) => progress.last));
  return { succeeded: (csvs.progress.last - started) / 1000, ready: (last - started) / 1000 };
}
