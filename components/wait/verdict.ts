import type { Client } from "../kube/client.ts";

/** What a rule makes of the objects it was shown. */
export type Verdict<T = undefined> =
  | { state: "ready"; value: T }
  | { state: "waiting"; message: string }
  | { state: "failed"; message: string; graceMs: number }
  | { state: "acting"; message: string; act: (client: Client) => Promise<unknown> };

export function ready(): Verdict;
export function ready<T>(value: T): Verdict<T>;
export function ready<T>(value?: T): Verdict<T | undefined> {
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

/** Ready when all are. Otherwise a failure comes first, then an action, then all that is waited for. */
export function allOf(verdicts: Verdict<unknown>[]): Verdict {
  const behind = verdicts.filter((verdict) => verdict.state !== "ready");
  const urgent = behind.find(({ state }) => state === "failed") ?? behind.find(({ state }) => state === "acting");
  return urgent ?? (behind.length > 0 ? waiting(behind.map(({ message }) => message).join("; ")) : ready());
}

/** Judges one step after the other, and gives the verdict of the first that is not ready. */
export async function firstUnready(...steps: (() => Promise<Verdict>)[]): Promise<Verdict> {
  for (const step of steps) {
    const verdict = await step();
    if (verdict.state !== "ready") return verdict;
  }
  return ready();
}
