import parse from "semver/functions/parse.js";
import { isMap, mergeValues, type Values, valueAt } from "../../base/values.ts";
import { hasLabels, type Reader } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { unreachableNodes } from "../../wait/nodes.ts";
import { type Verdict, waiting } from "../../wait/verdict.ts";
import type { CniPlugin } from "../plugin.ts";
import { blockedPort } from "../rules/diagnosis.ts";
import { readUsesV3Crds, V3_API } from "./api-group.ts";
import { COMPONENTS, DEFAULT, INSTALLATION, IP_POOL, TIGERA_STATUS, type TigeraObject } from "./kinds.ts";
import { CALICO_POOLS, keysForPools, sameRange } from "./pools.ts";
import { judgeCalico } from "./status.ts";
import { judgeCalicoByWorkloads } from "./unreachable.ts";

export interface LiveCalico {
  installation: TigeraObject | undefined;
  /** The pools as the Installation lists them. */
  listed: Values[];
  /** The specs of the IPPools that the operator manages. They outlive an Installation, and a bad edit of it. */
  inUse: Values[];
  /** The IPPools that it leaves alone. */
  foreign: TigeraObject[];
  onV3Crds: boolean;
  /** The components beside the Installation that are asked for. */
  components: Map<(typeof COMPONENTS)[number], TigeraObject>;
}

async function readComponents(read: Reader): Promise<LiveCalico["components"]> {
  const found = await Promise.all(COMPONENTS.map(({ kind }) => read.get(kind, DEFAULT)));
  return new Map(COMPONENTS.flatMap((component, index) => (found[index] ? [[component, found[index]]] : [])));
}

export async function readCalico(read: Reader): Promise<LiveCalico> {
  const onV3Crds = await readUsesV3Crds(read);
  const [installation, pools, components] = await Promise.all([
    read.get(INSTALLATION, DEFAULT),
    read.list(onV3Crds ? { ...IP_POOL, apiVersion: V3_API } : IP_POOL),
    readComponents(read),
  ]);
  const listed = [valueAt(installation?.spec, CALICO_POOLS.slice(1))].flat().filter(isMap);
  const isManaged = (pool: TigeraObject) =>
    hasLabels(pool, { "app.kubernetes.io/managed-by": "tigera-operator" }) ||
    listed.some((each) => sameRange(each, pool.spec ?? {}));
  // Where Calico keeps its pools in another API, a working Installation has to speak for them.
  const trusted = pools.length === 0 && installation?.status?.calicoVersion !== undefined;
  const inUse = trusted ? listed : pools.filter(isManaged).map(({ spec = {} }) => spec);
  return { installation, listed, inUse, foreign: pools.filter((pool) => !isManaged(pool)), components, onV3Crds };
}

/** The components that are not running, of those that a chart of this version has. */
export function absentComponents({ components }: LiveCalico, version?: string) {
  const inChart = (since: string) => (parse(version)?.compare(since) ?? 0) >= 0;
  return COMPONENTS.filter((component) => !components.has(component) && inChart(component.since));
}

export async function judgeLiveCalico(read: View, version?: string): Promise<Verdict> {
  const [installation, statuses, components] = await Promise.all([
    read.get(INSTALLATION, DEFAULT),
    read.list(TIGERA_STATUS),
    readComponents(read),
  ]);
  if (installation === undefined) return waiting("Installation default does not exist");
  const report = (name: string, about: TigeraObject) => ({
    subject: `TigeraStatus ${name}`,
    object: statuses.find(({ metadata }) => metadata.name === name),
    generation: about.metadata.generation,
  });
  // Operators older than Calico 3.28 make the pools without reporting on them.
  const silentOnPools = /^v3\.(1\d|2[0-7])\./.test(installation.status?.calicoVersion ?? "");
  const reports = [
    ...(silentOnPools ? [] : [report("ippools", installation)]),
    report("calico", installation),
    ...[...components].map(([{ status }, resource]) => report(status, resource)),
  ];
  const verdict = judgeCalico(installation, reports, version);
  if (verdict.state !== "waiting" || (await unreachableNodes(read)).size === 0) return verdict;
  return judgeCalicoByWorkloads(read, installation, reports, version);
}

export const surveyCalico: CniPlugin["survey"] = async (read, _namespace, release) => {
  const live = await readCalico(read);
  const version = live.installation?.status?.calicoVersion;
  const absent = release ? [] : absentComponents(live, version);
  const values = release?.values ?? Object.fromEntries(absent.map(({ valuesKey }) => [valuesKey, { enabled: false }]));
  const pools = valueAt(values, CALICO_POOLS) === undefined ? keysForPools(live.listed) : {};
  return { keys: mergeValues(pools, { values }), version, verdict: await judgeLiveCalico(read) };
};

export const calicoAdvice: CniPlugin["advice"] = async (read) => {
  const encapsulation = String((await readCalico(read)).listed[0]?.encapsulation ?? "None");
  const needs = encapsulation.startsWith("VXLAN")
    ? blockedPort("Calico's VXLAN", 4789)
    : `Calico needs BGP (TCP port 179) between the nodes, and ${
        encapsulation === "None" ? "a network that routes the pod range" : "IP protocol 4 for IPIP"
      }. Provide that, or set encapsulation to VXLAN.`;
  const direct =
    " Within a subnet it sends pods' packets as they are, which clouds drop: there, set encapsulation to VXLAN.";
  return {
    betweenNodes: needs + (encapsulation.endsWith("CrossSubnet") ? direct : ""),
    mtu: "Set values.installation.calicoNetwork.mtu to the MTU of that path, less 50 for VXLAN or 20 for IPIP, and restart the pods that run already.",
  };
};
