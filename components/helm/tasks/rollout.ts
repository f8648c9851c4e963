import { type Workload, workloadKind } from "../../kube/kinds.ts";
import { resolveRefs } from "../../kube/lookup.ts";
import { type ObjectRef, type Reader, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { explainObjects } from "../../wait/explain.ts";
import { isExcepted, judgeObjects } from "../../wait/health.ts";
import { advanceStalled } from "../../wait/stalled.ts";
import { reportsHealth } from "../../wait/status.ts";
import { defineTask } from "../../wait/task.ts";
import { firstUnready, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import type { ChartObject } from "../manifest.ts";
import { refOf } from "../ownership.ts";
import { type LiveRelease, type ReleaseRef, readRelease } from "../records.ts";
import { withoutSecretsOf } from "../rules/secrets.ts";
import { runDueHooks } from "./hooks.ts";

export function workloadsIn(objects: ChartObject[], namespace: string): ObjectRef[] {
  return objects.filter((object) => workloadKind(object)).map((object) => refOf(object, namespace));
}

/** The live workload for each reference; undefined where there is none. */
export function readWorkloads(read: Reader, refs: ObjectRef[]): Promise<(Workload | undefined)[]> {
  return Promise.all(
    refs.map((ref) => {
      const kind = workloadKind(ref);
      return kind && read.get(kind, ref);
    }),
  );
}

function judgedIn(read: View, { objects, namespace }: LiveRelease): Promise<ObjectRef[]> {
  return resolveRefs(
    read.client,
    objects.filter(reportsHealth).map((object) => refOf(object, namespace)),
  );
}

/** Whether all that a revision rendered is healthy. `except` is the add-on's `waitExcept`. */
export async function judgeRelease(read: View, live: LiveRelease, except?: readonly string[]): Promise<Verdict> {
  return judgeObjects(read, await judgedIn(read, live), except);
}

interface RolloutInputs {
  release: ReleaseRef;
  /** Only there to make the wait run again after an upgrade. */
  revision?: number;
  /** Where unreachable nodes stall a DaemonSet, its other pods are replaced one at a time. */
  pastUnreachable?: boolean;
  /** Someone else runs the release now. They may have dropped Helm's record, or some workloads; these are the chart's. */
  handedOver?: { workloads: ObjectRef[] };
}

async function watchedBy({ release, handedOver }: RolloutInputs, read: View): Promise<ObjectRef[] | undefined> {
  const live = await readRelease(read, release);
  if (!handedOver) return live && judgedIn(read, live);
  const refs = live ? workloadsIn(live.objects, release.namespace) : handedOver.workloads;
  const workloads = await readWorkloads(read, refs);
  return workloads.some(Boolean) ? refs.filter((_, index) => workloads[index]) : refs;
}

export const Rollout = defineTask<RolloutInputs>({
  async judge(inputs, read, memory) {
    const [refs, live] = await Promise.all([watchedBy(inputs, read), readRelease(read, inputs.release)]);
    if (!refs) return waiting(`Helm release ${refText(inputs.release)} is not installed`);
    const pods = () => judgeObjects(read, refs.filter(workloadKind), inputs.waitExcept);
    return firstUnready(
      async () => (inputs.pastUnreachable ? advanceStalled(read, await readWorkloads(read, refs)) : ready()),
      async () => (live ? runDueHooks(read, memory, live, pods) : ready()),
      () => judgeObjects(read, refs, inputs.waitExcept),
    );
  },
  async explain(inputs, read) {
    const [refs = [], live] = await Promise.all([watchedBy(inputs, read), readRelease(read, inputs.release)]);
    const lines = await explainObjects(
      read,
      refs.filter((ref) => !isExcepted(ref, inputs.waitExcept)),
    );
    return lines.map((line) => (live ? withoutSecretsOf(live, line) : line));
  },
});
