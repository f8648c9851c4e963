// Extensions for tests. Each test invents a package of its own, since extensions and CRDs are cluster-wide.
import assert from "node:assert/strict";
import { eventually, type Sandbox } from "./sandbox.ts";

export const GROVE = "grove.example.com";
export const kindOf = (name: string) => name[0].toUpperCase() + name.slice(1);
export const crdOf = (name: string) => `${name}s.${GROVE}`;

export const customResource = (name: string, namespace = name, metadata = {}) => ({
  apiVersion: `${GROVE}/v1`,
  kind: kindOf(name),
  metadata: { name: "mine", namespace, ...metadata },
  spec: { size: "large" },
});

/** Creates a custom resource, and gives a check that it and its CRD are still the same objects, and stay so. */
export async function plantData(sandbox: Sandbox, name: string, namespace = name) {
  const { metadata } = await eventually(() => sandbox.apply(customResource(name, namespace)));
  const { uid } = (await sandbox.get("crd", crdOf(name))).metadata;
  return async ({ freed = false } = {}) => {
    const crd = await sandbox.get("crd", crdOf(name));
    assert.deepEqual([crd?.metadata.uid, crd?.metadata.deletionTimestamp], [uid, undefined], "the CRD is the same");
    if (freed) assert.equal(crd.metadata.ownerReferences, undefined, "nothing is left to collect the CRD");
    assert.equal((await sandbox.get(kindOf(name), "mine", namespace))?.metadata.uid, metadata.uid);
  };
}

export const installedVersion = async (sandbox: Sandbox, name: string) =>
  (await sandbox.get("ClusterExtension", name))?.status?.install?.bundle.version;

/** Which OLMs run the package, as `v0 1.0.0` or `v1 1.0.0`. */
export async function runsUnder(sandbox: Sandbox, name: string) {
  const csvs = (await sandbox.get("csv", undefined, name)).filter(
    ({ metadata }) => !metadata.labels?.["olm.copiedFrom"],
  );
  const extension = await sandbox.get("ClusterExtension", name);
  return [
    ...csvs.map(({ spec }) => `v0 ${spec.version}`),
    ...(extension ? [`v1 ${extension.status?.install?.bundle.version}`] : []),
  ];
}
