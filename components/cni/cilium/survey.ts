import { mergeValues } from "../../base/values.ts";
import { CONFIG_MAP, DAEMON_SET, type Workload } from "../../kube/kinds.ts";
import type { Reader } from "../../kube/types.ts";
import type { CniPlugin } from "../plugin.ts";
import { versionOfImage } from "../rules/changes.ts";
import { blockedPort } from "../rules/diagnosis.ts";
import { chainingOf, chainsTo } from "./chaining.ts";
import { CILIUM_AGENT, CILIUM_CONFIG, liveCiliumAddressing } from "./rules.ts";

export interface LiveCilium {
  agents: Workload | undefined;
  config: Record<string, string> | undefined;
  /** As the chart spells it, which is without the image's "v". */
  version: string | undefined;
}

export async function readCilium(read: Reader, namespace: string): Promise<LiveCilium> {
  const [agents, config] = await Promise.all([
    read.get(DAEMON_SET, { namespace, name: CILIUM_AGENT }),
    read.get(CONFIG_MAP, { namespace, name: CILIUM_CONFIG }),
  ]);
  const version = versionOfImage(agents?.spec.template.spec.containers[0]?.image)?.replace(/^v/, "");
  return { agents, config: config && (config.data ?? {}), version };
}

export async function isCiliumChainedTo(read: Reader, namespace: string, cni: string): Promise<boolean> {
  return chainsTo(chainingOf((await readCilium(read, namespace)).config), cni);
}

export const surveyCilium: CniPlugin["survey"] = async (read, namespace, release) => {
  const { config = {}, version } = await readCilium(read, namespace);
  const { ipam, pools } = liveCiliumAddressing(config);
  const typed = ipam === "kubernetes" || ipam === "cluster-pool" ? { ipam } : { values: { ipam: { mode: ipam } } };
  const podCidr = pools.map(({ range }) => range.text);
  return {
    keys: mergeValues(typed, { podCidr: podCidr.length > 1 ? podCidr : podCidr[0], values: release?.values }),
    version,
    notes: release ? [] : ["Helm has no record of this Cilium: add the values that it was rendered with."],
  };
};

export const ciliumAdvice: CniPlugin["advice"] = async (read, namespace) => {
  const { config = {} } = await readCilium(read, namespace);
  const [protocol, usualPort] = config["tunnel-protocol"] === "geneve" ? ["Geneve", 6081] : ["VXLAN", 8472];
  const native =
    "Cilium's native routing needs the network to route each node's pod range, and autoDirectNodeRoutes does that " +
    "only within one layer 2 network. Add the routes, or set values.routingMode to tunnel.";
  const tunnel = blockedPort(`Cilium's ${protocol} tunnel`, Number(config["tunnel-port"]) || usualPort);
  const wireGuard = config["enable-wireguard"] === "true" ? " WireGuard also needs UDP port 51871." : "";
  return {
    betweenNodes: (config["routing-mode"] === "native" ? native : tunnel) + wireGuard,
    mtu: "Set values.MTU to the MTU of that path, and restart the pods that run already.",
    services:
      config["kube-proxy-replacement"] === "true"
        ? "Cilium replaces kube-proxy: run `cilium-dbg status` in the agent there."
        : "Check that kube-proxy runs there. On a cluster without it, set values.kubeProxyReplacement to true.",
  };
};
