import type { Health, Surveyed } from "../addon/kind.ts";
import type { View } from "../kube/view.ts";
import { allowNulls } from "./preflight/nulls.ts";
import { type LiveRelease, listReleases, type ReleaseRef, readRelease } from "./records.ts";
import { dueEvent } from "./tasks/hooks.ts";
import { judgeRelease } from "./tasks/rollout.ts";

export async function releaseHealth(read: View, live: LiveRelease, except?: string[]): Promise<Surveyed["health"]> {
  if (live.status !== "deployed") return { ready: false, message: `revision ${live.revision} is ${live.status}` };
  const due = await dueEvent(read, live);
  if (due) return { ready: false, message: `its ${due.event} hooks have not succeeded` };
  const verdict = await judgeRelease(read, live, except);
  return verdict.state === "ready"
    ? { ready: true, message: verdict.warnings?.join(" ") ?? "rolled out" }
    : { ready: false, message: verdict.message };
}

/** The survey knows no stack, and so not what its `waitExcept` leaves out. */
export async function healthExcept(read: View, ref: ReleaseRef, except: string[]): Promise<Health | undefined> {
  const live = await readRelease(read, ref);
  const health = live && (await releaseHealth(read, live, except));
  return health && { state: health.ready ? "ready" : "not ready", message: health.message };
}

/** Every Helm release, those of the CNI and OVN included. Helm does not record where a chart came from. */
export async function surveyReleases(read: View): Promise<Surveyed[]> {
  return Promise.all(
    (await listReleases(read)).map(async (live): Promise<Surveyed> => {
      const { name, namespace, chartName, chartVersion, values } = live;
      return {
        section: "releases",
        name,
        config: {
          namespace,
          release: name,
          chart: { name: chartName, version: chartVersion },
          ...(Object.keys(values).length > 0 && { values }),
          ...allowNulls(values, live),
        },
        health: await releaseHealth(read, live),
        version: chartVersion,
        release: { namespace, name },
      };
    }),
  );
}
