import type { InstallPlan, NamespaceState, Subscription } from "../kinds.ts";
import { type Bundle, bundlesIn, csvNamesIn, csvsOfPackage } from "./bundles.ts";
import { act, type Decision, fail, type Goal, type History, PATIENCE_MS, wait } from "./decisions.ts";
import { objectionTo, SHARED_PLAN_CURE } from "./pins.ts";
import { csvNamed, installedCsv, isRunning, isWaiting, pendingCsv, plansWith } from "./status.ts";
import { trimPlan } from "./trim.ts";
import { releaseText } from "./versions.ts";

interface Move {
  bundle: Bundle;
  subscription: Subscription;
  objection: string | undefined;
}

/** `refused` is final unless the plan is out of date; `outdated` is a plan that no longer fits the namespace. */
type Review =
  | { verdict: "approve"; without: string[] }
  | { verdict: "early" | "outdated" | "refused" | "blocked"; message: string };

/** A Subscription that OLM has yet to take into account. A plan approved before it has would leave it behind. */
function unresolved(ns: NamespaceState, plan: InstallPlan): Subscription | undefined {
  const planned = new Set(csvNamesIn(plan));
  return ns.subscriptions.find(({ status }) => {
    const { currentCSV, installedCSV } = status ?? {};
    if (csvNamed(ns, currentCSV)) return installedCSV !== currentCSV;
    return !installedCSV && !(currentCSV && planned.has(currentCSV));
  });
}

/** OLM replaces only a healthy CSV, and resolves nothing while two of a package exist. */
function isFitToReplace(ns: NamespaceState, subscription: Subscription): boolean {
  const csvs = csvsOfPackage(ns, subscription.spec.name, subscription);
  const installed = installedCsv(ns, subscription);
  return csvs.every((csv) => csv === installed && csv.status?.phase === "Succeeded");
}

function reviewMoves(goal: Goal, ns: NamespaceState, plan: InstallPlan, moves: Move[], dependencies: Bundle[]): Review {
  const own = moves.find(({ subscription }) => subscription.spec.name === goal.package);
  if (own?.objection) return { verdict: "refused", message: own.objection };
  const held = moves.filter(({ objection }) => objection);
  const wanted = moves.filter(({ objection }) => !objection);
  const touches = held.map(({ bundle, objection }) => `would also install ${releaseText(bundle)}, but ${objection}`);
  const conflict = `The plan for ${goal.package} ${touches.join("; and it ").replace(/\.$/, "")}.`;
  if (held.length > 0 && !goal.trim) return { verdict: "blocked", message: `${conflict} ${SHARED_PLAN_CURE}` };

  const unfit = wanted.find(({ subscription }) => !isFitToReplace(ns, subscription));
  if (unfit) return { verdict: "early", message: `${unfit.subscription.spec.name} must be healthy before it moves on` };
  if (held.length === 0) return { verdict: "approve", without: [] };
  const bundles = (some: Move[]) => some.map(({ bundle }) => bundle);
  const trimmed = trimPlan(ns, plan, { wanted: bundles(wanted), held: bundles(held), dependencies });
  if ("without" in trimmed) return { verdict: "approve", without: trimmed.without };
  const message = `${conflict} It cannot be trimmed safely: ${trimmed.unsafe}. Upgrade the neighbour first, or use another namespace.`;
  return { verdict: "blocked", message };
}

/** Looks at everything that a waiting plan would do. A plan belongs to the namespace, not to one Subscription. */
export function reviewPlan(goal: Goal, ns: NamespaceState, plan: InstallPlan): Review {
  const running = ns.plans.find(isRunning);
  if (running) return { verdict: "early", message: `InstallPlan ${running.metadata.name} must finish first` };
  const late = unresolved(ns, plan);
  if (late) return { verdict: "early", message: `OLM has not yet resolved Subscription ${late.metadata.name}` };

  const subscribing = plan.status?.plan?.filter(({ resource }) => resource.kind === "Subscription");
  const dependencyNames = new Set(subscribing?.map(({ resolving }) => resolving));
  const moves: Move[] = [];
  const dependencies: Bundle[] = [];
  for (const bundle of bundlesIn(plan)) {
    const subscribers = ns.subscriptions.filter(
      ({ spec, status }) => spec.name === bundle.package || status?.currentCSV === bundle.csv,
    );
    const brought = dependencyNames.has(bundle.csv);
    const fits = brought ? subscribers.length === 0 : subscribers.some((each) => pendingCsv(ns, each) === bundle.csv);
    if (!fits) return { verdict: "outdated", message: `it lists ${bundle.csv}, which OLM no longer asks for` };
    if (brought) dependencies.push(bundle);
    for (const subscription of subscribers) {
      moves.push({ bundle, subscription, objection: objectionTo(goal, ns, subscription, bundle) });
    }
  }
  return reviewMoves(goal, ns, plan, moves, dependencies);
}

/** Deleting a waiting plan is the only way to make OLM plan again. */
export function discard(why: string, plans: InstallPlan[]): Decision {
  const names = plans.map(({ metadata }) => metadata.name).join(", ");
  return act(`deleting InstallPlan ${names}: ${why}`, ...plans.map((plan) => ({ do: "discard" as const, plan })));
}

export function waitingPlansFor(ns: NamespaceState, subscription: Subscription): InstallPlan[] {
  return plansWith(ns, pendingCsv(ns, subscription)).filter(isWaiting);
}

/** What to do about the plans that wait for this Subscription. Undefined when none does. */
export function judgeApproval(
  goal: Goal,
  ns: NamespaceState,
  subscription: Subscription,
  history: History,
): Decision | undefined {
  const plans = waitingPlansFor(ns, subscription);
  const [plan] = plans;
  if (!plan) return undefined;
  const title = `InstallPlan ${plan.metadata.name}`;
  const review = reviewPlan(goal, ns, plan);
  if (review.verdict === "approve") {
    const { without } = review;
    const names = csvNamesIn(plan).filter((csv) => !without.includes(csv));
    const trimmed = without.length > 0 ? `, without ${without.join(", ")}` : "";
    return act(`approving ${title} for ${names.join(", ")}${trimmed}`, { do: "approve", plan, without });
  }
  if (review.verdict === "early") return wait(`${title} waits: ${review.message}`);
  if (history.quietMs < PATIENCE_MS) return wait(`${title} cannot be approved as it is: ${review.message}`);
  if (review.verdict === "outdated") return discard(review.message, plans);
  if (history.inherited.has(plan.metadata.uid)) return discard("it may be out of date", plans);
  return fail(review.message);
}
