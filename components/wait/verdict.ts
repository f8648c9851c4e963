import type { Client } from "../kube/client.ts";

/** What a rule makes of the objects it was shown. */
export type Verdict<T = undefined> =
  /** With `settle`, a wait goes on until it has been ready for the settling time. */
  | { state: "ready"; value: T; warnings?: string[]; settle?: boolean }
  | { state: "waiting"; message: string }
  /** With `unlessWaiting` it does not count while something beside it is still coming up, which may be the cause. */
  | { state: "failed"; message: string; graceMs: number; unlessWaiting?: boolean }
  | { state: "acting"; message: string; act: (client: Client) => Promise<unknown> };

type Ready<T = undefined> = Extract<Verdict<T>, { state: "ready" }>;

export function ready(): Ready;
export function ready<T>(value: T): Ready<T>;
export function ready<T>(value?: T): Ready<T | undefined> {
  return { state: "ready", value };
}

/** `message` says what is seen now, and is the last word of a wait that times out. */
export function waiting(message: string): Verdict<never> {
  return { state: "waiting", message };
}

/** Ends the wait, once verdicts have been `failed` without a break for `graceMs`. */
export function failed(message: string, graceMs = 0): Verdict<never> {
  return { state: "failed", message, graceMs };
}

/**
 * A write that moves things on. It runs only when fresh reads confirm it, and never in a preview.
 * A conflict or an outage is answered by judging again, so give the write a precondition.
 */
export function acting(message: string, act: (client: Client) => Promise<unknown>): Verdict<never> {
  return { state: "acting", message, act };
}

const MOST_NAMED = 5;

/** Ready when all are. Otherwise a failure comes first, then an action, then what is waited for. */
export function allOf(verdicts: Verdict<unknown>[]): Verdict {
  const behind = verdicts.filter((verdict) => verdict.state !== "ready");
  if (behind.length === 0) {
    const done = verdicts.filter((verdict) => verdict.state === "ready");
    const warnings = [...new Set(done.flatMap((verdict) => verdict.warnings ?? []))];
    return {
      ...ready(),
      ...(warnings.length > 0 && { warnings }),
      ...(done.some(({ settle }) => settle) && { settle: true }),
    };
  }
  const isComingUp = behind.some(({ state }) => state !== "failed");
  const [failure] = behind
    .filter((verdict) => verdict.state === "failed")
    .filter(({ unlessWaiting }) => !(unlessWaiting && isComingUp))
    .sort((a, b) => a.graceMs - b.graceMs);
  const named = behind.slice(0, MOST_NAMED).map(({ message }) => message);
  const more = behind.length > MOST_NAMED ? [`and ${behind.length - MOST_NAMED} more`] : [];
  return failure ?? behind.find(({ state }) => state === "acting") ?? waiting([...named, ...more].join("; "));
}

/** Judges one step after the other, and gives the verdict of the first that is not ready. */
export async function firstUnready(...steps: (() => Promise<Verdict>)[]): Promise<Verdict> {
  const done: Verdict[] = [];
  for (const step of steps) {
    const verdict = await step();
    if (verdict.state !== "ready") return verdict;
    done.push(verdict);
  }
  return allOf(done);
}
