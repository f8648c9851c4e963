// Where each add-on stands, from the events of `pulumi up --json`.
import { z } from "zod";

import { formatDuration, some } from "../../components/base/words.ts";
import { titleOf } from "../report/changes.ts";
import { type Diagnostic, diagnosticSchema, parseUrn, type Step } from "../report/preview.ts";
import { activeSteps, dependenciesOf, isChange, keyOf, nameOfKey } from "./selection.ts";

const stepEvent = z.object({ metadata: z.object({ op: z.string(), urn: z.string() }) }).optional();

export const eventSchema = z.object({
  resourcePreEvent: stepEvent,
  resOutputsEvent: stepEvent,
  resOpFailedEvent: stepEvent,
  diagnosticEvent: diagnosticSchema.optional(),
  stdoutEvent: z.object({ message: z.string() }).optional(),
});

export type EngineEvent = z.output<typeof eventSchema>;

export interface Line {
  name: string;
  state: "queued" | "working" | "ready" | "applied" | "removed" | "failed" | "stopped" | "not started";
  /** How long it has taken. Empty until it starts. */
  time: string;
  detail: string;
}

interface Addon {
  key: string;
  leaves: boolean;
  /** Its resources that have not finished, by URN. */
  pending: Map<string, Step>;
  /** What its tasks last said. */
  message?: string | undefined;
  /** What it was left waiting for, with `wait: false`. */
  unready?: string;
  failed?: boolean;
  startedAt?: number;
  endedAt?: number | undefined;
}

/** The steps after which a resource is done. A replacement has others before and after. */
const FINAL = /^(same|update|delete|(create|import|read)(-replacement)?)$/;
const TASK_LINE = /^(keelson:\S+): (?:waiting \([^)]*\): |(still pending, and wait is false): )?(.+)$/;
const VERBS: Record<string, string> = {
  create: "creating",
  update: "updating",
  import: "adopting",
  delete: "deleting",
};

export class Progress {
  readonly #addons = new Map<string, Addon>();
  readonly #byUrn = new Map<string, Addon>();
  /** The steps under way, by URN. */
  readonly #running = new Map<string, string>();

  /** Follows the add-ons that these steps of a preview change. */
  constructor(steps: Step[]) {
    for (const [key, own] of Map.groupBy(activeSteps(steps), keyOf)) {
      if (key === undefined || !own.some(isChange)) continue;
      const resources = own.filter(({ newState, oldState }) => (newState ?? oldState)?.custom);
      const leaves = own.every(({ op }) => op === "delete");
      const addon = { key, leaves, pending: new Map(resources.map((step) => [step.urn, step])) };
      if (resources.length > 0) this.#addons.set(key, addon);
      for (const { urn } of resources) this.#byUrn.set(urn, addon);
    }
  }

  take({ resourcePreEvent, resOutputsEvent, resOpFailedEvent, diagnosticEvent }: EngineEvent, now: number): void {
    if (diagnosticEvent) this.#hear(diagnosticEvent, now);
    const { urn = "", op = "" } = (resourcePreEvent ?? resOutputsEvent ?? resOpFailedEvent)?.metadata ?? {};
    const addon = this.#byUrn.get(urn);
    if (!addon) return;
    if (resourcePreEvent) {
      this.#running.set(urn, op);
      if (op !== "same" && op !== "refresh") addon.startedAt ??= now;
      return;
    }
    // By the step that began, since a refresh ends under the name of what it found.
    if (resOutputsEvent && FINAL.test(this.#running.get(urn) ?? op)) addon.pending.delete(urn);
    this.#running.delete(urn);
    addon.failed ||= resOpFailedEvent !== undefined;
    if (this.#underWay(addon).length === 0) addon.message = undefined;
    addon.endedAt = now;
  }

  #hear({ severity, message, urn = "" }: Diagnostic, now: number): void {
    const own = this.#byUrn.get(urn);
    if (own && severity === "error") Object.assign(own, { failed: true, endedAt: now });
    for (const line of severity.startsWith("info") ? message.split("\n") : []) {
      const [, key = "", unready, text] = TASK_LINE.exec(line.trim()) ?? [];
      const addon = this.#addons.get(key);
      if (addon) Object.assign(addon, unready ? { unready: text } : { message: text });
    }
  }

  #underWay({ pending }: Addon): Step[] {
    return [...pending.values()].filter(({ urn }) => !["same", "refresh", undefined].includes(this.#running.get(urn)));
  }

  /** The add-ons that it cannot go on without. */
  #blockers(addon: Addon): string[] {
    const awaited = [...addon.pending.values()].flatMap(dependenciesOf).flatMap((urn) => {
      const other = this.#byUrn.get(urn);
      return other && other !== addon && other.pending.has(urn) ? [nameOfKey(other.key)] : [];
    });
    return [...new Set(awaited)];
  }

  #describe(addon: Addon, outcome: "succeeded" | "failed" | undefined): Pick<Line, "state" | "detail"> {
    if (addon.failed) return { state: "failed", detail: "" };
    if (outcome === "succeeded" || addon.pending.size === 0) {
      if (addon.unready) return { state: "applied", detail: `not ready, and wait is false: ${addon.unready}` };
      return { state: addon.leaves ? "removed" : "ready", detail: "" };
    }
    if (outcome)
      return { state: addon.startedAt === undefined ? "not started" : "stopped", detail: addon.message ?? "" };
    return this.#describeUnfinished(addon);
  }

  #describeUnfinished(addon: Addon): Pick<Line, "state" | "detail"> {
    const [first] = this.#underWay(addon);
    const state = first?.newState ?? first?.oldState;
    if (first && state) {
      const { type, name } = parseUrn(first.urn);
      const verb = VERBS[this.#running.get(first.urn) ?? ""] ?? "replacing";
      const doing = type.startsWith("kubernetes:") ? `${verb} ${titleOf({ type, name, state })}` : "";
      return { state: "working", detail: addon.message ?? doing };
    }
    const blockers = this.#blockers(addon);
    if (blockers.length > 0) return { state: "queued", detail: `after ${some(blockers)}` };
    if ([...addon.pending.values()].every(({ op }) => op === "delete"))
      return { state: "queued", detail: "removals come last" };
    return { state: addon.startedAt === undefined ? "queued" : "working", detail: "" };
  }

  /** One line an add-on. `outcome` is set once Pulumi has ended. */
  lines(now: number, outcome?: "succeeded" | "failed"): Line[] {
    return [...this.#addons.values()].map((addon) => {
      const { state, detail } = this.#describe(addon, outcome);
      const until = state === "working" || state === "stopped" ? now : (addon.endedAt ?? now);
      const isTimed = addon.startedAt !== undefined && state !== "queued";
      return {
        name: nameOfKey(addon.key),
        state,
        time: isTimed ? formatDuration(until - (addon.startedAt ?? now)) : "",
        detail,
      };
    });
  }
}
