import type { Surveyed } from "../addon/kind.ts";
import { mergeValues, type Values } from "../base/values.ts";
import { type LiveRelease, readRelease } from "../helm/records.ts";
import { releaseHealth } from "../helm/survey.ts";
import type { Ref } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import { allOf, ready } from "../wait/verdict.ts";
import { agentsRef, type CniPlugin, findPlugin, type PluginSurvey } from "./plugin.ts";
import { readInstalled } from "./preflight/cluster.ts";
import { judgeNetwork } from "./tasks/network.ts";

async function healthOf(
  read: View,
  running: PluginSurvey,
  agents: Ref,
  release?: LiveRelease,
): Promise<Surveyed["health"]> {
  const helm = release && (await releaseHealth(read, release));
  if (helm?.ready === false) return helm;
  const verdicts = [running.verdict ?? ready(), await judgeNetwork(read, agents)];
  const behind = verdicts.find((verdict) => verdict.state !== "ready");
  if (behind) return { ready: false, message: behind.message };
  const all = allOf(verdicts);
  return { ready: true, message: (all.state === "ready" && all.warnings?.join(" ")) || "rolled out" };
}

async function survey(read: View, plugin: CniPlugin, namespace: string, name: string): Promise<Surveyed> {
  const release = await readRelease(read, { namespace, name });
  const running = await plugin.survey(read, namespace, release);
  const version = release?.chartVersion ?? running.version;
  const { values = {}, ...keys } = running.keys;
  const config = mergeValues({
    plugin: plugin.name,
    release: name === plugin.name ? undefined : name,
    namespace: namespace === plugin.namespace ? undefined : namespace,
    chart: version && { version },
    ...keys,
    values: Object.keys(values as Values).length > 0 ? values : undefined,
    allow: release ? undefined : ["adopt-objects"],
  });
  return {
    section: "cni",
    name: "cni",
    config,
    health: await healthOf(read, running, agentsRef(plugin, namespace), release),
    version,
    release: release && { namespace, name },
    notes: running.notes ?? [],
  };
}

/** The cluster's pod network, if it is one that Keelson can manage. */
export async function surveyCni(read: View): Promise<Surveyed[]> {
  const installed = await readInstalled(read);
  const found = installed.find(({ cni, home }) => home && findPlugin(cni));
  const plugin = found && findPlugin(found.cni);
  if (!found?.home || !plugin) return [];
  const { namespace, release = plugin.name } = found.home;
  const surveyed = await survey(read, plugin, namespace, release);
  const others = installed
    .filter((each) => each !== found)
    .map(({ cni, evidence }) => `The cluster also runs ${cni} (${evidence}).`);
  return [{ ...surveyed, notes: [...(surveyed.notes ?? []), ...others] }];
}
