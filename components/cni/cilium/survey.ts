import { mergeValues } from "../../base/values.ts";
import { CONFIG_MAP, DAEMON_SET, type Workload } from "../../kube/kinds.ts";
import type { Reader } from "../../kube/types.ts";
import type { CniPlugin } from "../plugin.ts";
import { versionOfImage } from "../rules/changes.ts";
import { CILIUM_AGENT, CILIUM_CONFIG, liveCiliumAddressing } from "./rules.ts";

interface LiveCilium {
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
