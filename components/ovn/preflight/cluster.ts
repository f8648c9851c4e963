import { type Finding, warning } from "../../base/findings.ts";
import { readDeployed } from "../../helm/records.ts";
import { DAEMON_SET, DEPLOYMENT, NODE, SECRET, STATEFUL_SET } from "../../kube/kinds.ts";
import type { Kind, KubeObject, Reader } from "../../kube/types.ts";
import { controllerOf, controllerSetsOf, daemonSetsText, readControllers, workloadsOf } from "../controllers.ts";
import { forecast } from "../rules/forecast.ts";
import { type ChartAndCluster, foreignSecrets, guard, storageClassesOf } from "../rules/guards.ts";
import { isLiveAs, passesForNew } from "../rules/handover.ts";
import { readOutdatedPods } from "../rules/readiness.ts";
import type { OvnSpec } from "../schema.ts";

const STORAGE_CLASS: Kind = {
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  plural: "storageclasses",
  namespaced: false,
};

/** These only warn, since another add-on of the same run may bring them. */
async function missingPrerequisites(read: Reader, { spec, rendered }: ChartAndCluster): Promise<Finding[]> {
  const { namespace } = spec;
  const ifAbsent = async (kind: Kind, name: string, problem: string): Promise<Finding[]> =>
    (await read.get(kind, { namespace, name })) ? [] : [warning(`${kind.kind} ${name} does not exist yet, ${problem}`)];
  const secret =
    "and no controller pod starts without it. If Neutron brings it, turn pod.sidecars off in values until Neutron runs.";
  const storage = "and the databases get no volumes without it. Create it, or set volume.*.class_name in values.";
  const findings = await Promise.all([
    ...foreignSecrets(rendered).map((name) => ifAbsent({ ...SECRET, metadataOnly: true }, name, secret)),
    ...storageClassesOf(rendered).map((name) => ifAbsent(STORAGE_CLASS, name, storage)),
  ]);
  return findings.flat();
}

/** Holds the rendered chart against the cluster. It only reads. */
export async function inspectOvn(read: Reader, spec: OvnSpec, rendered: KubeObject[]): Promise<Finding[]> {
  const { namespace } = spec;
  const [deployed, controllers, nodes, ...workloads] = await Promise.all([
    readDeployed(read, { namespace, name: spec.release }),
    readControllers(read, namespace),
    read.list(NODE),
    read.list(DAEMON_SET),
    read.list(STATEFUL_SET, { namespace }),
    read.list(DEPLOYMENT, { namespace }),
  ]);
  const installed = deployed?.objects ?? [];
  const state = { spec, rendered, installed, controllers, nodes, workloads: workloadsOf(workloads.flat()) };
  const [outdated, prerequisites] = await Promise.all([
    readOutdatedPods(read, controllers),
    missingPrerequisites(read, state),
  ]);
  return [...guard(state), ...prerequisites, ...forecast(state, outdated.filter(passesForNew))];
}

/** Why the release needs an upgrade whatever the config says: an earlier run stopped after its handover. */
export async function readUpgradeReason(read: Reader, { namespace, release }: OvnSpec): Promise<string | undefined> {
  const [deployed, live] = await Promise.all([
    readDeployed(read, { namespace, name: release }),
    readControllers(read, namespace),
  ]);
  const lost = controllerSetsOf(deployed?.objects ?? []).filter(
    (set) => !live.daemonSets.some((each) => isLiveAs(controllerOf(set), each)),
  );
  return lost.length > 0 ? `${daemonSetsText(lost)} must be created again` : undefined;
}
