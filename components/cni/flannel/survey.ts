import { mergeValues } from "../../base/values.ts";
import { valuesToKeep } from "../../helm/rules/takeover.ts";
import { CONFIG_MAP, type Container, DAEMON_SET, type Workload } from "../../kube/kinds.ts";
import type { Reader } from "../../kube/types.ts";
import type { CniPlugin } from "../plugin.ts";
import { versionOfImage } from "../rules/changes.ts";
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
