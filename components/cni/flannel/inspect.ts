import type { Preflight } from "../../addon/cluster.ts";
import { notice } from "../../base/findings.ts";
import { readRelease } from "../../helm/records.ts";
import { versionOfImage } from "../change-rules.ts";
import { inspectNetwork } from "../inspect.ts";
import { configMapIn, effectiveValues, renderIfChanged, type Target } from "../target.ts";
import { readFlannel } from "./live.ts";
import {
  configChecksum,
  droppedByAdoption,
  FLANNEL_AGENT,
  FLANNEL_CONFIG,
  FLANNEL_DEFAULTS,
  flannelChanges,
  flannelPlan,
  liveFlannelValues,
} from "./rules.ts";

export async function inspectFlannel(preflight: Preflight, target: Target): Promise<void> {
  const { namespace, values } = target.args;
  const [release, live] = await Promise.all([
    readRelease(preflight, target.release),
    readFlannel(preflight, namespace),
  ]);
  const plan = flannelPlan(effectiveValues(target, FLANNEL_DEFAULTS));
  const liveValues = live ? liveFlannelValues(live.config, live.container) : release?.values;
  const livePlan = liveValues && flannelPlan(liveValues);
  if (livePlan) preflight.report(...flannelChanges(livePlan, plan));
  if (liveValues && !release) preflight.report(...droppedByAdoption(liveValues, values));

  await inspectNetwork(preflight, target, {
    plan,
    livePlan,
    release,
    runningVersion: versionOfImage(live?.container?.image),
    agents: { namespace, name: FLANNEL_AGENT },
  });

  const config =
    live && configMapIn(await renderIfChanged(preflight, target, FLANNEL_DEFAULTS, release), FLANNEL_CONFIG);
  if (config && configChecksum(config) !== configChecksum(live.config))
    preflight.report(notice("restart", `${FLANNEL_CONFIG} changes, so the flannel pods restart in a rolling update.`));
}
