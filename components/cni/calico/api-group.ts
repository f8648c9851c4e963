// Calico keeps its data in CRDs of one of two API groups. At its start the operator takes the older one if that
// exists, so giving those CRDs to a cluster on the newer ones would have it start again without pools or policies.
import { CRD, DEPLOYMENT, type Workload } from "../../kube/kinds.ts";
import type { KubeObject, Reader } from "../../kube/types.ts";

export const CRD_METADATA = { ...CRD, metadataOnly: true };

const [V1, V3] = ["crd.projectcalico.org", "projectcalico.org"];
export const V3_API = `${V3}/v3`;

const hasGroup = (crds: KubeObject[], group: string): boolean =>
  crds.some(({ metadata: { name } }) => name.slice(name.indexOf(".") + 1) === group);

export const hasV1Crds = (crds: KubeObject[]): boolean => hasGroup(crds, V1);

/** After a migration both groups exist, and the operator's environment tells. */
export function usesV3Crds(crds: KubeObject[], operators: Workload[] = []): boolean {
  const told = operators
    .flatMap(({ spec }) => spec.template.spec.containers)
    .flatMap(({ env = [] }) => env)
    .find(({ name }) => name === "CALICO_API_GROUP")?.value;
  return hasGroup(crds, V3) && (!hasV1Crds(crds) || told === V3_API);
}

export async function readUsesV3Crds(read: Reader): Promise<boolean> {
  const [crds, operators] = await Promise.all([
    read.list(CRD_METADATA),
    read.list(DEPLOYMENT, { labels: { "k8s-app": "tigera-operator" } }),
  ]);
  return usesV3Crds(crds, operators);
}

export const V1_ON_V3 =
  `This Calico keeps its data in ${V3_API} CRDs. With those of ${V1} beside them, its operator would start again ` +
  "without the pools and policies. Use chart version v3.32 or later, and name the chart projectcalico.org.v3 in crdChart.";
