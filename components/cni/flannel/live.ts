import { CONFIG_MAP, type Container, DAEMON_SET, type Workload } from "../../kube/kinds.ts";
import type { Reader } from "../../kube/types.ts";
import { FLANNEL_AGENT, FLANNEL_CONFIG } from "./rules.ts";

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
