// Sends packets through the pod network, for `pulumi up` and for `keelson verify`.

import { counted, some } from "../../base/words.ts";
import type { Client } from "../../kube/client.ts";
import { DAEMON_SET, NODE, type Node, POD, SERVICE } from "../../kube/kinds.ts";
import { canRunOn, type Selector, selects } from "../../kube/placement.ts";
import { type Kind, type KubeObject, type Reader, type Ref, refText } from "../../kube/types.ts";
import { isUnreachable } from "../../wait/nodes.ts";
import { agentsRef, type CniPlugin, findPlugin, PLUGINS } from "../plugin.ts";
import { readDns } from "../preflight/cluster.ts";
import { type Family, parseCidrs } from "../rules/cidr.ts";
import {
  diagnose,
  faultText,
  GENERAL_ADVICE,
  looksLikePolicy,
  missingFamilies,
  type NetworkFault,
} from "../rules/diagnosis.ts";
import {
  backendLabel,
  type Check,
  type CheckResult,
  checksFor,
  clientPod,
  clientState,
  type Destinations,
  PROBE_LABELS,
  type ProbeSettings,
  probeService,
  type Server,
  serverPod,
  serverState,
} from "../rules/probes.ts";
import type { CniSpec } from "../schema.ts";
import { type ProbeContext, ProbeRun, ProbesRefused } from "./probe-run.ts";

/** The keys under `verify`, and what they apply to. */
export interface VerifySettings extends ProbeSettings {
  mode: "auto" | "require" | "off";
  plugin?: string | undefined;
  agents?: Ref | undefined;
  /** The IP families that the config states. */
  families: Family[];
}

export function verifySettings(
  plugin: CniPlugin | undefined,
  namespace: string,
  { verify, podCidr }: Pick<CniSpec, "verify" | "podCidr">,
): VerifySettings {
  return {
    ...verify,
    namespace: verify.namespace ?? namespace,
    plugin: plugin?.name,
    agents: plugin && agentsRef(plugin, namespace),
    families: [...new Set(parseCidrs(podCidr).map(({ family }) => family))],
  };
}

export interface Verification {
  /** The nodes whose probes reported. */
  tested: string[];
  faults: NetworkFault[];
  /** Why probes prove nothing about some or all of the nodes. */
  unverified: string[];
  /** The nodes that got no probe, and why. */
  leftOut: string[];
}

interface NetworkPolicy extends KubeObject {
  spec?: { podSelector?: Selector };
}

const NETWORK_POLICY: Kind<NetworkPolicy> = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  plural: "networkpolicies",
  namespaced: true,
};
const ADMIN_POLICIES = ["AdminNetworkPolicy", "BaselineAdminNetworkPolicy", "ClusterNetworkPolicy"].map((kind) => ({
  group: "policy.networking.k8s.io",
  kind,
}));

/** Where none of the first servers can run, a large cluster is spared the rest. */
const FIRST_SERVERS = 16;
/** Every node learns of every backend, so their number must not grow with the cluster. */
const BACKENDS = 3;

async function readNodes(read: Reader, agents: Ref | undefined): Promise<{ nodes: string[]; leftOut: string[] }> {
  const [all, daemonSet] = await Promise.all([read.list(NODE), agents && read.get(DAEMON_SET, agents)]);
  const linux = all.filter((node) => node.metadata.labels?.["kubernetes.io/os"] !== "windows");
  const whyNot = (node: Node): string => {
    if (isUnreachable(node)) return "unreachable";
    return daemonSet && !canRunOn(daemonSet.spec.template.spec, node, true) ? "without an agent" : "";
  };
  const groups = Map.groupBy(linux, whyNot);
  const names = (why: string) => (groups.get(why) ?? []).map(({ metadata }) => metadata.name);
  const leftOut = [...groups.keys()].filter(Boolean).map((why) => `Not tested, since ${why}: ${some(names(why))}.`);
  return { nodes: names(""), leftOut };
}

async function readDestinations(read: Reader, testDns: boolean): Promise<Pick<Destinations, "api" | "dns">> {
  const [api, dnsWorkloads, dnsServices] = await Promise.all([
    read.get(SERVICE, { namespace: "default", name: "kubernetes" }),
    readDns(read),
    read.list(SERVICE, { namespace: "kube-system", labels: { "k8s-app": "kube-dns" } }),
  ]);
  const address = api?.spec?.clusterIP;
  const otherFamily = dnsServices.flatMap(({ spec }) => spec?.clusterIPs?.slice(1) ?? []).slice(0, 1);
  return {
    api: address ? { address, port: 443 } : undefined,
    dns: testDns && dnsWorkloads.length > 0 ? ["", ...otherFamily] : [],
  };
}

/** The policies that may apply to the probes. Only Kubernetes' own selectors are read. */
async function readPolicies(client: Client, namespace: string): Promise<string[]> {
  const own = await client.list(NETWORK_POLICY, { namespace });
  const kinds = [...ADMIN_POLICIES, ...PLUGINS.flatMap(({ policyKinds = [] }) => policyKinds)];
  const others = await Promise.all(
    kinds.map(async (wanted) => {
      const kind = await client.resolveKind(wanted);
      return kind ? client.list(kind, { namespace }) : [];
    }),
  );
  return [...own.filter(({ spec }) => selects(spec?.podSelector ?? {}, PROBE_LABELS)), ...others.flat()].map(
    ({ kind, metadata }) => `${kind} ${refText(metadata)}`,
  );
}

async function probe(run: ProbeRun, context: ProbeContext, nodes: string[], testDns: boolean) {
  const owner = await run.begin();
  const pods = nodes.map((node, index) => serverPod(owner, context, node, index));
  const started = await run.run(pods.slice(0, FIRST_SERVERS), serverState);
  if (started.length === 0) return { servers: [], results: [] };
  started.push(...(await run.run(pods.slice(FIRST_SERVERS), serverState)));
  const servers = started.map(({ node, value }) => ({ node, addresses: value }));

  const backends = started.slice(0, BACKENDS).map(({ pod }) => pod);
  await run.label(backends, backendLabel(owner));
  const [service] = await run.apply(SERVICE, [probeService(owner)]);
  const others = await readDestinations(context.client, testDns);
  const destinations = { ...others, answer: run.name, service: service?.spec?.clusterIPs ?? [] };
  const checks = servers.map((_, index) => checksFor(index, servers, destinations));
  const clients = servers.map(({ node }, index) => clientPod(owner, context, node, index, checks[index] ?? []));
  const reports = await run.run(clients, (pod, index) => clientState(pod, checks[index] ?? []));

  // What was sent to a server that has gone since says nothing about the network.
  const live = await context.client.list(POD, { namespace: context.namespace, labels: PROBE_LABELS });
  const serving = new Set(live.filter((pod) => serverState(pod).is === "done").map(({ spec }) => spec.nodeName));
  for (const { node } of servers) if (!serving.has(node)) run.unable.set(node, "the probe was stopped");
  const hasBackend = backends.some(({ spec }) => serving.has(spec.nodeName));
  const counts = ({ layer, to }: Check) => (to ? serving.has(to) : layer !== "service" || hasBackend);
  return { servers, results: reports.flatMap(({ value }) => value).filter(counts) };
}

/** The nodes that share a reason. */
function byReason(reasons: Map<string, string>): [reason: string, nodes: string[]][] {
  return [...Map.groupBy(reasons.keys(), (node) => reasons.get(node) ?? "")];
}

async function conclude(
  run: ProbeRun,
  context: ProbeContext & VerifySettings,
  servers: Server[],
  results: CheckResult[],
) {
  const { client, namespace, agents } = context;
  const unverified = byReason(run.unable).map(([reason, nodes]) => `On ${some(nodes)}: ${reason}.`);
  const faults = missingFamilies(servers, context.families);
  if (run.unplugged.size > 0) {
    const [nodes, [error]] = [[...run.unplugged.keys()], run.unplugged.values()];
    const cure = "Read the agent's log there, and check the files in /etc/cni/net.d and /opt/cni/bin.";
    faults.push({ layer: "address", nodes, message: `Pods on ${some(nodes)} get no network: ${error}`, cure });
  }
  const tested = [...new Set(results.map(({ from }) => from))];
  if (results.every(({ ok }) => ok)) return { tested, faults, unverified };

  const policies = looksLikePolicy(results) ? await readPolicies(client, namespace) : [];
  const plugin = findPlugin(context.plugin ?? "");
  const advice = (await plugin?.advice(client, agents?.namespace ?? namespace)) ?? GENERAL_ADVICE;
  const found = diagnose(results, advice);
  if (policies.length === 0) return { tested, faults: [...faults, ...found], unverified };
  const blocked = `${found[0]?.message} That may be caused by ${some(policies)}: let the probes through, or set verify.namespace.`;
  return { tested, faults, unverified: [...unverified, blocked] };
}

export async function verifyNetwork(
  context: ProbeContext & VerifySettings,
  { testDns = true, run = new ProbeRun(context) } = {},
): Promise<Verification> {
  const { nodes, leftOut } = await readNodes(context.client, context.agents);
  const nothing = { tested: [], faults: [], leftOut };
  if (nodes.length === 0) return { ...nothing, unverified: ["No node can run a probe."] };
  context.report(`${context.label}: testing the pod network on ${counted(nodes.length, "node")}`);
  try {
    const { servers, results } = await probe(run, context, nodes, testDns);
    return { ...(await conclude(run, context, servers, results)), leftOut };
  } catch (error) {
    if (!(error instanceof ProbesRefused)) throw error;
    return { ...nothing, unverified: [error.message] };
  } finally {
    // The probes' owner removes what this cannot, and the outcome matters more.
    await run.remove().catch(() => undefined);
  }
}

/** What to tell the user. With a `failure` the run is red. */
export function judgeVerification({ tested, faults, unverified, leftOut }: Verification, mode: VerifySettings["mode"]) {
  const cure =
    "Probes need nodes that run containers, a BusyBox that they can pull (verify.image), and a namespace that admits them (verify.namespace).";
  const unproven = [`The pod network is ${tested.length > 0 ? "partly " : ""}unverified.`, ...unverified, cure];
  const gaps = unverified.length > 0 ? [unproven.join("\n  ")] : [];
  if (faults.length > 0)
    return {
      failure: ["The pod network loses packets.", ...faults.map(faultText)].join("\n"),
      warnings: [...leftOut, ...gaps],
    };
  if (gaps.length === 0)
    return { success: `The pod network is verified on ${counted(tested.length, "node")}.`, warnings: leftOut };
  return mode === "require"
    ? { failure: `${gaps[0]}\n  With verify.mode auto, this is only a warning.`, warnings: leftOut }
    : { warnings: [...leftOut, ...gaps] };
}
