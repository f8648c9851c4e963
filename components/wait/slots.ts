import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../kube/client.ts";
import type { View } from "../kube/view.ts";
import { waitFor } from "./loop.ts";
import type { Memory, Task, TaskInputs } from "./task.ts";
import { ready, type Verdict } from "./verdict.ts";

// Pulumi's engine runs only a few steps at once, and a wait holds its slot however long it takes. So waits get a
// share of the slots, and the rest wait in the program, where that costs nothing. The lobby only chooses when a
// task starts: it never acts, never fails, and lets in whatever it is unsure about.

/** Most seats are given up sooner than this, and then the cluster need not be asked. */
const LOOK_AFTER_MS = 250;

/** Settles when its task has more to do than wait. `admitted` tells it to stop looking. */
export type Watcher = (admitted: AbortSignal) => Promise<unknown>;

export class Slots {
  readonly #seats: number;
  readonly #queue = new Set<AbortController>();
  #inside = 0;

  constructor(seats: number) {
    this.#seats = seats;
  }

  /** Resolves when a seat is free or the lookout settles, whichever is first. Call `leave` when the task is done. */
  enter(watcher: Watcher): Promise<void> {
    const guest = new AbortController();
    const admitted = new Promise<void>((resolve) => guest.signal.addEventListener("abort", () => resolve()));
    this.#queue.add(guest);
    this.#fillSeats();
    const admit = () => this.#admit(guest);
    sleep(LOOK_AFTER_MS, guest.signal, { signal: guest.signal }).then(watcher).then(admit, admit);
    return admitted;
  }

  leave(): void {
    this.#inside--;
    this.#fillSeats();
  }

  #fillSeats(): void {
    for (const guest of this.#queue) {
      if (this.#inside >= this.#seats) return;
      this.#admit(guest);
    }
  }

  #admit(guest: AbortController): void {
    if (!this.#queue.delete(guest)) return;
    this.#inside++;
    guest.abort();
  }
}

/** Follows a task's verdicts, acting on none, until one is not `waiting`. It rejects at the task's timeout. */
export async function whileWaiting(
  task: Task<object, unknown>,
  inputs: TaskInputs,
  admitted: AbortSignal,
  report: (line: string) => void,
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
  const { connection, label, timeoutMs } = inputs;
  await waitFor({ client: await connect(connection), label, timeoutMs, report, judge: look });
}
