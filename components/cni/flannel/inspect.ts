import { notice } from "../../common/findings.ts";
import { readRelease } from "../../helm/records.ts";
import type { Look } from "../../kube/cluster.ts";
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

export async function inspectFlannel(look: Look, target: Target): Promise<void> {
  const { namespace, values } = target.args;
  const [release, live] = await Promise.all([readRelease(look, target.release), readFlannel(look, namespace)]);
  const plan = flannelPlan(effectiveValues(target, FLANNEL_DEFAULTS));
  const liveValues = live ? liveFlannelValues(live.config, live.container) : release?.values;
  const livePlan = liveValues && flannelPlan(liveValues);
  if (livePlan) look.report(...flannelChanges(livePlan, plan));
  if (liveValues && !release) look.report(...droppedByAdoption(liveValues, values));

  await inspectNetwork(look, target, {
    plan,
    livePlan,
    release,
    runningVersion: versionOfImage(live?.container?.image),
    agents: { namespace, name: FLANNEL_AGENT },
  });

  const config = live && configMapIn(await renderIfChanged(look, target, FLANNEL_DEFAULTS, release), FLANNEL_CONFIG);
  if (config && configChecksum(config) !== configChecksum(live.config))
    look.report(notice("restart", `${FLANNEL_CONFIG} changes, so the flannel pods restart in a rolling update.`));
}
