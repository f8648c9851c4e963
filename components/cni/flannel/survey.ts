import { mergeValues, valueAt } from "../../base/values.ts";
import { valuesToKeep } from "../../helm/rules/takeover.ts";
import { CONFIG_MAP, type Container, DAEMON_SET, type Workload } from "../../kube/kinds.ts";
import type { Reader } from "../../kube/types.ts";
import type { CniPlugin } from "../plugin.ts";
import { versionOfImage } from "../rules/changes.ts";
import { blockedPort } from "../rules/diagnosis.ts";
import { FLANNEL_AGENT, FLANNEL_CONFIG, FLANNEL_DEFAULTS, liveFlannelValues } from "./rules.ts";

export interface LiveFlannel {
  agents: Workload;
  container: Container | undefined;
  config: Record<string, string>;
}

export async function readFlannel(read: Reader, namespace: string): Promise<LiveFlannel | undefined> {
  const [agents, config] = await Promise.all([
    read.get(DAEMON_SET, { namespace, name: FLANNEL_AGENT }),
    read.get(CONFIG_MAP, { namespace, name: FLANNEL_CONFIG }),
  ]);
  const container = agents?.spec.template.spec.containers.find(({ name }) => name === "kube-flannel");
  return agents && { agents, container, config: config?.data ?? {} };
}

export const surveyFlannel: CniPlugin["survey"] = async (read, namespace, release) => {
  const live = await readFlannel(read, namespace);
  const values = release
    ? mergeValues(valuesToKeep(release, FLANNEL_DEFAULTS, {}), release.values)
    : liveFlannelValues(live?.config ?? {}, live?.container);
  return {
    keys: { values },
    version: versionOfImage(live?.container?.image),
    notes: release
      ? []
      : ["The chart's pods differ from the manifest's, so adopting flannel restarts them, one at a time."],
  };
};

export const flannelAdvice: CniPlugin["advice"] = async (read, namespace) => {
  const values = liveFlannelValues((await readFlannel(read, namespace))?.config ?? {});
  const [backend, port] = ["backend", "backendPort"].map((key) => valueAt(values, ["flannel", key]));
  const usualPort = { vxlan: 8472, wireguard: "51820 (51821 for IPv6)", udp: 8285 }[String(backend)];
  const routed =
    `flannel's ${backend} backend needs all nodes on one layer 2 network that passes packets with pods' addresses, ` +
    "and there is probably a router between them. Set backend to vxlan. If an earlier run was green, also add " +
    '"fixed-setting" to allow, and restart all pods afterwards.';
  const wrongInterface = "If nodes have several interfaces, name the right one with --iface in values.flannel.args.";
  return {
    betweenNodes: `${usualPort ? blockedPort(`flannel's ${backend} backend`, port ?? usualPort) : routed} ${wrongInterface}`,
    mtu:
      backend === "vxlan" || backend === "wireguard"
        ? "Set values.flannel.mtu to the MTU of that path, and restart the pods that run already."
        : "flannel takes it from the node's interface, so lower that to the MTU of the path, and restart flannel and all pods.",
  };
};
