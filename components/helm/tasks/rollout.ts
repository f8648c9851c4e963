import { type Workload, workloadKind } from "../../kube/kinds.ts";
import { type ObjectRef, type Reader, refText } from "../../kube/types.ts";
import { explainUnready } from "../../wait/explain.ts";
import { judgeRollout } from "../../wait/rollout.ts";
import { defineTask } from "../../wait/task.ts";
import { allOf, type Verdict, waiting } from "../../wait/verdict.ts";
import { refOf } from "../ownership.ts";
import { type ChartObject, type ReleaseRef, readRelease } from "../records.ts";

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

/** Strict: every workload exists and has rolled out. */
export async function judgeWorkloads(read: Reader, refs: ObjectRef[]): Promise<Verdict> {
  const workloads = await readWorkloads(read, refs);
  const verdicts = refs.map((ref, index) => {
    const workload = workloads[index];
    return workload ? judgeRollout(workload) : waiting(`${ref.kind} ${refText(ref)} does not exist`);
  });
  return allOf(verdicts);
}

interface RolloutInputs {
  release: ReleaseRef;
  /** Only there to make the wait run again after an upgrade. */
  revision?: number;
  /** Someone else runs the release now. They may have dropped Helm's record, or some workloads; these are the chart's. */
  handedOver?: { workloads: ObjectRef[] };
}

async function watchedBy({ release, handedOver }: RolloutInputs, read: Reader): Promise<ObjectRef[] | undefined> {
  const live = await readRelease(read, release);
  const refs = live ? workloadsIn(live.objects, release.namespace) : handedOver?.workloads;
  if (!refs || !handedOver) return refs;
  const workloads = await readWorkloads(read, refs);
  return workloads.some(Boolean) ? refs.filter((_, index) => workloads[index]) : refs;
}

export const Rollout = defineTask<RolloutInputs>({
  async judge(inputs, read) {
    const refs = await watchedBy(inputs, read);
    return refs ? judgeWorkloads(read, refs) : waiting(`Helm release ${refText(inputs.release)} is not installed`);
  },
  async explain(inputs, read) {
    const refs = (await watchedBy(inputs, read)) ?? [];
    const workloads = (await readWorkloads(read, refs)).filter((workload) => workload !== undefined);
    return explainUnready(read, workloads);
  },
});
