// The operator reports no success while one pod is missing, so with a node down its workloads have to speak for it.
import { sameVersion } from "../../helm/rules/takeover.ts";
import { DAEMON_SET, DEPLOYMENT, type Workload } from "../../kube/kinds.ts";
import { type Reader, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { judgeHealth } from "../../wait/health.ts";
import { judgeRollout } from "../../wait/rollout.ts";
import { allOf, type Verdict, waiting } from "../../wait/verdict.ts";
import { versionOfImage } from "../rules/changes.ts";
import { CALICO_AGENT, type TigeraObject } from "./kinds.ts";
import { judgeCalico, type Report } from "./status.ts";

const NAMESPACES = [CALICO_AGENT.namespace, "calico-apiserver"];

/** The workloads that the operator makes. */
export async function readCalicoWorkloads(read: Reader): Promise<Workload[]> {
  const lists = NAMESPACES.flatMap((namespace) =>
    [DAEMON_SET, DEPLOYMENT].map((kind) => read.list(kind, { namespace })),
  );
  return (await Promise.all(lists)).flat();
}

/** The status as it would be, if all that it complains of is these workloads and pods. */
export function excusing(object: TigeraObject, workloads: Workload[]): TigeraObject {
  const subjects = [
    ...workloads.map(({ kind, metadata }) => `${kind} "${refText(metadata)}"`),
    ...workloads.map(({ metadata }) => `Pod ${refText(metadata)}-`),
  ];
  const isExcused = (line: string): boolean => subjects.some((subject) => line.startsWith(subject));
  const complaints = (object.status?.conditions ?? []).filter(
    ({ type, status }) => ["Progressing", "Degraded"].includes(type) && status === "True",
  );
  const [first] = complaints;
  if (!first || !complaints.every(({ message = "" }) => message.trim().split("\n").every(isExcused))) return object;
  return { ...object, status: { ...object.status, conditions: [{ ...first, type: "Available" }] } };
}

/** For a Calico that its operator does not call ready, on a cluster with unreachable nodes. */
export async function judgeCalicoByWorkloads(
  read: View,
  installation: TigeraObject,
  reports: Report[],
  version: string | undefined,
): Promise<Verdict> {
  const workloads = await readCalicoWorkloads(read);
  const health = allOf(await Promise.all(workloads.map((workload) => judgeHealth(read, workload))));
  // Calico's pods crash while their neighbours start, so only the operator may call that a failure.
  if (health.state !== "ready") return waiting(health.message);
  const short = workloads.filter((workload) => judgeRollout(workload).state !== "ready");
  const excused = reports.map((report) => ({ ...report, object: report.object && excusing(report.object, short) }));
  // The operator names a new version only once all is available.
  const agents = workloads.find(({ metadata }) => metadata.name === CALICO_AGENT.name);
  const running = versionOfImage(agents?.spec.template.spec.containers[0]?.image);
  const verdict = judgeCalico(
    excusing(installation, short),
    excused,
    sameVersion(running, version) ? undefined : version,
  );
  if (verdict.state === "ready") return health;
  if (verdict.state !== "waiting" || short.length === 0) return verdict;
  return waiting(
    `${verdict.message}. The operator may be waiting for a node: bring it back or delete it. ${health.warnings?.join(" ")}`,
  );
}
