import type { Surveyed } from "../addon/kind.ts";
import { type LiveRelease, listReleases } from "../helm/records.ts";
import { valuesToKeep } from "../helm/rules/takeover.ts";
import { releaseHealth } from "../helm/survey.ts";
import type { View } from "../kube/view.ts";
import { controllerSetsOf, readControllers } from "./controllers.ts";
import { judgeReachableControllers, readOutdatedPods } from "./rules/readiness.ts";
import { OVN_CHART, OVN_VALUES } from "./schema.ts";

async function healthOf(read: View, release: LiveRelease): Promise<Surveyed["health"]> {
  const health = await releaseHealth(read, release);
  if (!health.ready) return health;
  const live = await readControllers(read, release.namespace);
  const verdict = await judgeReachableControllers(read, live, await readOutdatedPods(read, live));
  return verdict.state === "ready" ? health : { ready: false, message: verdict.message };
}

/** The cluster's OVN. A stack has one, so any further release of the chart counts as an ordinary release. */
export async function surveyOvn(read: View): Promise<Surveyed[]> {
  const live = (await listReleases(read)).find(
    (release) => release.chartName === OVN_CHART.name && controllerSetsOf(release.objects).length > 0,
  );
  if (!live) return [];
  const { name, namespace, chartVersion: version } = live;
  const values = valuesToKeep(live, OVN_VALUES, {});
  return [
    {
      section: "ovn",
      name: "ovn",
      config: { release: name, namespace, chart: { version }, ...(Object.keys(values).length > 0 && { values }) },
      health: await healthOf(read, live),
      version,
      release: { namespace, name },
      chartNote:
        `Helm does not record where the OVN chart came from. Unless it is the one at ${OVN_CHART.repo}, ` +
        "set chart.path or chart.repo: a patched copy of the same version restarts the controllers.",
    },
  ];
}
