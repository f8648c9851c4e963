import { setTimeout as sleep } from "node:timers/promises";
import { DeadlineError, KeelsonError, messageOf, withDeadline } from "../base/errors.ts";
import { formatDuration } from "../base/words.ts";
import { ApiError, type Client, hasStatus } from "../kube/client.ts";
import { freshView, type View, watchedView } from "../kube/view.ts";
import { type Verdict, waiting } from "./verdict.ts";

export interface WaitOptions<T> {
  client: Client;
  /** Starts every message. */
  label: string;
  timeoutMs: number;
  judge: (read: View) => Promise<Verdict<T>>;
  /** More lines for a wait that ends red. */
  explain?: ((read: View) => Promise<string[]>) | undefined;
  /** Return at the first `waiting` verdict. */
  impatient?: boolean;
  /** Told of each write. */
  report: (line: string) => void;
  /** Told what is waited for. Default: `report`. */
  progress?: (line: string) => void;
}

export type Outcome<T> = { ready: true; value: T; warnings?: string[] } | { ready: false; message: string };

/** Rules may depend on the time, and on things that no watch covers. */
const TICK_MS = 1_000;
/** A burst of events is judged once. */
const DEBOUNCE_MS = 20;
const LAST_LOOK_MS = 10_000;
const PROGRESS = { quietMs: process.env.KEELSON_PROGRESS === "live" ? 900 : 3_000, reminderMs: 30_000 };

/** A container without a readiness probe is ready from its start until it crashes. */
function settlingMs(): number {
  const text = process.env.KEELSON_SETTLE_SECONDS || "5";
  if (/^\d{1,4}$/.test(text)) return Number(text) * 1000;
  throw new KeelsonError(`KEELSON_SETTLE_SECONDS is "${text}". Set it to a whole number of seconds, such as 5.`);
}

function outcomeOf<T>({ value, warnings = [] }: { value: T; warnings?: string[] }): Outcome<T> {
  return { ready: true, value, ...(warnings.length > 0 && { warnings }) };
}

/** Says what a wait is waiting for: not for short waits, not more often than a reader can follow, and never nothing for long. */
function progressReporter(report: (message: string) => void): (message: string) => void {
  let last = { message: "", at: Date.now() };
  return (message) => {
    if (Date.now() - last.at < (message === last.message ? PROGRESS.reminderMs : PROGRESS.quietMs)) return;
    last = { message, at: Date.now() };
    report(message);
  };
}

/** Whether judging again can get past this error. */
function isPassing(error: unknown): boolean {
  return (error instanceof ApiError && error.transient) || hasStatus(error, 404, 409, 410);
}

class Wait<T> {
  readonly #options: WaitOptions<T>;
  readonly #started = Date.now();
  readonly #watched: View;
  readonly #fresh: View;
  #changed = false;
  #wake: (() => void) | undefined;
  #failingSince: number | undefined;
  readonly #settlingMs = settlingMs();
  #readySince: number | undefined;
  /** What was wrong when it last stopped being ready. */
  #relapse: string | undefined;
  #lookingSince: number | undefined;
  #lastSeen = "";
  /** Why the last look or action failed, if it did. */
  #lastError: string | undefined;
  #lastAction: string | undefined;
  #over = false;

  constructor(options: WaitOptions<T>) {
    this.#options = options;
    const memory = new Map<string, unknown>();
    const watched = watchedView(options.client, () => {
      this.#changed = true;
      this.#wake?.();
    });
    this.#fresh = { ...freshView(options.client), memory };
    this.#watched = { ...watched, memory };
  }

  async run(): Promise<Outcome<T>> {
    const { timeoutMs, judge, client } = this.#options;
    try {
      return await withDeadline(this.#loop(), timeoutMs, "").finally(this.#showProgress());
    } catch (error) {
      this.#over = true;
      if (!(error instanceof DeadlineError)) throw await this.#red(messageOf(error));
      // A watch may have gone silent, so the last word is a fresh one.
      const last = await withDeadline(judge(this.#fresh), LAST_LOOK_MS, "the cluster does not answer").catch((cause) =>
        waiting(
          this.#withTrouble(cause instanceof DeadlineError ? (client.trouble ?? cause.message) : messageOf(cause)),
        ),
      );
      const cure = "Fix the cause and run `pulumi up` again, or raise `timeout` if it is only slow.";
      if (last.state === "ready") {
        if (!this.#relapse || this.#hasSettled(last)) return outcomeOf(last);
        throw await this.#red(
          `did not stay ready within ${formatDuration(timeoutMs)}. Last seen: ${this.#relapse}`,
          cure,
        );
      }
      // An action that is still due has been failing, and why is what matters.
      const seen = last.state === "acting" && this.#lastError ? `${last.message}: ${this.#lastError}` : last.message;
      throw await this.#red(`not ready after ${formatDuration(timeoutMs)}. Last seen: ${seen}`, cure);
    }
  }

  #withTrouble(trouble: string): string {
    return this.#lastSeen ? `${this.#lastSeen} (then: ${trouble})` : trouble;
  }

  /** On a timer of its own, since in an outage a single look lasts a minute. Gives the function that ends it. */
  #showProgress(): () => void {
    const { label, report, progress: show = report, client } = this.#options;
    const progress = progressReporter((message) => {
      show(`${label}: waiting (${formatDuration(Date.now() - this.#started)}): ${message}`);
    });
    const timer = setInterval(() => {
      const isStuck = this.#lookingSince !== undefined && Date.now() - this.#lookingSince > TICK_MS;
      const message = (isStuck ? client.trouble : undefined) ?? this.#lastError ?? this.#lastSeen;
      if (message) progress(message);
    }, TICK_MS);
    return () => clearInterval(timer);
  }

  async #loop(): Promise<Outcome<T>> {
    while (!this.#over) {
      this.#changed = false;
      this.#lookingSince = Date.now();
      try {
        const outcome = await this.#step();
        if (outcome) return outcome;
        this.#lastError = undefined;
      } catch (error) {
        if (!isPassing(error)) throw error;
        this.#failingSince = undefined;
        this.#lastError = messageOf(error);
      }
      this.#lookingSince = undefined;
      await this.#nextChange();
    }
    return { ready: false, message: this.#lastSeen };
  }

  async #step(): Promise<Outcome<T> | undefined> {
    const { judge, impatient, client, label, report } = this.#options;
    let verdict = await judge(this.#watched);
    // A cache can lag, so nothing ends or is written on its word alone.
    if (this.#isDue(verdict)) verdict = await judge(this.#fresh);
    if (verdict.state === "ready") {
      if (this.#hasSettled(verdict)) return outcomeOf(verdict);
      this.#failingSince = undefined;
      this.#lastSeen = `ready, and must stay so for ${formatDuration(this.#settlingMs)}`;
      return undefined;
    }
    if (this.#readySince !== undefined) this.#relapse = verdict.message;
    this.#readySince = undefined;
    this.#lastSeen = verdict.message;
    if (verdict.state !== "failed") this.#failingSince = undefined;
    else if (this.#isFinal(verdict.graceMs)) throw new KeelsonError(verdict.message);
    if (verdict.state === "acting" && !this.#over) {
      await verdict.act(client);
      if (verdict.message !== this.#lastAction) {
        report(`${label}: ${verdict.message}`);
        // No watch may cover what was written. A write that is repeated waits for the next tick.
        this.#changed = true;
      }
      this.#lastAction = verdict.message;
    }
    return verdict.state === "waiting" && impatient ? { ready: false, message: verdict.message } : undefined;
  }

  /** Whether the verdict would end the wait, or write. */
  #isDue(verdict: Verdict<T>): boolean {
    if (verdict.state === "ready") return this.#hasSettled(verdict);
    if (verdict.state === "failed") return this.#isFinal(verdict.graceMs);
    return verdict.state === "acting" || this.#options.impatient === true;
  }

  #hasSettled({ settle }: { settle?: boolean }): boolean {
    if (!settle || this.#options.impatient) return true;
    this.#readySince ??= Date.now();
    return Date.now() - this.#readySince >= this.#settlingMs;
  }

  #isFinal(graceMs: number): boolean {
    this.#failingSince ??= Date.now();
    return Date.now() - this.#failingSince >= graceMs;
  }

  async #nextChange(): Promise<void> {
    if (!this.#changed) {
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, TICK_MS);
        this.#wake = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
    await sleep(DEBOUNCE_MS);
  }

  async #red(message: string, cure?: string): Promise<KeelsonError> {
    const { label, explain } = this.#options;
    const details = explain ? await withDeadline(explain(this.#fresh), LAST_LOOK_MS, "").catch(() => []) : [];
    return new KeelsonError(
      [`${label}: ${message}`, ...(cure ? [cure] : []), ...details.map((line) => `  ${line}`)].join("\n"),
    );
  }
}

/** The one wait loop: judge on every change, act when told, outlast outages, and stop at the deadline. */
export function waitFor<T>(options: WaitOptions<T>): Promise<Outcome<T>> {
  return new Wait(options).run();
}
