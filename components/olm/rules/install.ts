import type { Workload } from "../../kube/kinds.ts";
import type { Csv, InstallPlan, NamespaceState, PackageManifest, Subscription, UnpackJob } from "../kinds.ts";
import { annotationOf, type Change, COMPLETED, changeBefore } from "./annotations.ts";
import { discard, judgeApproval, reviewPlan, waitingPlansFor } from "./approval.ts";
import { bundlesIn, csvsOfPackage } from "./bundles.ts";
import {
  type Action,
  act,
  type Decision,
  fail,
  type Goal,
  GUARD,
  type History,
  LISTING_MS,
  PATIENCE_MS,
  READY,
  SILENCE_MS,
  wait,
} from "./decisions.ts";
import { judgeDeployments } from "./deployments.ts";
import { groupCountFault } from "./groups.ts";
import { judgeCsv, judgeDependencies, judgeTargets, phaseText } from "./health.ts";
import { channelOf, headOf, manifestOf } from "./package-manifests.ts";
import { downgradeText, pinOf } from "./pins.ts";
import { dropDuplicate, replan, replanTrimmed, unstick } from "./repairs.ts";
import { type CatalogState, judgeResolution } from "./resolution.ts";
import {
  csvNamed,
  installedCsv,
  isBeingReplaced,
  isBlamed,
  isManual,
  isRunning,
  pendingCsv,
  plansWith,
  subscriptionsTo,
} from "./status.ts";
import { compareReleases, csvRelease, isBelow, isSameRelease, type Release, releaseText } from "./versions.ts";

export interface Observed {
  ns: NamespaceState;
  deployments: Workload[];
  /** Only needed while a Subscription reports a failed resolution. */
  catalogs: CatalogState[];
  /** Only needed while a bundle may be unpacking, or has failed to. */
  jobs: UnpackJob[];
  /** Only needed for a failed unpack, and while an Automatic operator follows an edit. */
  manifests: PackageManifest[];
  history: History;
}

interface InstallState extends Observed {
  goal: Goal;
  subscription: Subscription;
  change: Change | undefined;
}

const APPLIED = ["Created", "Present"];

function planProgress(plan: InstallPlan): Decision {
  // OLM retries some errors for ever, and shows them nowhere else.
  const detail = plan.status?.message ? `: ${plan.status.message}` : "";
  return wait(`InstallPlan ${plan.metadata.name} is installing${detail}`);
}

/** A failed plan is final, so what an earlier run left of one is cleared away for another try. */
function judgeFailedPlan({ ns, history }: InstallState, csv: string | undefined): Decision | undefined {
  const [plan] = plansWith(ns, csv);
  if (plan?.status?.phase !== "Failed") return undefined;
  const made = csvNamed(ns, csv);
  const undone = plan.status.plan?.some((step) => step.resolving === csv && !APPLIED.includes(step.status ?? ""));
  if (made && !undone) return undefined;
  const said = plan.status.conditions?.find(({ type }) => type === "Installed")?.message ?? plan.status.message;
  const title = `InstallPlan ${plan.metadata.name} for ${csv}`;
  if (made && (made.status?.phase ?? "Pending") !== "Pending") {
    const cure = `Remove the cause, then run pulumi up after: kubectl -n ${ns.namespace} delete csv ${csv}`;
    return fail(`${title} failed half way: ${said}\n${cure}`);
  }
  if (!history.inherited.has(plan.metadata.uid)) {
    return fail(`${title} failed: ${said}\nRemove the cause and run pulumi up again, or choose another version.`);
  }
  // A CSV that is still Pending has never run.
  const leftover: Action[] = made ? [{ do: "uninstall", csv: made }] : [];
  return act(`trying again, since ${title} failed earlier: ${said}`, ...leftover, { do: "discard", plan });
}

/** The next thing to do for a Subscription that has further to go. Undefined when OLM offers nothing and has no complaint. */
function advance(it: InstallState): Decision | undefined {
  const { goal, ns, subscription, history } = it;
  const pending = pendingCsv(ns, subscription);
  const running = plansWith(ns, pending).find(isRunning);
  if (running) return planProgress(running);
  const decided = judgeFailedPlan(it, pending) ?? judgeApproval(goal, ns, subscription, history);
  if (decided && decided.state !== "waiting") return decided;
  const repair = unstick(goal, ns, subscription);
  if (repair) return history.quietMs < PATIENCE_MS ? wait("waiting for OLM to catch up") : repair;
  const { currentCSV, installedCSV } = subscription.status ?? {};
  const underway = currentCSV && currentCSV !== installedCSV ? wait(`OLM is getting to ${currentCSV}`) : undefined;
  return judgeResolution(subscription, it) ?? decided ?? underway;
}

function walkTo(pin: Release, csv: Csv, it: InstallState): Decision {
  const { goal, ns, subscription } = it;
  const installed = csvRelease(csv);
  if (isBelow(pin, installed)) return fail(downgradeText(goal.package, installed, pin));
  const unhealthy = judgeHealth(csv, it);
  if (unhealthy?.state === "waiting" && csv.status?.phase === "Failed") {
    const cure = `kubectl -n ${ns.namespace} delete csv ${installed.csv}`;
    return wait(`${unhealthy.message}. OLM upgrades only a healthy operator; to install the pin directly: ${cure}`);
  }
  return unhealthy ?? advance(it) ?? awaitUpgrade(subscription, installed, pin);
}

/** Silence decides nothing: OLM looks the same while it lists a catalog as when the channel has no way on. */
function awaitUpgrade({ spec }: Subscription, installed: Release, target: Release): Decision {
  const route = `from ${releaseText(installed)} towards ${releaseText(target)} in ${spec.channel ? `channel ${spec.channel}` : "the default channel"}`;
  return wait(
    `OLM has offered no upgrade ${route} so far. It may still be listing a catalog. If this lasts, go through a channel that holds both, or pin what is installed.`,
  );
}

/** After an edit, an Automatic operator is done at the channel's head. Between two hops it reads AtLatestKnown too. */
function climb(csv: Csv, announced: Release, it: InstallState): Decision | undefined {
  const { goal, subscription, manifests, history } = it;
  const installed = csvRelease(csv);
  const isAt = (head?: Release) => isSameRelease(installed, head) || (compareReleases(installed, head) ?? -1) >= 0;
  if (isAt(announced)) return undefined;
  const offered = headOf(channelOf(manifestOf({ manifests }, goal.package), subscription.spec.channel));
  const step = judgeHealth(csv, it) ?? advance(it);
  if (step) return step;
  // The package server needs a moment to take up a catalog that this run has changed.
  if (isAt(offered)) return history.quietMs < SILENCE_MS ? wait("waiting for the catalog's new contents") : undefined;
  if (goal.allow?.includes(GUARD.catalogCheck) && history.quietMs >= LISTING_MS) return undefined;
  const head = offered ?? (announced.csv ? announced : undefined);
  if (head) return awaitUpgrade(subscription, installed, head);
  return wait(
    `the package server does not tell whether ${csv.metadata.name} is the channel's head. Repair it, pin a version, or allow ${GUARD.catalogCheck} to accept the running version once OLM offers no upgrade.`,
  );
}

/** One Manual Subscription makes every plan in its namespace wait, so an Automatic operator may need approvals too. */
function follow(csv: Csv, it: InstallState): Decision | undefined {
  const { goal, ns, subscription, change } = it;
  const { currentCSV } = subscription.status ?? {};
  if (currentCSV && currentCSV === annotationOf(subscription).leftWaiting && pendingCsv(ns, subscription))
    return undefined;
  const plans = waitingPlansFor(ns, subscription);
  const [plan] = plans;
  if (plan && !ns.subscriptions.some(isManual)) return discard("no Subscription here is Manual any more", plans);
  // A neighbour's hold on a healthy operator is no failure, unless this run was asked to move it.
  if (plan && !change?.replan && reviewPlan(goal, ns, plan).verdict === "blocked") return undefined;
  if (currentCSV && currentCSV !== csv.metadata.name) return (plan && judgeHealth(csv, it)) ?? advance(it);
  return change?.head && climb(csv, change.head, it);
}

function judgeHealth(csv: Csv, it: InstallState): Decision | undefined {
  const { ns, subscription, deployments, change, history } = it;
  const running = plansWith(ns, csv.metadata.name).find(isRunning);
  const rollout = judgeDeployments({ csv, deployments, config: subscription.spec.config, change, history });
  if (rollout?.state === "acting") return rollout;
  const replaced = csvsOfPackage(ns, subscription.spec.name, subscription).find(
    (other) => other !== csv && isBeingReplaced(other),
  );
  return (
    judgeFailedPlan(it, csv.metadata.name) ??
    judgeCsv(csv) ??
    (running && planProgress(running)) ??
    (replaced && wait(phaseText(replaced))) ??
    judgeTargets(ns, csv) ??
    rollout ??
    judgeDependencies(ns, csv)
  );
}

/** A new channel or catalog is only known to be good once OLM has had the time to object. */
function judgeChange(it: InstallState): Decision | undefined {
  const { goal, ns, subscription, change, history } = it;
  if (!change) return undefined;
  if (change.replan === "source") {
    const complaint = isBlamed(subscription) ? judgeResolution(subscription, it) : undefined;
    if (complaint) return complaint;
    if (history.quietMs < 2 * PATIENCE_MS) return wait("waiting for OLM to take up the new channel or catalog");
  }
  const annotations = { [COMPLETED]: String(change.id) };
  return (
    unstick(goal, ns, subscription) ?? act("the edit has taken effect", { do: "annotate", subscription, annotations })
  );
}

/** Takes an operator from wherever it is to where the stack wants it, and calls it ready only when it is healthy there. */
export function judgeInstall(goal: Goal, observed: Observed): Decision {
  const { ns } = observed;
  const [subscription] = subscriptionsTo(ns, goal.package, goal.owner);
  if (!subscription) {
    return fail(
      `The Subscription to ${goal.package} in ${goal.namespace} is gone. Run pulumi up --refresh to restore it.`,
      5000,
    );
  }
  const first = groupCountFault(ns) ?? dropDuplicate(goal, ns) ?? replan(goal, ns);
  if (first) return first;

  const it: InstallState = { ...observed, goal, subscription, change: changeBefore(COMPLETED, subscription) };
  const csv = installedCsv(ns, subscription);
  if (!csv) return advance(it) ?? wait(`waiting for OLM to resolve Subscription ${subscription.metadata.name}`);
  const pin = pinOf(goal, subscription);
  if (pin && !isSameRelease(csvRelease(csv), pin)) return walkTo(pin, csv, it);
  const following = goal.approval === "Automatic" ? follow(csv, it) : undefined;
  return following ?? judgeHealth(csv, it) ?? replanTrimmed(ns) ?? judgeChange(it) ?? READY;
}

/** Whether a Manual operator has had its last approval. How it fares from there is for `judgeInstall` to say. */
export function isApproved(goal: Goal, ns: NamespaceState): boolean {
  const [subscription] = subscriptionsTo(ns, goal.package, goal.owner);
  if (!subscription) return false;
  const csv = installedCsv(ns, subscription);
  const coming = ns.plans.filter(isRunning).flatMap(bundlesIn);
  const releases = [...(csv ? [csvRelease(csv)] : []), ...coming.filter((bundle) => bundle.package === goal.package)];
  return releases.some((release) => !goal.pin || isSameRelease(release, goal.pin));
}
