import { historyOf, type LiveRelease, MAX_HISTORY, readRelease } from "../../helm/records.ts";
import { sameVersion } from "../../helm/rules/takeover.ts";
import { releaseHealth } from "../../helm/survey.ts";
import { DAEMON_SET } from "../../kube/kinds.ts";
import type { Reader, Ref } from "../../kube/types.ts";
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
  read: Reader,
  live: LiveRelease,
  agents: Ref,
  wanted: string,
): Promise<string | undefined> {
  const [health, daemonSet] = await Promise.all([releaseHealth(read, live), read.get(DAEMON_SET, agents)]);
  if (health.ready && judgeAgents(daemonSet, agents).state === "ready") return undefined;
  const previous = await previousVersion(read, live);
  const { updatedNumberScheduled = 0, desiredNumberScheduled = 0 } = daemonSet?.status ?? {};
  const oldAgentsRemain = live.status !== "deployed" || updatedNumberScheduled < desiredNumberScheduled;
  return oldAgentsRemain || sameVersion(previous, wanted) ? previous : undefined;
}
