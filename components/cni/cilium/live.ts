import { CONFIG_MAP, DAEMON_SET, type Workload } from "../../kube/kinds.ts";
import type { Reader } from "../../kube/types.ts";
import { versionOfImage } from "../change-rules.ts";
import { CILIUM_AGENT, CILIUM_CONFIG } from "./rules.ts";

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
