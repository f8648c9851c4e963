import type { Workload } from "../../kube/kinds.ts";
import type { Csv, Plan, Scene, Subscription } from "../kinds.ts";
import { discard, judgeApproval, reviewPlan, waitingPlansFor } from "./approval.ts";
import { bundlesIn, csvsOfPackage } from "./bundles.ts";
import { judgeDeployments } from "./deployments.ts";
import { groupCountFault } from "./groups.ts";
import { judgeCsv, judgeDependencies, judgeTargets, phaseText } from "./health.ts";
import { downgradeText, pinOf } from "./holds.ts";
import { type Change, COMPLETED, changeBefore, marksOf } from "./marks.ts";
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
} from "./standing.ts";
import {
  type Action,
  act,
  fail,
  type Goal,
  type History,
  PATIENCE_MS,
  READY,
  SILENCE_MS,
  type Step,
  wait,
} from "./steps.ts";
import { compareReleases, isBelow, isSameRelease, type Release, releaseOf, releaseText } from "./versions.ts";

interface Sight {
  scene: Scene;
  deployments: Workload[];
  /** Only needed while a Subscription reports a failed resolution. */
  catalogs: CatalogState[];
  history: History;
}

interface Case extends Sight {
  goal: Goal;
  subscription: Subscription;
  change: Change | undefined;
}

const APPLIED = ["Created", "Present"];

function planProgress(plan: Plan): Step {
  // OLM retries some errors for ever, and shows them nowhere else.
  const detail = plan.status?.message ? `: ${plan.status.message}` : "";
  return wait(`InstallPlan ${plan.metadata.name} is installing${detail}`);
}

/** A failed plan is final, so what an earlier run left of one is cleared away for another try. */
function judgeFailedPlan({ scene, history }: Case, csv: string | undefined): Step | undefined {
  const [plan] = plansWith(scene, csv);
  if (plan?.status?.phase !== "Failed") return undefined;
  const made = csvNamed(scene, csv);
  const undone = plan.status.plan?.some((step) => step.resolving === csv && !APPLIED.includes(step.status ?? ""));
  if (made && !undone) return undefined;
  const said = plan.status.conditions?.find(({ type }) => type === "Installed")?.message ?? plan.status.message;
  const title = `InstallPlan ${plan.metadata.name} for ${csv}`;
  if (made && (made.status?.phase ?? "Pending") !== "Pending") {
    const cure = `Remove the cause, then run pulumi up after: kubectl -n ${scene.namespace} delete csv ${csv}`;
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
function advance(it: Case): Step | undefined {
  const { goal, scene, subscription, catalogs, history } = it;
  const pending = pendingCsv(scene, subscription);
  const running = plansWith(scene, pending).find(isRunning);
  if (running) return planProgress(running);
  const decided = judgeFailedPlan(it, pending) ?? judgeApproval(goal, scene, subscription, history);
  if (decided && decided.state !== "waiting") return decided;
  const repair = unstick(goal, scene, subscription);
  if (repair) return history.quietMs < PATIENCE_MS ? wait("waiting for OLM to catch up") : repair;
  const { currentCSV, installedCSV } = subscription.status ?? {};
  const underway = currentCSV && currentCSV !== installedCSV ? wait(`OLM is getting to ${currentCSV}`) : undefined;
  return judgeResolution(scene, subscription, catalogs, history) ?? decided ?? underway;
}

function walkTo(pin: Release, csv: Csv, it: Case): Step {
  const { goal, scene, subscription, history } = it;
  const installed = releaseOf(csv);
  if (isBelow(pin, installed)) return fail(downgradeText(goal.package, installed, pin));
  const sickness = judgeHealth(csv, it);
  if (sickness?.state === "waiting" && csv.status?.phase === "Failed") {
    const cure = `kubectl -n ${scene.namespace} delete csv ${installed.csv}`;
    return wait(`${sickness.message}. OLM upgrades only a healthy operator; to install the pin directly: ${cure}`);
  }
  const step = sickness ?? advance(it);
  if (step) return step;
  const route = `from ${releaseText(installed)} towards ${releaseText(pin)}`;
  if (history.idleMs < SILENCE_MS) return wait(`waiting for OLM to offer an upgrade ${route}`);
  const channel = subscription.spec.channel ?? "the default channel";
  return fail(
    `There is no upgrade ${route} in channel ${channel}. Go through a channel that holds both, or pin what is installed.`,
  );
}

/** One Manual Subscription makes every plan in its namespace wait, so an Automatic operator may need approvals too. */
function follow(csv: Csv, it: Case): Step | undefined {
  const { goal, scene, subscription, change, history } = it;
  const { currentCSV } = subscription.status ?? {};
  if (currentCSV && currentCSV === marksOf(subscription).leftWaiting && pendingCsv(scene, subscription))
    return undefined;
  const plans = waitingPlansFor(scene, subscription);
  const [plan] = plans;
  if (plan && !scene.subscriptions.some(isManual)) return discard("no Subscription here is Manual any more", plans);
  // A neighbour's hold on a healthy operator is no failure, unless this run was asked to move it.
  if (plan && !change?.replan && reviewPlan(goal, scene, plan).verdict === "blocked") return undefined;
  if (currentCSV && currentCSV !== csv.metadata.name) return (plan && judgeHealth(csv, it)) ?? advance(it);

  // Between two hops a Subscription reads AtLatestKnown, just as it does at the end.
  if (!change?.head || (compareReleases(releaseOf(csv), change.head) ?? -1) >= 0) return undefined;
  const patience =
    history.idleMs < SILENCE_MS ? wait(`waiting for OLM to move on from ${csv.metadata.name}`) : undefined;
  return judgeHealth(csv, it) ?? advance(it) ?? patience;
}

function judgeHealth(csv: Csv, it: Case): Step | undefined {
  const { scene, subscription, deployments, change, history } = it;
  const running = plansWith(scene, csv.metadata.name).find(isRunning);
  const rollout = judgeDeployments({ csv, deployments, config: subscription.spec.config, change, history });
  if (rollout?.state === "acting") return rollout;
  const replaced = csvsOfPackage(scene, subscription.spec.name, subscription).find(
    (other) => other !== csv && isBeingReplaced(other),
  );
  return (
    judgeFailedPlan(it, csv.metadata.name) ??
    judgeCsv(csv) ??
    (running && planProgress(running)) ??
    (replaced && wait(phaseText(replaced))) ??
    judgeTargets(scene, csv) ??
    rollout ??
    judgeDependencies(scene, csv)
  );
}

/** A new channel or catalog is only known to be good once OLM has had the time to object. */
function judgeChange(it: Case): Step | undefined {
  const { goal, scene, subscription, catalogs, change, history } = it;
  if (!change) return undefined;
  if (change.replan === "source") {
    const complaint = isBlamed(subscription) ? judgeResolution(scene, subscription, catalogs, history) : undefined;
    if (complaint) return complaint;
    if (history.quietMs < 2 * PATIENCE_MS) return wait("waiting for OLM to take up the new channel or catalog");
  }
  const annotations = { [COMPLETED]: String(change.id) };
  return (
    unstick(goal, scene, subscription) ??
    act("the edit has taken effect", { do: "annotate", subscription, annotations })
  );
}

/** Takes an operator from wherever it is to where the stack wants it, and calls it ready only when it is healthy there. */
export function judgeInstall(goal: Goal, sight: Sight): Step {
  const { scene } = sight;
  const [subscription] = subscriptionsTo(scene, goal.package, goal.owner);
  if (!subscription) {
    return fail(
      `The Subscription to ${goal.package} in ${goal.namespace} is gone. Run pulumi up --refresh to restore it.`,
      5000,
    );
  }
  const first = groupCountFault(scene) ?? dropDuplicate(goal, scene) ?? replan(goal, scene);
  if (first) return first;

  const it: Case = { ...sight, goal, subscription, change: changeBefore(COMPLETED, subscription) };
  const csv = installedCsv(scene, subscription);
  if (!csv) return advance(it) ?? wait(`waiting for OLM to resolve Subscription ${subscription.metadata.name}`);
  const pin = pinOf(goal, subscription);
  if (pin && !isSameRelease(releaseOf(csv), pin)) return walkTo(pin, csv, it);
  const following = goal.approval === "Automatic" ? follow(csv, it) : undefined;
  return following ?? judgeHealth(csv, it) ?? replanTrimmed(scene) ?? judgeChange(it) ?? READY;
}

/** Whether a Manual operator has had its last approval. How it fares from there is for `judgeInstall` to say. */
export function isApproved(goal: Goal, scene: Scene): boolean {
  const [subscription] = subscriptionsTo(scene, goal.package, goal.owner);
  if (!subscription) return false;
  const csv = installedCsv(scene, subscription);
  const coming = scene.plans.filter(isRunning).flatMap(bundlesIn);
  const releases = [...(csv ? [releaseOf(csv)] : []), ...coming.filter((bundle) => bundle.package === goal.package)];
  return releases.some((release) => !goal.pin || isSameRelease(release, goal.pin));
}
