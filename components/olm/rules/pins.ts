import type { NamespaceState, Subscription } from "../kinds.ts";
import { annotationOf, OPERATOR_ANNOTATION } from "./annotations.ts";
import type { Goal } from "./decisions.ts";
import { installedCsv, isManual, isOperatorsOwn } from "./status.ts";
import { csvRelease, isBelow, isSameRelease, type Release, releaseText } from "./versions.ts";

export const SHARED_PLAN_CURE =
  "Set sharedPlans: trim to leave the neighbour where it is, raise its pin (or approve its upgrade) first, or use another namespace.";

/** The goal's own pin, with what the catalog told of it when the Subscription was written. */
export function pinOf(goal: Goal, subscription: Subscription): Release | undefined {
  const recorded = annotationOf(subscription).pin;
  if (subscription.spec.name !== goal.package) return recorded;
  return isSameRelease(goal.pin, recorded) ? recorded : goal.pin;
}

export function downgradeText(name: string, installed: Release, pin: Release): string {
  return `${name} is at ${releaseText(installed)}, and OLM cannot downgrade it to ${releaseText(pin)}. Pin what is installed, or remove the operator in one run and add it again in the next.`;
}

export function jumpText(name: string, installed: Release, hop: Release, pin: Release): string {
  return `OLM would take ${name} from ${releaseText(installed)} straight to ${releaseText(hop)}, over the pin ${releaseText(pin)}. Pin that version instead, or use a channel that stops at the pin.`;
}

function firstInstallObjection(name: string, hop: Release, pin: Release | undefined): string | undefined {
  if (!pin || isSameRelease(hop, pin)) return undefined;
  const cure =
    pin.csv === undefined
      ? "The package server did not tell which CSV has that version: give csv instead of version."
      : "Check that the channel holds it, and set csv to one that it does.";
  return `OLM offers ${releaseText(hop)} of ${name} instead of ${releaseText(pin)}. ${cure}`;
}

function upgradeObjection(name: string, installed: Release, hop: Release, pin: Release): string | undefined {
  if (isSameRelease(hop, pin) || isBelow(hop, pin)) return undefined;
  if (isBelow(pin, hop)) return jumpText(name, installed, hop, pin);
  return `Cannot tell whether ${releaseText(hop)} lies on the way to ${releaseText(pin)}, since the catalog does not give both versions. Pin by version instead of csv, or pin each version in turn.`;
}

/** Why no approval may take this Subscription to `hop`. Undefined when one may. */
export function objectionTo(
  goal: Goal,
  ns: NamespaceState,
  subscription: Subscription,
  hop: Release,
): string | undefined {
  const { name } = subscription.spec;
  const own = name === goal.package;
  const csv = installedCsv(ns, subscription);
  const held = csv ? `${name} is held at ${releaseText(csvRelease(csv))}` : `${name} awaits someone else's approval`;
  if (own ? goal.approval === "Automatic" : !isManual(subscription)) {
    return annotationOf(subscription).leftWaiting === hop.csv ? held : undefined;
  }
  const managed = isOperatorsOwn(goal.owner, subscription) && subscription.metadata.annotations?.[OPERATOR_ANNOTATION];
  if (!own && (!managed || goal.held?.includes(name))) return held;

  const pin = pinOf(goal, subscription);
  if (!csv) {
    // An operator without a pin comes back at the version that it lost.
    const lost = subscription.status?.installedCSV;
    return firstInstallObjection(name, hop, pin ?? (lost ? { csv: lost } : undefined));
  }
  const installed = csvRelease(csv);
  if (!pin || isSameRelease(installed, pin) || isBelow(pin, installed)) return held;
  return upgradeObjection(name, installed, hop, pin);
}
