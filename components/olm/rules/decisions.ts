import type { Verdict } from "../../wait/verdict.ts";
import type { Csv, InstallPlan, OperatorGroup, Subscription } from "../kinds.ts";
import type { Approval } from "../schema.ts";
import type { Release } from "./versions.ts";

/** The names that an operator's `allow` takes. They stand apart from the schema, which the providers need not load. */
export const GUARD = {
  /** The package server can be out of date. */
  catalogCheck: "catalog-check",
  customResources: "custom-resources",
  /** For an entry that moves here from keelson:extensions. */
  migrate: "migrate",
  /** For a stack that installs OLM other than by `keelson:olm.install`. */
  noOlm: "no-olm",
} as const;

/** A write, as data, so that tests can see what a rule would do. */
export type Action =
  | { do: "approve"; plan: InstallPlan; without: string[] }
  | { do: "discard"; plan: InstallPlan }
  | { do: "annotate"; subscription: Subscription; annotations: Record<string, string | null> }
  | { do: "nudge"; subscription: Subscription }
  /** Sets what OLM takes for the current CSV. Without one, it resolves afresh. */
  | { do: "point"; subscription: Subscription; csv: string | undefined }
  | { do: "unsubscribe"; subscription: Subscription }
  | { do: "redeploy"; csv: Csv }
  | { do: "uninstall"; csv: Csv }
  | { do: "createGroup"; group: OperatorGroup }
  | { do: "retarget"; group: OperatorGroup; targets: string[] }
  | { do: "deleteGroup"; group: OperatorGroup };

export type Decision = Exclude<Verdict, { state: "acting" }> | { state: "acting"; message: string; actions: Action[] };

export const READY: Decision = { state: "ready", value: undefined };

export function wait(message: string): Decision {
  return { state: "waiting", message };
}

/** Even a final failure has to stand for a moment: the watches of different kinds are not in step. */
export function fail(message: string, graceMs = 2000): Decision {
  return { state: "failed", message, graceMs };
}

export function act(message: string, ...actions: Action[]): Decision {
  return { state: "acting", message, actions };
}

/** What the stack wants of one operator. */
export interface Goal {
  owner: string;
  namespace: string;
  package: string;
  approval: Approval;
  /** Only with Manual approval. */
  pin?: Release | undefined;
  trim: boolean;
  /** Neighbours that an earlier run left short of their pin, and that this run has not subscribed to by now. */
  held?: string[] | undefined;
  allow?: string[];
}

/** What keeps OLM from planning. `transient` ends by itself. `stale` has lost its cause, and stays until OLM resolves again. */
export interface Obstacle {
  nature: "transient" | "stale" | "lasting";
  message: string;
}

/** What a wait has seen and done so far. OLM has no observedGeneration, so what it says has to be timed. */
export interface History {
  /** For how long nothing of note has changed in the namespace. */
  quietMs: number;
  /** The same for the whole cluster. A busy OLM takes minutes to get to each namespace. */
  idleMs: number;
  /** Since this wait last did that. Infinite when it never has. */
  sinceNudgeMs: number;
  sinceRedeployMs: number;
  /** The UIDs of plans that were there when the wait began, and so may rest on a catalog of the past. */
  inherited: ReadonlySet<string | undefined>;
}

/** How long OLM is left to put something right by itself. */
export const PATIENCE_MS = 2000;
/** An idle OLM takes up a change within this time, unless it is listing a catalog. */
export const SILENCE_MS = 12_000;
/** While it lists a catalog, OLM writes nothing. It gives each listing a minute, and lists twice. */
export const LISTING_MS = 150_000;
