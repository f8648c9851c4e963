import { type Workload, workloadKind } from "../../kube/kinds.ts";
import type { Kind } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { explainUnready, explainWorkload } from "../../wait/explain.ts";
import { isExcepted, judgeHealth } from "../../wait/health.ts";
import { defineTask } from "../../wait/task.ts";
import { allOf, failed, type Verdict, waiting } from "../../wait/verdict.ts";
import { judgeCheck } from "../rules/checks.ts";
import type { ReadyCheck } from "../schema.ts";

/** Judges an object once its kind is served. */
export async function withKind(
  read: View,
  target: ReadyCheck,
  judge: (kind: Kind) => Promise<Verdict>,
): Promise<Verdict> {
  const kind = await read.client.resolveKind(target);
  if (!kind) {
    const name = [target.apiVersion, target.kind].filter(Boolean).join(" ");
    return waiting(
      `the cluster serves no kind ${name}; check its spelling, and that dependsOn names what installs its CRD`,
    );
  }
  if (kind.namespaced && !target.namespace) return failed(`${target.kind} ${target.name} needs a namespace. Add one.`);
  return judge(kind);
}

function asksForHealth(check: ReadyCheck, except: string[] | undefined): boolean {
  return check.condition === undefined && check.jsonPath === undefined && !isExcepted(check, except);
}

export async function judgeChecks(read: View, checks: ReadyCheck[], except?: string[]): Promise<Verdict> {
  const verdicts = checks.map((check) =>
    withKind(read, check, async (kind) => {
      const object = await read.get(kind, check);
      return object && asksForHealth(check, except) ? judgeHealth(read, object) : judgeCheck(check, object);
    }),
  );
  return allOf(await Promise.all(verdicts));
}

export const Ready = defineTask<{ checks: ReadyCheck[] }>({
  judge: ({ checks, waitExcept }, read) => judgeChecks(read, checks, waitExcept),
  async explain({ checks, waitExcept }, read) {
    const blocks = checks.map(async (check) => {
      const kind = await read.client.resolveKind(check);
      const object = kind && (await read.get(kind, check));
      if (!object) return [];
      if (asksForHealth(check, waitExcept)) return explainUnready(read, [object]);
      // It goes by the check: a workload may meet its condition while some of its pods are down.
      if (judgeCheck(check, object).state === "ready") return [];
      return workloadKind(kind) ? explainWorkload(read, object as Workload) : explainUnready(read, [object]);
    });
    // Several checks may name one object.
    return [...new Map((await Promise.all(blocks)).map((lines) => [lines.join(), lines])).values()].flat();
  },
});
