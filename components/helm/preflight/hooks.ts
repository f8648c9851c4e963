// Which hooks a run executes, and how the post-install or post-upgrade ones are held back until the pods are ready.
import type { ObjectPlan } from "../../addon/plan/plan.ts";
import { type Finding, notice } from "../../base/findings.ts";
import { valueAt } from "../../base/values.ts";
import { counted } from "../../base/words.ts";
import { readObject } from "../../kube/lookup.ts";
import { objectId, refText, titleOf } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { unreachableNodes } from "../../wait/nodes.ts";
import type { ChartTraits } from "../chart.ts";
import type { ChartObject } from "../manifest.ts";
import { objectKey, refOf } from "../ownership.ts";
import type { ReleaseRef } from "../records.ts";
import { hooksFor, neededByPods } from "../rules/hooks.ts";

/**
 * Who runs the post hooks. Helm can only turn off all hooks, and only holds them back with a wait of its own, which
 * also waits for what may never come. So Keelson runs them where the chart has no pre hooks that would be lost.
 */
export type HookRunner = "keelson" | "helm after its wait" | "helm at once";

export interface HookedRun {
  release: ReleaseRef;
  operation: "install" | "upgrade";
  objects: ChartObject[];
  hooks: ChartObject[];
  traits: ChartTraits;
  plan: ObjectPlan;
  /** The config asks for post hooks to wait for the pods. */
  whenReady: boolean;
  /** Why not every workload will become ready while Helm runs, if the caller knows. */
  unready?: string | undefined;
}

const firstOf = async (reasons: Promise<string | false>[]) => (await Promise.all(reasons)).find(Boolean) || undefined;

/** A pod may need what a post hook makes, such as a certificate. */
function whyPodsNeedHooks(read: View, { release, operation, objects, hooks, plan }: HookedRun) {
  const before = [...objects, ...hooksFor(hooks, `pre-${operation}`)];
  const provided = new Set(before.map((object) => objectKey(object, release.namespace)));
  const others = neededByPods(objects, release.namespace).filter(
    (ref) => !provided.has(objectId(ref)) && plan.of(ref).length === 0,
  );
  return firstOf(
    others.map(async (ref) => !(await readObject(read, ref)) && `the pods need ${titleOf(ref)}, which a hook may make`),
  );
}

function whyHelmWouldHang(read: View, { release: { namespace }, objects }: HookedRun) {
  const mounted = new Set(neededByPods(objects, namespace).map(objectId));
  return firstOf(
    objects.map(async (object) => {
      const ref = refOf(object, namespace);
      const status = async (...path: string[]) =>
        valueAt(await readObject(read, ref, { metadataOnly: false }), ["status", ...path]);
      const waits = `Helm would also wait for ${titleOf(ref)}`;
      if (object.kind === "Service" && valueAt(object, ["spec", "type"]) === "LoadBalancer")
        return !(await status("loadBalancer", "ingress")) && `${waits} to get an address`;
      if (object.kind === "PersistentVolumeClaim" && !mounted.has(objectId(ref)))
        return (await status("phase")) !== "Bound" && `${waits}, which no pod of the chart mounts`;
      return object.kind === "DaemonSet" && (await unreachableNodes(read)).size > 0 && `${waits} on unreachable nodes`;
    }),
  );
}

async function chooseRunner(read: View, run: HookedRun): Promise<{ runner: HookRunner; because?: string }> {
  if (!run.whenReady) return { runner: "helm at once" };
  const needed = await whyPodsNeedHooks(read, run);
  if (needed) return { runner: "helm at once", because: needed };
  if (!run.traits.mayHook(`pre-${run.operation}`)) return { runner: "keelson" };
  const because = run.unready ?? (await whyHelmWouldHang(read, run));
  return because ? { runner: "helm at once", because } : { runner: "helm after its wait" };
}

export async function inspectHooks(read: View, run: HookedRun): Promise<{ runner: HookRunner; findings: Finding[] }> {
  const linesOf = (event: string) =>
    hooksFor(run.hooks, event).map(({ kind, metadata }) => `${event}: ${kind} ${metadata.name}`);
  const [pre, post] = [linesOf(`pre-${run.operation}`), linesOf(`post-${run.operation}`)];
  const { runner, because } = await chooseRunner(read, { ...run, whenReady: run.whenReady && post.length > 0 });
  if (pre.length + post.length === 0) return { runner, findings: [] };
  const timing =
    runner === "helm at once" ? `do not wait for the pods${because ? `, since ${because}` : ""}` : "wait for the pods";
  const headline = `The ${run.operation} of Helm release ${refText(run.release)} runs ${counted(pre.length + post.length, "hook")}.`;
  const lines = [
    post.length > 0 ? `${headline} The post-${run.operation} hooks ${timing}.` : headline,
    ...pre,
    ...post,
  ];
  return { runner, findings: [notice("hook", lines.join("\n  "))] };
}
