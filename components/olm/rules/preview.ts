import { type Finding, notice, refusal, warning } from "../../base/findings.ts";
import type { NamespaceState, OperatorGroup, Subscription } from "../kinds.ts";
import { approvalOf } from "../schema.ts";
import { annotationOf } from "./annotations.ts";
import { GUARD } from "./decisions.ts";
import { modeFault, overlap, targetsOf } from "./groups.ts";
import { isSucceeded, phaseText } from "./health.ts";
import type { Entry, Intent } from "./intent.ts";
import { releasesOf } from "./package-manifests.ts";
import { SHARED_PLAN_CURE } from "./pins.ts";
import { abandonedIn, installedCsv, isBlamed, isManual, pendingCsv, trueCondition } from "./status.ts";
import { csvRelease, isBelow, type Release, releaseText } from "./versions.ts";

/** An upgrade of another operator that OLM would put into the same plan. */
interface SharedUpgrade {
  package: string;
  from: Release | undefined;
  to: Release;
  held: boolean;
}

function pendingUpgrade(ns: NamespaceState, subscription: Subscription): SharedUpgrade[] {
  const pending = pendingCsv(ns, subscription);
  const csv = installedCsv(ns, subscription);
  const held = isManual(subscription) || annotationOf(subscription).leftWaiting === pending;
  return pending ? [{ package: subscription.spec.name, from: csv && csvRelease(csv), to: { csv: pending }, held }] : [];
}

/** What OLM offers a Manual operator of the stack once it has got where this run takes it. */
function offerBeyond({ entry, target, csv, channel }: Intent): SharedUpgrade[] {
  const from = target ?? (csv && csvRelease(csv));
  const next = releasesOf(channel).findLast((each) => isBelow(from, each));
  return next && approvalOf(entry.spec) === "Manual" ? [{ package: entry.package, from, to: next, held: true }] : [];
}

function sharedUpgrades(intent: Intent, ns: NamespaceState, peers: Intent[]): SharedUpgrade[] {
  const { owner, depth, package: name } = intent.entry;
  // Until its own turn comes, an operator of the stack is a neighbour like any other.
  const moved = peers.filter((peer) => peer !== intent && peer.entry.depth <= depth && (peer.target || peer.edit));
  const wanted = peers.map(({ entry }) => entry.package);
  const gone = abandonedIn(ns, owner, wanted);
  const moving = new Set([name, ...moved.map(({ entry }) => entry.package)]);
  const resting = ns.subscriptions.filter((each) => !moving.has(each.spec.name) && !gone.includes(each));
  return [
    ...resting.flatMap((each) => pendingUpgrade(ns, each)),
    ...moved.filter((peer) => !peer.target || peer.entry.depth < depth).flatMap(offerBeyond),
  ];
}

/** At most this many plans: OLM may skip releases. */
function hopsOf({ csv, target, channel, spec, entry }: Intent): number {
  const starts = approvalOf(entry.spec) === "Automatic" && spec.startingCSV;
  const from = csv ? csvRelease(csv) : releasesOf(channel).find((each) => starts && each.csv === starts);
  const between = releasesOf(channel).filter((each) => isBelow(from, each) && !isBelow(target, each));
  return between.length + (csv ? 0 : 1);
}

function outpaced(intent: Intent, peers: Intent[]): Finding[] {
  const hops = hopsOf(intent);
  const sooner = peers.filter(
    (peer) =>
      peer.target && peer.entry.depth === intent.entry.depth && hopsOf(peer) < hops && offerBeyond(peer).length > 0,
  );
  return sooner.map(({ entry }) =>
    warning(
      `It may need more InstallPlans than ${entry.package}. A later one would also upgrade that operator past its pin, and the run would stop there. Set sharedPlans: trim.`,
    ),
  );
}

function upgradesText(upgrades: SharedUpgrade[]): string {
  return upgrades
    .map(
      ({ package: name, from, to }) =>
        `${name} from ${from ? releaseText(from) : "not installed"} to ${releaseText(to)}`,
    )
    .join(" and ");
}

/** Says where this run takes an operator and whom its plan touches, and refuses a plan that would move a held one. */
export function previewInstallPlan(intent: Intent, ns: NamespaceState, peers: Intent[]): Finding[] {
  const { entry, csv, target, edit } = intent;
  if (!target) return [];
  const trim = entry.spec.sharedPlans === "trim";
  const upgrades = sharedUpgrades(intent, ns, peers);
  const held = upgradesText(upgrades.filter((each) => each.held));
  if (held && !trim) {
    const message = `The plan for ${entry.package} would also move its held neighbour ${held}. ${SHARED_PLAN_CURE}`;
    const asked = !csv || edit || approvalOf(entry.spec) === "Manual";
    return [asked ? refusal(message) : warning(`Its upgrade to ${releaseText(target)} waits. ${message}`)];
  }
  const moved = upgradesText(upgrades.filter((each) => !each.held));
  const from = csv ? releaseText(csvRelease(csv)) : "not installed";
  const parts = [
    `${entry.package} in ${ns.namespace}: ${from} -> ${releaseText(target)}.`,
    moved && `The same plan moves its neighbour ${moved}.`,
    held && `Trimmed from the plan: the move of its held neighbour ${held}.`,
  ];
  const brief = (release: Release): string => release.version ?? releaseText(release);
  const operator = {
    package: entry.package,
    namespace: ns.namespace,
    from: csv ? brief(csvRelease(csv)) : null,
    to: brief(target),
  };
  return [notice("operator", parts.filter(Boolean).join(" "), { operator }), ...(trim ? [] : outpaced(intent, peers))];
}

/** What is wrong with an operator as it stands. `up` waits for it, and repairs what it can. */
export function checkHealth({ entry, live, csv, target }: Intent, ns: NamespaceState): Finding[] {
  const findings: Finding[] = [];
  const lost = live?.status?.installedCSV;
  if (lost && !csv) findings.push(notice("repair", `${lost} has been deleted, and is installed again.`));
  if (csv && !live) findings.push(notice("adopt", `${csv.metadata.name} has no Subscription, and is adopted.`));
  if (csv && !isSucceeded(csv)) findings.push(warning(`${phaseText(csv)}.`));
  const mode = !target && modeFault(csv?.spec, ns.namespace, entry.spec.targetNamespaces ?? []);
  if (mode) findings.push(refusal(`${csv?.metadata.name} ${mode}`));
  return findings;
}

/** Subscriptions that are not the stack's, and stop all resolution in the namespace. */
export function checkBlockers({ entry, target, live, edit }: Intent, ns: NamespaceState, wanted: string[]): Finding[] {
  const gone = abandonedIn(ns, entry.owner, wanted);
  const blockers = ns.subscriptions.filter(
    (each) =>
      isBlamed(each) && !gone.includes(each) && (each === live ? !edit : !wanted.includes(each.spec.name) && target),
  );
  return blockers.map((each) =>
    warning(
      `Subscription ${each.metadata.name} blocks namespace ${ns.namespace}: ${trueCondition(each, "ResolutionFailed")?.message}`,
    ),
  );
}

function apisOf({ channel }: Intent): string[] {
  const owned = channel?.currentCSVDesc?.customresourcedefinitions?.owned ?? [];
  return owned.map(({ name, kind, version }) => `${kind}.${version}.${name.slice(name.indexOf(".") + 1)}`);
}

/** Two groups may not provide one API to the same namespace. OLM says so only after it has installed the CRDs. */
export function checkOverlap(intent: Intent, groups: OperatorGroup[], stack: Entry[]): Finding[] {
  const { namespace, targetNamespaces: targets = [] } = intent.entry.spec;
  const apis = apisOf(intent);
  if (intent.csv || apis.length === 0) return [];
  const reach = (home: string, served: string[]) => (served.length > 0 ? [home, ...served] : []);
  const meets = (home: string, served: string[] | undefined) =>
    home !== namespace && served !== undefined && overlap(reach(home, served), reach(namespace, targets));
  const group = groups.find((each) => {
    const provided = each.metadata.annotations?.["olm.providedAPIs"]?.split(",") ?? [];
    if (!apis.some((api) => provided.includes(api))) return false;
    const home = each.metadata.namespace ?? "";
    const stated = stack.find(({ spec }) => spec.namespace === home)?.spec;
    return meets(home, stated ? (stated.targetNamespaces ?? []) : targetsOf(each));
  });
  const twin = stack.find(
    (other) => other.package === intent.entry.package && meets(other.spec.namespace, other.spec.targetNamespaces ?? []),
  );
  const home = group?.metadata.namespace ?? twin?.spec.namespace;
  if (home === undefined) return [];
  const message = `An operator in ${home} provides the same APIs (${apis.slice(0, 3).join(", ")}), and the two OperatorGroups overlap. Remove one, or make their targetNamespaces disjoint.`;
  return [refusal(message, GUARD.catalogCheck)];
}
