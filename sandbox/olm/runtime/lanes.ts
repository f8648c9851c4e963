// A work queue: the jobs of one lane run in turn, lanes run side by side, and a job that is waiting is not added twice.
import { ApiError } from "../../api.ts";

/** The time after which a job wants to run again, if it does. */
export type Again = Promise<number | undefined> | Promise<void>;
type Job = () => Again;

/** A job that is this far off is a resync or a timeout, not work in hand. */
const DISTANT_MS = 30_000;
const FIRST_RETRY_MS = 20;
const LAST_RETRY_MS = 5_000;

interface Lane {
  waiting: Map<string, Job>;
  timers: Map<string, { timer: NodeJS.Timeout; dueAt: number }>;
  failures: Map<string, number>;
  running: boolean;
}

/** Another writer was quicker, or the namespace is going or has only just come. */
const isRoutine = (error: unknown) => error instanceof ApiError && [403, 404, 409].includes(error.status);

export class Lanes {
  readonly #lanes = new Map<string, Lane>();
  #stopped = false;

  add(name: string, key: string, job: Job, delayMs = 0): void {
    if (this.#stopped) return;
    const lane = this.#lanes.get(name) ?? {
      waiting: new Map(),
      timers: new Map(),
      failures: new Map(),
      running: false,
    };
    this.#lanes.set(name, lane);
    if (delayMs > 0) {
      const dueAt = Date.now() + delayMs;
      const earlier = lane.timers.get(key);
      if (lane.waiting.has(key) || (earlier && earlier.dueAt <= dueAt)) return;
      clearTimeout(earlier?.timer);
      const timer = setTimeout(() => this.add(name, key, job), delayMs).unref();
      lane.timers.set(key, { timer, dueAt });
      return;
    }
    clearTimeout(lane.timers.get(key)?.timer);
    lane.timers.delete(key);
    lane.waiting.set(key, job);
    if (!lane.running) void this.#run(name, lane);
  }

  isBusy(name: string): boolean {
    const lane = this.#lanes.get(name);
    return !!lane && (lane.running || [...lane.timers.values()].some(({ dueAt }) => dueAt < Date.now() + DISTANT_MS));
  }

  stop(): void {
    this.#stopped = true;
    for (const lane of this.#lanes.values()) {
      lane.waiting.clear();
      for (const { timer } of lane.timers.values()) clearTimeout(timer);
    }
  }

  async #run(name: string, lane: Lane): Promise<void> {
    lane.running = true;
    // Lets the events that arrived together add their jobs first.
    await new Promise(setImmediate);
    for (const [key, job] of lane.waiting) {
      lane.waiting.delete(key);
      const delayMs = await this.#attempt(lane, key, job);
      if (delayMs !== undefined) this.add(name, key, job, delayMs);
    }
    lane.running = false;
    if (lane.timers.size === 0) this.#lanes.delete(name);
  }

  async #attempt({ failures }: Lane, key: string, job: Job): Promise<number | undefined> {
    try {
      const delayMs = await job();
      failures.delete(key);
      return delayMs ?? undefined;
    } catch (error) {
      const count = failures.get(key) ?? 0;
      failures.set(key, count + 1);
      if (count === 0 && !this.#stopped && !isRoutine(error)) console.error(`OLM simulator: ${key}:`, error);
      return Math.min(FIRST_RETRY_MS * 2 ** count, LAST_RETRY_MS);
    }
  }
}
