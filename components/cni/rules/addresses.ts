// Whether pods can be given addresses as planned.

import { type Finding, refusal, warning } from "../../base/findings.ts";
import { counted, some } from "../../base/words.ts";
import type { CniGuard } from "../schema.ts";
import { blocksIn, type Cidr, covers, FAMILIES, type Family, ofFamily, overlaps, texts } from "./cidr.ts";

export interface Pool {
  range: Cidr;
  /** The prefix length of a node's share. Unset where Kubernetes hands out the shares. */
  blockSize?: number | undefined;
}

export interface Addressing {
  pools: Pool[];
  /** The families in which the plugin uses each node's own podCIDR. */
  nodeFamilies: Family[];
}

interface NodeAddresses {
  name: string;
  addresses: Cidr[];
  podCidrs: Cidr[];
}

export interface ClusterAddresses {
  nodes: NodeAddresses[];
  /** What else pods must stay out of, each with words for it, such as "the service range". */
  taken: { range: Cidr; what: string }[];
}

interface Fault {
  guard: CniGuard;
  message: string;
  /** The cluster already runs with it. */
  live: boolean;
}

/** The prefix length that Kubernetes gives a node unless it is told otherwise. */
const NODE_MASK = { 4: 24, 6: 64 } as const;

/** Refuses, unless the cluster already runs that way and the run would not change it. */
export function refusalUnlessLive({ guard, message, live }: Fault): Finding {
  return live ? warning(`Already so, and left as it is (${guard}): ${message}`) : refusal(message, guard);
}

const rangesOf = (pools: Pool[]): Cidr[] => pools.map(({ range }) => range);
const sharesOf = (nodes: NodeAddresses[]): Cidr[] => nodes.flatMap(({ podCidrs }) => podCidrs);

function isLive(pool: Pool, live: Addressing | undefined, nodes: NodeAddresses[]): boolean {
  if (live === undefined) return false;
  if (live.pools.length > 0)
    return live.pools.some(({ range, blockSize }) => range.text === pool.range.text && blockSize === pool.blockSize);
  // A plugin that only follows the nodes has no range of its own: the one that holds their shares is the live one.
  return live.nodeFamilies.includes(pool.range.family) && sharesOf(nodes).some((share) => covers(pool.range, share));
}

function clashes(ranges: Cidr[], { nodes, taken }: ClusterAddresses): string[] {
  const hit = (other: Cidr) => ranges.some((range) => overlaps(range, other));
  const hosts = nodes.flatMap(({ name, addresses }) =>
    addresses.filter(hit).map(({ text }) => `${name} (${text.split("/")[0]})`),
  );
  const others = taken.filter(({ range }) => hit(range)).map(({ range, what }) => `${what} ${range.text}`);
  return [hosts.length > 0 ? `the address of ${some(hosts)}` : "", some(others)].filter(Boolean);
}

function overlapFault(ranges: Cidr[], subject: string, cure: string, cluster: ClusterAddresses) {
  const found = clashes(ranges, cluster);
  return found.length > 0 && `${subject} ${found.join(", and ")}. Traffic for those would go to pods. ${cure}`;
}

function sizeFault(pools: Pool[], family: Family, nodes: NodeAddresses[]) {
  const nodeMask = ofFamily(sharesOf(nodes), family)[0]?.prefix ?? NODE_MASK[family];
  const room = pools.reduce((sum, { range, blockSize }) => sum + blocksIn(range, blockSize ?? nodeMask), 0n);
  return (
    pools.length > 0 &&
    room < BigInt(nodes.length) &&
    `The pod range ${some(texts(rangesOf(pools)))} has room for ${counted(room, "node")} at a ` +
      `/${pools[0]?.blockSize ?? nodeMask} each, and the cluster has ${nodes.length}. Set a wider podCidr.`
  );
}

function missingShareFault(family: Family, nodes: NodeAddresses[]) {
  const without = nodes.filter(({ podCidrs }) => ofFamily(podCidrs, family).length === 0).map(({ name }) => name);
  return (
    without.length > 0 &&
    `Pods get their addresses from their node's podCIDR, and there is no IPv${family} one on ${some(without)}. ` +
      "Run the controller manager with --allocate-node-cidrs and --cluster-cidr (kubeadm: podSubnet)."
  );
}

function strayShareFault(ranges: Cidr[], family: Family, nodes: NodeAddresses[]) {
  const strays = nodes.flatMap(({ name, podCidrs }) =>
    ofFamily(podCidrs, family)
      .filter((share) => !ranges.some((range) => covers(range, share)))
      .map(({ text }) => `${name} (${text})`),
  );
  return (
    ranges.length > 0 &&
    strays.length > 0 &&
    `The pod range ${some(texts(ranges))} does not hold the podCIDR of ${some(strays)}. ` +
      "Set podCidr to the range that the cluster was made with (kubeadm: podSubnet)."
  );
}

function familyFaults(family: Family, addressing: Addressing, cluster: ClusterAddresses, live?: Addressing): Fault[] {
  const { nodes } = cluster;
  const faults: Fault[] = [];
  const add = (guard: CniGuard, message: string | false, live: boolean) =>
    message && faults.push({ guard, message, live });
  const pools = addressing.pools.filter(({ range }) => range.family === family);
  const unchanged = pools.every((pool) => isLive(pool, live, nodes));
  for (const pool of pools) {
    const subject = `The pod range ${pool.range.text} overlaps`;
    const fault = overlapFault([pool.range], subject, "Set podCidr to a range that nothing else uses.", cluster);
    add("cidr-overlap", fault, isLive(pool, live, nodes));
  }
  add("cidr-too-small", sizeFault(pools, family, nodes), unchanged);
  if (!addressing.nodeFamilies.includes(family)) return faults;

  const followsNodes = live?.nodeFamilies.includes(family) ?? false;
  add("node-cidrs", missingShareFault(family, nodes), followsNodes);
  add("node-cidrs", strayShareFault(rangesOf(pools), family, nodes), unchanged);
  if (pools.length === 0) {
    const cure = "Use ipam: cluster-pool with a podCidr that nothing else uses.";
    const shares = ofFamily(sharesOf(nodes), family);
    add("cidr-overlap", overlapFault(shares, "The nodes' podCIDRs overlap", cure, cluster), followsNodes);
  }
  return faults;
}

export function addressFindings(addressing: Addressing, cluster: ClusterAddresses, live?: Addressing): Finding[] {
  return FAMILIES.flatMap((family) => familyFaults(family, addressing, cluster, live)).map(refusalUnlessLive);
}
