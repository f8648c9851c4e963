import type { Preflight } from "../../addon/cluster.ts";
import { notice } from "../../base/findings.ts";
import { readRelease } from "../../helm/records.ts";
import { configMapIn, effectiveValues, type PluginInstall, renderPlugin } from "../install.ts";
import { inspectNetwork } from "../preflight/network.ts";
import { inspectAgents, readAgents } from "../preflight/placement.ts";
import { isUnprovenInstall } from "../preflight/upgrade.ts";
import { versionOfImage } from "../rules/changes.ts";
import { unusedPools } from "../rules/stated-pools.ts";
import type { FlannelSpec } from "./plugin.ts";
import {
  configChecksum,
  droppedByAdoption,
  FLANNEL_AGENT,
  FLANNEL_CONFIG,
  FLANNEL_DEFAULTS,
  flannelAddressing,
  flannelChanges,
  liveFlannelValues,
  netConfFindings,
} from "./rules.ts";
import { readFlannel } from "./survey.ts";

const POOL_CURE = "State the range in podCidr, and remove the value.";

export async function inspectFlannel(preflight: Preflight, install: PluginInstall<FlannelSpec>): Promise<void> {
  const { namespace, values } = install.args;
  const [release, live] = await Promise.all([
    readRelease(preflight, install.release),
    readFlannel(preflight, namespace),
  ]);
  const rendered = await renderPlugin(preflight, install, FLANNEL_DEFAULTS, release);
  const config = configMapIn(rendered?.objects, FLANNEL_CONFIG);
  const unreadable = config ? netConfFindings(config) : [];
  const isReadable = config !== undefined && unreadable.length === 0;
  const addressing = flannelAddressing(
    isReadable ? liveFlannelValues(config) : effectiveValues(install, FLANNEL_DEFAULTS),
  );
  const used = addressing.pools.map(({ range }) => range);
  preflight.report(...unreadable, ...unusedPools(install.spec.values, used, release?.values, POOL_CURE));
  const liveValues = live ? liveFlannelValues(live.config, live.container) : release?.values;
  const liveAddressing = liveValues && flannelAddressing(liveValues);
  const changes = liveAddressing ? flannelChanges(liveAddressing, addressing) : [];
  if (changes.length > 0 && !(await isUnprovenInstall(preflight, install))) preflight.report(...changes);
  if (liveValues && !release) preflight.report(...droppedByAdoption(liveValues, values));

  await inspectNetwork(preflight, install, {
    addressing,
    liveAddressing,
    release,
    runningVersion: versionOfImage(live?.container?.image),
  });

  if (rendered === undefined) return;
  const restarts = rendered.changed && live && config && configChecksum(config) !== configChecksum(live.config);
  if (restarts)
    preflight.report(notice("restart", `${FLANNEL_CONFIG} changes, so the flannel pods restart in a rolling update.`));
  const agents = await readAgents(preflight, { namespace, name: FLANNEL_AGENT }, "values.flannel", rendered, release);
  await inspectAgents(preflight, restarts ? { ...agents, restarts } : agents, "Set chart to flannel's own.");
}
