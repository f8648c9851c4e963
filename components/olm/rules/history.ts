import type { NamespaceState, Subscription } from "../kinds.ts";
import type { Action, History } from "./decisions.ts";
import { type CatalogState, isServing } from "./resolution.ts";

const SAMPLE_EVERY_MS = 1000;

/** Messages are left out, since OLM rewrites them in ever new orders. */
function stateOf({ metadata, status = {} }: Subscription): string {
  const conditions = (status.conditions ?? []).filter((each) => each.status === "True");
  const reasons = conditions.map(({ type, reason }) => `${type} ${reason}`).sort();
  return [metadata.uid, metadata.generation, status.state, status.currentCSV, status.installedCSV, ...reasons].join();
}

/** What counts as progress. A CSV's phases short of success do not, since a broken one never stops going round. */
function progressOf({ groups, subscriptions, plans, csvs }: NamespaceState, catalogs: CatalogState[]): string {
  const lines = [
    ...groups.map(({ metadata }) => `${metadata.uid} ${metadata.generation}`),
    ...subscriptions.map(stateOf),
    ...plans.map(({ metadata, status }) => `${metadata.uid} ${status?.phase}`),
    ...csvs.map(({ metadata, status }) => `${metadata.uid} ${status?.phase === "Succeeded"}`),
    ...catalogs.map(({ source, starting }) => `${source.metadata.uid} ${isServing(source)} ${starting}`),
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

  see(ns: NamespaceState, catalogs: CatalogState[], now: number): History {
    this.#inherited ??= new Set(ns.plans.map(({ metadata }) => metadata.uid));
    const progress = progressOf(ns, catalogs);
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
