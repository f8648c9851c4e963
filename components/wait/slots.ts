import { setTimeout as sleep } from "node:timers/promises";
import type { View } from "../kube/view.ts";
import { type WaitOptions, waitFor } from "./loop.ts";
import type { Memory, Task, TaskInputs } from "./task.ts";
import { ready, type Verdict } from "./verdict.ts";

// Pulumi's engine runs only a few steps at once, and a wait holds its slot however long it takes. So waits get a
// share of the slots, and the rest wait in the program, where that costs nothing. The queue only chooses when a
// task starts: it never acts, never fails, and lets in whatever it is unsure about.

/** Most slots are given up sooner than this, and then the cluster need not be asked. */
const LOOK_AFTER_MS = 250;

/** Settles when its task has more to do than wait. `admitted` tells it to stop looking. */
export type Watcher = (admitted: AbortSignal) => Promise<unknown>;

export class Slots {
  readonly #slots: number;
  readonly #queue = new Set<AbortController>();
  #taken = 0;

  constructor(slots: number) {
    this.#slots = slots;
  }

  /** Resolves when a slot is free or the watcher settles, whichever is first. Call `leave` when the task is done. */
  enter(watcher: Watcher): Promise<void> {
    const queued = new AbortController();
    const admitted = new Promise<void>((resolve) => queued.signal.addEventListener("abort", () => resolve()));
    this.#queue.add(queued);
    this.#fill();
    const admit = () => this.#admit(queued);
    sleep(LOOK_AFTER_MS, queued.signal, { signal: queued.signal }).then(watcher).then(admit, admit);
    return admitted;
  }

  leave(): void {
    this.#taken--;
    this.#fill();
  }

  #fill(): void {
    for (const queued of this.#queue) {
      if (this.#taken >= this.#slots) return;
      this.#admit(queued);
    }
  }

  #admit(queued: AbortController): void {
    if (!this.#queue.delete(queued)) return;
    this.#taken++;
    queued.abort();
  }
}

/** Follows a task's verdicts, acting on none, until one is not `waiting`. It rejects at the task's timeout. */
export async function whileWaiting(
  task: Task<object, unknown>,
  inputs: TaskInputs,
  options: Pick<WaitOptions<unknown>, "client" | "report">,
  admitted: AbortSignal,
): Promise<void> {
  if (!inputs.wait) return;
  // Which of them the engine will ask depends on the state, which the program cannot see.
  const judges = [task.checkDrift, task.judgeUpdate, task.judge].flatMap((judge) =>
    judge ? [{ judge, memory: new Map() as Memory }] : [],
  );
  // Once set, the wait loop's confirming look reads nothing: the task will confirm for itself.
  let over = false;
  async function look(read: View): Promise<Verdict<unknown>> {
    let verdict: Verdict<unknown> = ready();
    for (const { judge, memory } of judges) {
      if (over || admitted.aborted) return ready();
      verdict = await judge(inputs, read, memory);
      over = verdict.state !== "waiting";
    }
    return over ? ready() : verdict;
  }
  await waitFor({ ...options, label: inputs.label, timeoutMs: inputs.timeoutMs, judge: look });
}
