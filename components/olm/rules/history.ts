import type { Scene } from "../kinds.ts";
import { type CatalogState, isServing } from "./resolution.ts";
import type { Action, History } from "./steps.ts";

/**
 * What counts as progress. Messages are left out, since OLM rewrites them in ever new orders, and so are the
 * phases of a CSV short of success, since a broken one never stops going round.
 */
function progressOf({ groups, subscriptions, plans, csvs }: Scene, catalogs: CatalogState[]): string {
  const lines = [
    ...groups.map(({ metadata }) => [metadata.uid, metadata.generation]),
    ...subscriptions.map(({ metadata, status = {} }) => [
      metadata.uid,
      metadata.generation,
      status.state,
      status.currentCSV,
      status.installedCSV,
      ...(status.conditions ?? [])
        .flatMap((each) => (each.status === "True" ? [`${each.type} ${each.reason}`] : []))
        .sort(),
    ]),
    ...plans.map(({ metadata, status }) => [metadata.uid, status?.phase]),
    ...csvs.map(({ metadata, status }) => [metadata.uid, status?.phase === "Succeeded"]),
    ...catalogs.map(({ source, starting }) => [source.metadata.uid, isServing(source), starting]),
  ];
  return lines
    .map((line) => line.join())
    .sort()
    .join("\n");
}

/** Shared by the waits of one cluster: when any of them last saw OLM at work. */
export interface Pulse {
  at: number;
}

/** Keeps the History of one wait. Times are given to it, so that a recording can be played through it. */
export class Timekeeper {
  readonly #pulse: Pulse;
  readonly #done = new Map<Action["do"], number>();
  #inherited: Set<string | undefined> | undefined;
  #progress: string | undefined;
  #changedAt = 0;

  constructor(pulse: Pulse) {
    this.#pulse = pulse;
  }

  see(scene: Scene, catalogs: CatalogState[], now: number): History {
    this.#inherited ??= new Set(scene.plans.map(({ metadata }) => metadata.uid));
    const progress = progressOf(scene, catalogs);
    if (progress !== this.#progress) {
      if (this.#progress !== undefined) this.#pulse.at = now;
      this.#progress = progress;
      this.#changedAt = now;
    }
    const since = (action: Action["do"]) => now - (this.#done.get(action) ?? Number.NEGATIVE_INFINITY);
    return {
      quietMs: now - this.#changedAt,
      idleMs: now - Math.max(this.#changedAt, this.#pulse.at),
      sinceNudgeMs: since("nudge"),
      sinceRedeployMs: since("redeploy"),
      inherited: this.#inherited,
    };
  }

  did(action: Action, now: number): void {
    this.#done.set(action.do, now);
  }
}
