// What lost checks say about the network. A fault is told once, at the lowest layer that explains it.

import { some } from "../../base/words.ts";
import { FAMILIES, type Family } from "./cidr.ts";
import { type Check, type CheckResult, familyOfAddress, type Server } from "./probes.ts";

/** A plugin's likely causes and cures, for the way in which it runs now. */
export interface NetworkAdvice {
  /** Nothing passes between nodes. */
  betweenNodes: string;
  /** The key that sets the pods' MTU, and what to keep in mind. */
  mtu: string;
  /** Set where the plugin, and not kube-proxy, implements Services. */
  services?: string | undefined;
}

export const GENERAL_ADVICE: NetworkAdvice = {
  betweenNodes:
    "Check that firewalls between the nodes pass the pod network's tunnel, or that its routes are in place.",
  mtu: "Lower the pod network's MTU.",
};

export interface NetworkFault {
  layer: Check["layer"] | "address";
  nodes: string[];
  message: string;
  cure: string;
}

export function blockedPort(protocol: string, port: unknown): string {
  return `${protocol} needs UDP port ${port} between all nodes, and a firewall or security group probably blocks it. Open it both ways.`;
}

const distinct = (names: (string | undefined)[]): string[] => [...new Set(names.flatMap((name) => name ?? []))];
const sources = (results: CheckResult[]): string[] => distinct(results.map(({ from }) => from));
const lost = (results: CheckResult[]): CheckResult[] => results.filter(({ ok }) => !ok);
const allLost = (results: CheckResult[]): boolean => results.length > 0 && results.every(({ ok }) => !ok);

/** Tells lost pairs by the nodes that they have in common. Gives those nodes too. */
function groupPairs(pairs: CheckResult[]): { nodes: string[]; text: string } {
  const all = sources(pairs);
  if (allLost(pairs)) return { nodes: all, text: `no node reaches another (${some(all)})` };
  const bySource = Map.groupBy(pairs, ({ from }) => from);
  const byTarget = Map.groupBy(pairs, ({ to }) => to);
  const mute = all.filter((node) => allLost(bySource.get(node) ?? []));
  const deaf = all.filter((node) => allLost(byTarget.get(node) ?? []));
  const rest = lost(pairs).filter(({ from, to = "" }) => !mute.includes(from) && !deaf.includes(to));
  const both = mute.filter((node) => deaf.includes(node));
  const told = (nodes: string[], text: (names: string, one: boolean) => string): string[] =>
    nodes.length > 0 ? [text(some(nodes), nodes.length === 1)] : [];
  const only = (nodes: string[]): string[] => nodes.filter((node) => !both.includes(node));
  const parts = [
    ...told(
      both,
      (names, one) => `${names} ${one ? "reaches" : "reach"} no one, and no one reaches ${one ? "it" : "them"}`,
    ),
    ...told(only(mute), (names, one) => `${names} ${one ? "reaches" : "reach"} no one`),
    ...told(only(deaf), (names) => `no one reaches ${names}`),
    ...told(
      rest.map(({ from, to }) => `${from} does not reach ${to}`),
      (text) => text,
    ),
  ];
  return { nodes: distinct([...mute, ...deaf, ...rest.flatMap(({ from, to }) => [from, to])]), text: parts.join("; ") };
}

function podFaults(results: CheckResult[], over: string, advice: NetworkAdvice): NetworkFault[] {
  const small = results.filter(({ layer }) => layer === "pod");
  const across = small.filter(({ from, to }) => from !== to);
  const cut = new Set(lost(small).map(({ from, to }) => `${from} ${to}`));
  const large = results.filter(({ layer, from, to }) => layer === "large" && !cut.has(`${from} ${to}`));
  const largeAcross = large.filter(({ from, to }) => from !== to);
  const faults: NetworkFault[] = [];

  const alone = sources(lost(small).filter(({ from, to }) => from === to));
  if (alone.length > 0) {
    const message = `Pod to pod on the same node${over} fails on ${some(alone)}.`;
    const cure =
      "A firewall on the node probably drops forwarded packets. Let it pass the pod range, and read the agent's log there.";
    faults.push({ layer: "pod", nodes: alone, message, cure });
  }
  if (lost(across).length > 0) {
    const { nodes, text } = groupPairs(across);
    faults.push({
      layer: "pod",
      nodes,
      message: `Pod to pod across nodes${over}: ${text}.`,
      cure: advice.betweenNodes,
    });
  }
  if (lost(large).length > 0) {
    const { nodes, text } = groupPairs(lost(largeAcross).length > 0 ? largeAcross : large);
    const message = `Small packets pass between pods${over}, but full-size ones are lost: with those, ${text}.`;
    const cure = `The pods' MTU is larger than the path between the nodes carries. ${advice.mtu}`;
    faults.push({ layer: "large", nodes, message, cure });
  }
  return faults;
}

function serviceFaults(
  results: CheckResult[],
  over: string,
  advice: NetworkAdvice,
  all: CheckResult[],
): NetworkFault[] {
  const failing = (layer: Check["layer"], among = results) =>
    sources(lost(among).filter((each) => each.layer === layer));
  // Services and DNS are served by pods, which may be the ones that are out of reach.
  const podsReach = failing("pod", all).length === 0;
  const service = podsReach ? failing("service") : [];
  const viaService = (layer: Check["layer"]) => failing(layer).filter((node) => !service.includes(node));
  const proxy = advice.services ?? "Check that kube-proxy runs there, and read its log.";
  const faults: NetworkFault[] = [
    {
      layer: "service",
      nodes: service,
      message: `Pods on ${some(service)} reach other pods${over}, but not through a Service.`,
      cure: proxy,
    },
    {
      layer: "api",
      nodes: viaService("api"),
      message: `Pods on ${some(viaService("api"))} do not reach the API server${over} through the Service default/kubernetes.`,
      cure: "Check that firewalls let the pod range and the nodes reach the addresses in that Service's EndpointSlice.",
    },
    {
      layer: "dns",
      nodes: podsReach ? viaService("dns") : [],
      message: `DNS runs, but does not answer pods on ${some(viaService("dns"))}${over}.`,
      cure: "Check that port 53 is open to the DNS pods and that the kubelet's clusterDNS is their Service's address, and read their log.",
    },
  ];
  return faults.filter(({ nodes }) => nodes.length > 0);
}

export function diagnose(results: CheckResult[], advice: NetworkAdvice): NetworkFault[] {
  const families = Map.groupBy(results, ({ family }) => family);
  return [...families].flatMap(([family, own]) => {
    const over = families.size > 1 ? ` over IPv${family}` : "";
    return [...podFaults(own, over, advice), ...serviceFaults(own, over, advice, results)];
  });
}

/** `wanted` are the families of the config. One that any pod has is expected of all. */
export function missingFamilies(servers: Server[], wanted: Family[]): NetworkFault[] {
  return FAMILIES.flatMap((family) => {
    const nodes = servers
      .filter(({ addresses }) => !addresses.some((address) => familyOfAddress(address) === family))
      .map(({ node }) => node);
    if (nodes.length === 0 || (nodes.length === servers.length && !wanted.includes(family))) return [];
    const cure = `Check that those nodes have IPv${family} themselves, and read the agent's log there.`;
    return { layer: "address", nodes, message: `Pods on ${some(nodes)} get no IPv${family} address.`, cure };
  });
}

/** A network policy treats all probes alike, wherever they run, and takes no notice of a packet's size. */
export function looksLikePolicy(results: CheckResult[]): boolean {
  const isBlocked = (layer: Check["layer"]) => allLost(results.filter((each) => each.layer === layer));
  return lost(results).every(({ layer }) => isBlocked(layer === "large" ? "pod" : layer));
}

export const faultText = ({ message, cure }: NetworkFault): string => `${message}\n  ${cure}`;
