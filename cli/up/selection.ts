// Which of a preview's steps a run carries out.
import { isDeepStrictEqual } from "node:util";
import { KeelsonError } from "../../components/base/errors.ts";
import { suggest } from "../../components/config/suggest.ts";
import { addonOf, isNew } from "../report/changes.ts";
import { type Preview, parseUrn, type State, type Step } from "../report/preview.ts";

const stateOf = ({ newState, oldState }: Step): State | undefined => newState ?? oldState ?? undefined;

/** The config key of the add-on that a step belongs to. Namespaces, the provider and the guards have none. */
export function keyOf(step: Step): string | undefined {
  const state = stateOf(step);
  return addonOf(state?.custom ? state.parent : step.urn).addon;
}

export const nameOfKey = (key: string): string => key.replace(/^keelson:(\w+\.)?/, "");

export const dependenciesOf = ({ newState }: Step): string[] => newState?.dependencies ?? [];

/** Whether it changes the cluster, or what the state says of a resource: its name, its order, or that it is kept. */
export function isChange({ op, oldState, newState }: Step): boolean {
  if (op !== "same") return op !== "read" && op !== "refresh";
  const [before, after] = [oldState, newState].map((state) => [
    state?.urn,
    state?.parent,
    state?.retainOnDelete,
    new Set(state?.dependencies),
  ]);
  return !isDeepStrictEqual(before, after);
}

export interface Selection {
  steps: Step[];
  /** The keys of the add-ons that were not named. */
  others: Set<string>;
  /** The names of those among them that have changes. With none, the run is of the whole stack. */
  postponed: string[];
}

const typeOf = ({ urn }: Step): string => parseUrn(urn).type;

/** The steps of the named add-ons, with the namespaces and the provider that they need. */
export function select({ steps }: Preview, names: string[]): Selection {
  const keys = [...new Set(steps.flatMap((step) => keyOf(step) ?? []))];
  const known = keys.map(nameOfKey);
  const stray = names.find((name) => !known.includes(name));
  if (stray !== undefined)
    throw new KeelsonError(
      `--only names "${stray}", which is not an add-on of this stack. ${suggest(stray, known, "add-ons")}`,
    );
  const others = new Set(keys.filter((key) => names.length > 0 && !names.includes(nameOfKey(key))));
  const left = steps.filter((step) => others.has(keyOf(step) ?? ""));
  const postponed = [...new Set(left.filter(isChange).map((step) => nameOfKey(keyOf(step) ?? "")))].sort();
  if (postponed.length === 0) return { steps, others, postponed };

  const own = steps.filter((step) => !others.has(keyOf(step) ?? "") && keyOf(step));
  const needed = new Set(own.flatMap(dependenciesOf));
  const missing = new Set(
    left.filter((step) => isNew(step) && needed.has(step.urn)).flatMap((step) => keyOf(step) ?? []),
  );
  if (missing.size > 0) {
    const list = [...missing].map(nameOfKey).join(" ");
    throw new KeelsonError(
      `The named add-ons depend on changes to ${list.replaceAll(" ", ", ")}. Use --only ${names.join(" ")} ${list}.`,
    );
  }
  // The removal guards come after every add-on, so they have to wait for a run of the whole stack.
  const isBasic = (step: Step): boolean => /^pulumi:|\/stack:Identity$/.test(typeOf(step));
  const shared = steps.filter((step) => !keyOf(step) && (isBasic(step) || needed.has(step.urn)));
  return { steps: [...shared, ...own], others, postponed };
}

/** What leaves one add-on may be about to pass to another, so a removal is only safe together with all other changes. */
export function refusePartialRemoval({ steps, postponed }: Selection, releasing: (string | undefined)[]): void {
  const keys = [...steps.filter(({ op }) => op === "delete").map(keyOf), ...releasing];
  const names = [...new Set(keys.flatMap((key) => (key ? [nameOfKey(key)] : [])))];
  if (postponed.length === 0 || names.length === 0) return;
  throw new KeelsonError(
    `This run removes something from ${names.join(", ")}, which is only safe together with the changes to ${postponed.join(", ")}. Run it without --only.`,
  );
}

/** The steps to target and to wait for. A task that the preview found unchanged looks at the cluster again. */
export function activeSteps(steps: Step[]): Step[] {
  return steps.filter((step) => isChange(step) || (step.op === "same" && typeOf(step).includes(":dynamic/")));
}
