// Holds the rendered workloads against the nodes, and against the pods that run on them.
import { isDeepStrictEqual } from "node:util";
import type { Preflight } from "../../addon/cluster.ts";
import type { ChartObject } from "../../helm/manifest.ts";
import type { LiveRelease } from "../../helm/records.ts";
import { DAEMON_SET, NODE, type Workload } from "../../kube/kinds.ts";
import { type Kind, type Reader, type Ref, refText } from "../../kube/types.ts";
import { selectedPods } from "../../wait/pods.ts";
import type { Rendered } from "../install.ts";
import { agentFindings, type Placed, unreachableFindings } from "../rules/placement.ts";

export function workloadIn(objects: ChartObject[] | undefined, { kind }: Kind, name: string): Workload | undefined {
  return objects?.find((object) => object.kind === kind && object.metadata.name === name) as Workload | undefined;
}

export async function readRunning(
  read: Reader,
  kind: Kind<Workload>,
  ref: Ref,
): Promise<Pick<Placed, "title" | "live" | "hosts">> {
  const live = await read.get(kind, ref);
  const pods = live ? await selectedPods(read, live) : [];
  const hosts = pods.flatMap(({ metadata, spec }) => (metadata.deletionTimestamp ? [] : (spec.nodeName ?? [])));
  return { title: `${kind.kind} ${refText(ref)}`, live: live?.spec.template.spec, hosts: new Set(hosts) };
}

/** A workload of the chart. `prefix` leads to its fields in the values, such as `values.operator`. */
export async function readPlaced(
  read: Reader,
  { kind, ref, prefix }: { kind: Kind<Workload>; ref: Ref; prefix: string },
  { objects }: Rendered,
  release: LiveRelease | undefined,
): Promise<Placed> {
  const [wanted, before] = [objects, release?.objects].map((each) => workloadIn(each, kind, ref.name)?.spec.template);
  return {
    ...(await readRunning(read, kind, ref)),
    wanted: wanted?.spec,
    restarts: !isDeepStrictEqual(wanted, before),
    keyOf: (field) => `${prefix}.${field}`,
  };
}

export const readAgents = (read: Reader, ref: Ref, prefix: string, rendered: Rendered, release?: LiveRelease) =>
  readPlaced(read, { kind: DAEMON_SET, ref, prefix }, rendered, release);

export async function inspectAgents(preflight: Preflight, agents: Placed, absentCure: string): Promise<void> {
  const nodes = await preflight.list(NODE);
  preflight.report(...agentFindings(agents, nodes, absentCure), ...(agents.restarts ? unreachableFindings(nodes) : []));
}
