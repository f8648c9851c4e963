// Runs hooks as Helm does, for the steps that Keelson carries out itself: post hooks that wait for the pods, and rollbacks.
import { valueAt } from "../../base/values.ts";
import type { Client } from "../../kube/client.ts";
import { type Condition, type KubeObject, type ObjectRef, type Reader, titleOf } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { explainObjects } from "../../wait/explain.ts";
import type { Memory } from "../../wait/task.ts";
import { acting, failed, firstUnready, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import type { ChartObject } from "../manifest.ts";
import { refOf } from "../ownership.ts";
import { editRecord, type LiveRelease, parseDescription, ROLLBACK_MARK, readRelease } from "../records.ts";
import { hooksFor, isDeletedOn } from "../rules/hooks.ts";
import { withoutSecretsOf } from "../rules/secrets.ts";

interface Progress {
  /** How many hooks have succeeded. */
  done: number;
  /** The next one has been created. */
  started: boolean;
  failure?: string;
  cleaned?: boolean;
}

/** Helm waits for Jobs and Pods only. One that is gone has been cleaned up after it ran. */
function outcomeOf(live: KubeObject | undefined): "succeeded" | "running" | { failure: string } {
  const conditions = (valueAt(live, ["status", "conditions"]) ?? []) as Condition[];
  const holds = (type: string) => conditions.find((one) => one.type === type && one.status === "True");
  if (live?.kind === "Job") {
    const { reason, message } = holds("Failed") ?? {};
    if (holds("Failed")) return { failure: [reason, message].filter(Boolean).join(": ") };
    return holds("Complete") ? "succeeded" : "running";
  }
  const phase = live?.kind === "Pod" ? valueAt(live, ["status", "phase"]) : "Succeeded";
  return phase === "Failed" ? { failure: "its pod failed" } : phase === "Succeeded" ? "succeeded" : "running";
}

async function remove(client: Client, ref: ObjectRef): Promise<void> {
  const kind = await client.resolveKind(ref);
  if (kind) await client.remove(kind, ref);
}

async function advance(read: View, progress: Progress, event: string, hook: ChartObject, ref: ObjectRef) {
  const title = `${event} hook ${titleOf(ref)}`;
  const kind = await read.client.resolveKind(ref);
  if (!kind) return waiting(`${title}: the cluster does not serve ${ref.apiVersion} ${ref.kind}`);
  const live = await read.get(kind, ref);
  const stays = live && hook.kind === "CustomResourceDefinition";
  if (!progress.started && !stays) {
    if (live?.metadata.deletionTimestamp) return waiting(`${title} of an earlier run is still being deleted`);
    if (live) return acting(`deleting ${title} of an earlier run`, (client) => remove(client, ref));
    return acting(`running ${title}`, async (client) => {
      const metadata = { ...hook.metadata, namespace: kind.namespaced ? ref.namespace : undefined };
      await client.create(kind, { ...hook, metadata });
      progress.started = true;
    });
  }
  const outcome = outcomeOf(live);
  if (outcome === "running") return waiting(`${title} has not finished`);
  if (outcome === "succeeded")
    return acting(`${title} succeeded`, async () =>
      Object.assign(progress, { done: progress.done + 1, started: false }),
    );
  return acting(`${title} failed`, async (client) => {
    const details = await explainObjects(read, [ref]);
    const cure = "Fix the cause and run `pulumi up` again, which runs the hook again.";
    progress.failure = [`${title} failed: ${outcome.failure}. ${cure}`, ...details].join("\n  ");
    if (isDeletedOn(hook, "hook-failed")) await remove(client, ref);
  });
}

/** Ready once all the hooks of this event have run in this wait, one after the other. */
export async function runHooks(read: View, memory: Memory, live: LiveRelease, event: string): Promise<Verdict> {
  const progress = (memory.get(event) as Progress | undefined) ?? { done: 0, started: false };
  memory.set(event, progress);
  if (progress.failure) return failed(withoutSecretsOf(live, progress.failure));
  const hooks = hooksFor(live.hooks, event);
  const next = hooks[progress.done];
  if (next) return advance(read, progress, event, next, refOf(next, live.namespace));
  const spent = hooks.filter((hook) => isDeletedOn(hook, "hook-succeeded"));
  if (progress.cleaned || spent.length === 0) return ready();
  return acting(`deleting the ${event} hooks that have run`, async (client) => {
    for (const hook of spent.toReversed()) await remove(client, refOf(hook, live.namespace));
    progress.cleaned = true;
  });
}

function owes(live: LiveRelease | undefined, event: string): live is LiveRelease {
  const mark = live?.openEvents.includes(event) && parseDescription(live.description)?.mark;
  return Boolean(mark && !mark.startsWith(ROLLBACK_MARK));
}

/** An install whose hooks never succeeded still owes them after an upgrade. */
export async function dueEvent(
  read: Reader,
  live: LiveRelease,
): Promise<{ event: string; owing: LiveRelease[] } | undefined> {
  if (live.status !== "deployed") return undefined;
  if (live.openEvents.includes("post-install")) {
    const install = live.isInstall ? live : await readRelease(read, live, 1);
    if (owes(install, "post-install")) return { event: "post-install", owing: [...new Set([live, install])] };
  }
  return !live.isInstall && owes(live, "post-upgrade") ? { event: "post-upgrade", owing: [live] } : undefined;
}

function recordSuccess(client: Client, live: LiveRelease, event: string): Promise<void> {
  const now = new Date().toISOString();
  const last_run = { started_at: now, completed_at: now, phase: "Succeeded" };
  return editRecord(client, live, (record) => ({
    ...record,
    hooks: record.hooks?.map((hook) => (hook.events?.includes(event) ? { ...hook, last_run } : hook)),
  }));
}

/** Runs the post hooks that Helm was told to leave out, once `pods` is ready. Helm's record notes that they ran. */
export async function runDueHooks(
  read: View,
  memory: Memory,
  live: LiveRelease,
  pods: () => Promise<Verdict>,
): Promise<Verdict> {
  const due = await dueEvent(read, live);
  if (!due) return ready();
  const { event, owing } = due;
  return firstUnready(
    async () => {
      const verdict = memory.has(event) ? ready() : await pods();
      if (verdict.state !== "waiting") return verdict;
      return waiting(`${verdict.message} (the ${event} hooks wait for this, unless postHooks is immediately)`);
    },
    () => runHooks(read, memory, live, event),
    async () =>
      acting(`the ${event} hooks have run`, async (client) => {
        for (const revision of owing) await recordSuccess(client, revision, event);
      }),
  );
}
