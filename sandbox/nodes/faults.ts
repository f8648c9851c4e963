// Ways to break the network of real nodes, as firewalls and switches do: silently, with every pod still Ready.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../options.ts";
import { nodeDir, placesOf, ROUTER } from "./layout.ts";
import { onNode, output } from "./namespaces.ts";

/** After connection tracking, and before a Service's address is translated. */
const CHAIN = "add table inet faults; add chain inet faults in { type filter hook prerouting priority -150; }";
const FROM_OTHER_NODES = [`iifname eth0 ip saddr != ${ROUTER}`, "iifname eth0 meta nfproto ipv6"];

export function faultsOf(dir: string, settings: Settings) {
  const poweredOn = () =>
    placesOf(settings)
      .map(({ name }) => name)
      .filter((name) => existsSync(join(nodeDir(dir, name), "pid")));
  async function run(nodes: string[], ...command: string[]): Promise<void> {
    await Promise.all(nodes.map((name) => output([...onNode(dir, name), ...command])));
  }
  const drop = (nodes: string[], matches: string[]) =>
    run(nodes, "nft", [CHAIN, ...matches.map((match) => `add rule inet faults in ${match} drop`)].join("; "));
  const signalKubeProxy = (nodes: string[], signal: string) =>
    run(nodes, "sh", "-c", `kill -${signal} "$(cat /run/kube-proxy.pid)"`);

  return {
    /** Drops what arrives for a port, from other nodes and from a node's own pods. */
    dropPort: (protocol: "tcp" | "udp", port: number, nodes = poweredOn()) =>
      drop(nodes, [`${protocol} dport ${port}`]),
    /** Drops larger packets between the nodes. Their interfaces keep an MTU of 1500, and no ICMP message tells them. */
    shrinkMtu: (bytes: number, nodes = poweredOn()) =>
      drop(
        nodes,
        FROM_OTHER_NODES.map((from) => `${from} meta length > ${bytes}`),
      ),
    /** The node hears from the API server and from no other node. */
    isolate: (node: string) => drop([node], FROM_OTHER_NODES),
    /** Drops the IPv6 packets that arrive from other nodes. */
    dropIpv6: (nodes = poweredOn()) => drop(nodes, FROM_OTHER_NODES.slice(1)),
    /** The Services that the node knows still work, and it learns of no new one. */
    freezeKubeProxy: (node: string) => signalKubeProxy([node], "STOP"),
    /** Undoes all of the above. */
    async repair() {
      await run(poweredOn(), "nft", `${CHAIN}; delete table inet faults`);
      await signalKubeProxy(poweredOn(), "CONT");
    },
  };
}
