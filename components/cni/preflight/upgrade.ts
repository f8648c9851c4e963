import { tasksOf } from "../../addon/plan/holders.ts";
import { releaseId } from "../../helm/ownership.ts";
import { RELEASE_HOLDER } from "../../helm/preflight/removal.ts";
import { historyOf, type LiveRelease, MAX_HISTORY, parseDescription, readRelease } from "../../helm/records.ts";
import { sameVersion } from "../../helm/rules/takeover.ts";
import { releaseHealth } from "../../helm/survey.ts";
import { DAEMON_SET } from "../../kube/kinds.ts";
import type { Reader, Ref } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { unreachableNodes } from "../../wait/nodes.ts";
import { selectedPods } from "../../wait/pods.ts";
import type { PluginInstall } from "../install.ts";
import { agentsRef } from "../plugin.ts";
import { versionOfImage } from "../rules/changes.ts";
import { judgeAgents } from "../tasks/network.ts";

async function previousVersion(read: Reader, live: LiveRelease): Promise<string | undefined> {
  for (const { metadata } of (await historyOf(read, live)).slice(1, MAX_HISTORY)) {
    const version = (await readRelease(read, live, Number(metadata.labels?.version)))?.chartVersion;
    if (!sameVersion(version, live.chartVersion)) return version;
  }
  return undefined;
}

/**
 * The version that an upgrade started from, if it never became ready. Going back there is a cure and no downgrade.
 * For any other `wanted` version it counts only while old agents remain: a node that died later says nothing.
 */
export async function readUnfinishedFrom(
  read: View,
  live: LiveRelease,
  agents: Ref,
  wanted: string,
): Promise<string | undefined> {
  const [health, daemonSet] = await Promise.all([releaseHealth(read, live), read.get(DAEMON_SET, agents)]);
  if (health.ready && (await judgeAgents(read, agents)).state === "ready") return undefined;
  const previous = await previousVersion(read, live);
  const { updatedNumberScheduled = 0, desiredNumberScheduled = 0 } = daemonSet?.status ?? {};
  const oldAgentsRemain = live.status !== "deployed" || updatedNumberScheduled < desiredNumberScheduled;
  return oldAgentsRemain || sameVersion(previous, wanted) ? previous : undefined;
}

/** The version of the agent on each unreachable node. */
export async function readStrandedVersions(read: Reader, ref: Ref): Promise<Map<string, string>> {
  const [down, agents] = await Promise.all([unreachableNodes(read), read.get(DAEMON_SET, ref)]);
  const pods = agents && down.size > 0 ? await selectedPods(read, agents) : [];
  return new Map(
    pods.flatMap(({ spec: { nodeName = "", containers } }) => {
      const version = versionOfImage(containers[0]?.image);
      return down.has(nodeName) && version ? [[nodeName, version]] : [];
    }),
  );
}

/**
 * Whether this stack installed the network from nothing, and no run has seen it work. No add-on has started on it
 * then, so what is otherwise fixed for life may still change.
 */
export async function isUnprovenInstall(read: View, { plugin, scope, release }: PluginInstall): Promise<boolean> {
  const isStored = await scope.cluster.formerHolder(RELEASE_HOLDER, releaseId(release));
  if (!isStored || tasksOf(await scope.cluster.state, "cni:NetworkWait").length > 0) return false;
  const [first, agents] = await Promise.all([
    readRelease(read, release, 1),
    read.get(DAEMON_SET, agentsRef(plugin, release.namespace)),
  ]);
  if (first === undefined || parseDescription(first.description)?.owner !== scope.owner) return false;
  // Agents that are older than the release were adopted from a manifest.
  return (agents?.metadata.creationTimestamp ?? first.created) >= first.created;
}
