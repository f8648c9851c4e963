import type { NamespaceState, Subscription, UnpackJob } from "../kinds.ts";
import type { Action, History } from "./decisions.ts";
import { type CatalogState, isServing } from "./resolution.ts";
import { outcomeOf } from "./unpacking.ts";

const SAMPLE_EVERY_MS = 1000;

interface Watched {
  ns: NamespaceState;
  catalogs: CatalogState[];
  jobs: UnpackJob[];
}

/** Messages are left out, since OLM rewrites them in ever new orders. */
function stateOf({ metadata, status = {} }: Subscription): string {
  const conditions = (status.conditions ?? []).filter((each) => each.status === "True");
  const reasons = conditions.map(({ type, reason }) => `${type} ${reason}`).sort();
  return [metadata.uid, metadata.generation, status.state, status.currentCSV, status.installedCSV, ...reasons].join();
}

/** What counts as progress. A CSV's phases short of success do not, since a broken one never stops going round. */
function progressOf({ ns, catalogs, jobs }: Watched): string {
  const { groups, subscriptions, plans, csvs } = ns;
  const lines = [
    ...groups.map(({ metadata }) => `${metadata.uid} ${metadata.generation}`),
    ...subscriptions.map(stateOf),
    ...plans.map(({ metadata, status }) => `${metadata.uid} ${status?.phase}`),
    ...csvs.map(({ metadata, status }) => `${metadata.uid} ${status?.phase === "Succeeded"}`),
    ...catalogs.map(({ source, starting }) => `${source.metadata.uid} ${isServing(source)} ${starting}`),
    ...jobs.map((job) => `${job.metadata.uid} ${outcomeOf(job)?.type}`),
  ];
  return lines.sort().join("\n");
}

/** When OLM was last seen at work anywhere in a cluster. */
export class ClusterActivity {
  at = 0;
  #sampledAt = Number.NEGATIVE_INFINITY;
  #state: string | undefined;

  isDue(now: number): boolean {
    return now - this.#sampledAt >= SAMPLE_EVERY_MS;
  }

  /** Waits that wake together all find a sample due. Only the first takes it. */
  sample(subscriptions: Subscription[], now: number): void {
    if (!this.isDue(now)) return;
    const state = subscriptions.map(stateOf).sort().join("\n");
    if (this.#state !== undefined && state !== this.#state) this.at = now;
    this.#state = state;
    this.#sampledAt = now;
  }
}

/** Keeps the History of one wait. Times are given to it, so that a recording can be played through it. */
export class HistoryTracker {
  readonly #activity: ClusterActivity;
  readonly #done = new Map<Action["do"], number>();
  #inherited: Set<string | undefined> | undefined;
  #progress: string | undefined;
  #changedAt = 0;

  constructor(activity: ClusterActivity) {
    this.#activity = activity;
  }

  see(watched: Watched, now: number): History {
    this.#inherited ??= new Set(watched.ns.plans.map(({ metadata }) => metadata.uid));
    const progress = progressOf(watched);
    if (progress !== this.#progress) {
      this.#progress = progress;
      this.#changedAt = now;
    }
    const since = (action: Action["do"]) => now - (this.#done.get(action) ?? Number.NEGATIVE_INFINITY);
    return {
      quietMs: now - this.#changedAt,
      idleMs: now - Math.max(this.#changedAt, this.#activity.at),
      sinceNudgeMs: since("nudge"),
      sinceRedeployMs: since("redeploy"),
      inherited: this.#inherited,
    };
  }

  did(action: Action, now: number): void {
    this.#done.set(action.do, now);
  }
}
