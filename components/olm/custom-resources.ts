import { CRD } from "../kube/kinds.ts";
import type { Kind, KubeObject, Reader } from "../kube/types.ts";
import { CSV, type Csv, isCopy } from "./kinds.ts";
import { TARGETS } from "./rules/health.ts";

function ownedCrds({ spec }: Csv): string[] {
  return [...new Set(spec.customresourcedefinitions?.owned?.map(({ name }) => name))];
}

export async function instancesOf(read: Reader, crdName: string): Promise<KubeObject[]> {
  const crd = await read.get({ ...CRD, watch: "never" }, { name: crdName });
  const served = crd?.spec.versions.filter((version) => version.served);
  // The stored version needs no conversion webhook, which a broken operator would not answer.
  const version = served?.find(({ storage }) => storage) ?? served?.[0];
  if (!crd || !version) return [];
  const { group, names, scope } = crd.spec;
  const kind: Kind = { apiVersion: `${group}/${version.name}`, ...names, namespaced: scope === "Namespaced" };
  return read.list({ ...kind, watch: "never", metadataOnly: true });
}

function serves({ metadata }: Csv, { metadata: { namespace } }: KubeObject): boolean {
  const targets = metadata.annotations?.[TARGETS];
  return !namespace || !targets || targets.split(",").includes(namespace);
}

/** Those that this CSV looks after, and that no installation in another namespace will. */
export async function customResourcesOf(read: Reader, csv: Csv): Promise<KubeObject[]> {
  const lists = await Promise.all(
    ownedCrds(csv).map(async (crdName) => {
      const instances = (await instancesOf(read, crdName)).filter((each) => serves(csv, each));
      if (instances.length === 0) return [];
      const others = (await read.list(CSV)).filter(
        (other) =>
          other.metadata.namespace !== csv.metadata.namespace &&
          !isCopy(other) &&
          other.status?.phase === "Succeeded" &&
          ownedCrds(other).includes(crdName),
      );
      return instances.filter((each) => !others.some((other) => serves(other, each)));
    }),
  );
  return lists.flat();
}
