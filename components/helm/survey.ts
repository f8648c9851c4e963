import type { Surveyed } from "../addon/kind.ts";
import type { Reader } from "../kube/types.ts";
import { type LiveRelease, listReleases } from "./records.ts";
import { judgeWorkloads, workloadsIn } from "./tasks/rollout.ts";

export async function releaseHealth(read: Reader, live: LiveRelease): Promise<Surveyed["health"]> {
  if (live.status !== "deployed") return { ready: false, message: `revision ${live.revision} is ${live.status}` };
  const verdict = await judgeWorkloads(read, workloadsIn(live.objects, live.namespace));
  return verdict.state === "ready"
    ? { ready: true, message: "rolled out" }
    : { ready: false, message: verdict.message };
}

/** Every Helm release, those of the CNI and OVN included. Helm does not record where a chart came from. */
export async function surveyReleases(read: Reader): Promise<Surveyed[]> {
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
        },
        health: await releaseHealth(read, live),
        version: chartVersion,
        release: { namespace, name },
      };
    }),
  );
}
