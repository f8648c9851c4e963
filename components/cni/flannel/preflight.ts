import type { Preflight } from "../../addon/cluster.ts";
import { notice } from "../../base/findings.ts";
import { readRelease } from "../../helm/records.ts";
import { configMapIn, effectiveValues, type PluginInstall, renderIfChanged } from "../install.ts";
import { inspectNetwork } from "../preflight/network.ts";
import { isUnprovenInstall } from "../preflight/upgrade.ts";
import { versionOfImage } from "../rules/changes.ts";
import type { FlannelSpec } from "./plugin.ts";
import {
  configChecksum,
  droppedByAdoption,
  FLANNEL_CONFIG,
  FLANNEL_DEFAULTS,
  flannelAddressing,
  flannelChanges,
  liveFlannelValues,
} from "./rules.ts";
import { readFlannel } from "./survey.ts";

export async function inspectFlannel(preflight: Preflight, install: PluginInstall<FlannelSpec>): Promise<void> {
  const { namespace, values } = install.args;
  const [release, live] = await Promise.all([
    readRelease(preflight, install.release),
    readFlannel(preflight, namespace),
  ]);
  const addressing = flannelAddressing(effectiveValues(install, FLANNEL_DEFAULTS));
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

  const config =
    live && configMapIn(await renderIfChanged(preflight, install, FLANNEL_DEFAULTS, release), FLANNEL_CONFIG);
  if (config && configChecksum(config) !== configChecksum(live.config))
    preflight.report(notice("restart", `${FLANNEL_CONFIG} changes, so the flannel pods restart in a rolling update.`));
}
