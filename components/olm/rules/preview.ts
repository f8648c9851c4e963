import { type Finding, notice, refusal, warning } from "../../base/findings.ts";
import { GUARD } from "../guards.ts";
import type { Group, Scene, Subscription } from "../kinds.ts";
import { approvalOf } from "../schema.ts";
import { modeFault, overlap, targetsOf } from "./groups.ts";
import { isSucceeded, phaseText } from "./health.ts";
import { WAYS_OUT } from "./holds.ts";
import type { Intent, Wish } from "./intent.ts";
import { marksOf } from "./marks.ts";
import { releasesOf } from "./offers.ts";
import { abandonedIn, installedCsv, isBlamed, isManual, pendingCsv, trueCondition } from "./standing.ts";
import { isBelow, type Release, releaseOf, releaseText } from "./versions.ts";

/** An upgrade of another operator that OLM would put into the same plan. */
interface Passenger {
  package: string;
  from: Release | undefined;
  to: Release;
  held: boolean;
}

function livePassenger(scene: Scene, subscription: Subscription): Passenger[] {
  const pending = pendingCsv(scene, subscription);
  const csv = installedCsv(scene, subscription);
  const held = isManual(subscription) || marksOf(subscription).leftWaiting === pending;
  return pending ? [{ package: subscription.spec.name, from: csv && releaseOf(csv), to: { csv: pending }, held }] : [];
}

/** What OLM offers a Manual operator of the stack once it has got where this run takes it. */
function offerBeyond({ wish, target, csv, channel }: Intent): Passenger[] {
  const from = target ?? (csv && releaseOf(csv));
  const next = releasesOf(channel).findLast((each) => isBelow(from, each));
  return next && approvalOf(wish.spec) === "Manual" ? [{ package: wish.package, from, to: next, held: true }] : [];
}

function passengersOf(intent: Intent, scene: Scene, peers: Intent[]): Passenger[] {
  const { owner, depth, package: name } = intent.wish;
  // Until its own turn comes, an operator of the stack is a neighbour like any other.
  const moved = peers.filter((peer) => peer !== intent && peer.wish.depth <= depth && (peer.target || peer.edit));
  const wanted = peers.map(({ wish }) => wish.package);
  const gone = abandonedIn(scene, owner, wanted);
  const moving = new Set([name, ...moved.map(({ wish }) => wish.package)]);
  const resting = scene.subscriptions.filter((each) => !moving.has(each.spec.name) && !gone.includes(each));
  return [
    ...resting.flatMap((each) => livePassenger(scene, each)),
    ...moved.filter((peer) => !peer.target || peer.wish.depth < depth).flatMap(offerBeyond),
  ];
}

/** At most this many plans: OLM may skip releases. */
function hopsOf({ csv, target, channel, spec, wish }: Intent): number {
  const starts = approvalOf(wish.spec) === "Automatic" && spec.startingCSV;
  const from = csv ? releaseOf(csv) : releasesOf(channel).find((each) => starts && each.csv === starts);
  const between = releasesOf(channel).filter((each) => isBelow(from, each) && !isBelow(target, each));
  return between.length + (csv ? 0 : 1);
}

function outpaced(intent: Intent, peers: Intent[]): Finding[] {
  const hops = hopsOf(intent);
  const sooner = peers.filter(
    (peer) =>
      peer.target && peer.wish.depth === intent.wish.depth && hopsOf(peer) < hops && offerBeyond(peer).length > 0,
  );
  return sooner.map(({ wish }) =>
    warning(
      `It may need more plans than ${wish.package}, whose hold would then stop it on the way. Set sharedPlans: trim.`,
    ),
  );
}

function passengersText(passengers: Passenger[]): string {
  return passengers
    .map(
      ({ package: name, from, to }) =>
        `${name} from ${from ? releaseText(from) : "not installed"} to ${releaseText(to)}`,
    )
    .join(" and ");
}

/** Says where this run takes an operator and whom its plan touches, and refuses a plan that would move a held one. */
export function foreseePlan(intent: Intent, scene: Scene, peers: Intent[]): Finding[] {
  const { wish, csv, target, edit } = intent;
  if (!target) return [];
  const trim = wish.spec.sharedPlans === "trim";
  const passengers = passengersOf(intent, scene, peers);
  const held = passengersText(passengers.filter((each) => each.held));
  if (held && !trim) {
    const message = `The plan for ${wish.package} would also move its held neighbour ${held}. ${WAYS_OUT}`;
    const asked = !csv || edit || approvalOf(wish.spec) === "Manual";
    return [asked ? refusal(message) : warning(`Its upgrade to ${releaseText(target)} waits. ${message}`)];
  }
  const moved = passengersText(passengers.filter((each) => !each.held));
  const from = csv ? releaseText(releaseOf(csv)) : "not installed";
  const parts = [
    `${wish.package} in ${scene.namespace}: ${from} -> ${releaseText(target)}.`,
    moved && `The same plan moves its neighbour ${moved}.`,
    held && `Trimmed from the plan: the move of its held neighbour ${held}.`,
  ];
  return [notice("operator", parts.filter(Boolean).join(" ")), ...(trim ? [] : outpaced(intent, peers))];
}

/** What is wrong with an operator as it stands. `up` waits for it, and repairs what it can. */
export function checkHealth({ wish, live, csv, target }: Intent, scene: Scene): Finding[] {
  const findings: Finding[] = [];
  const lost = live?.status?.installedCSV;
  if (lost && !csv) findings.push(notice("repair", `${lost} has been deleted, and is installed again.`));
  if (csv && !live) findings.push(notice("adopt", `${csv.metadata.name} has no Subscription, and is adopted.`));
  if (csv && !isSucceeded(csv)) findings.push(warning(`${phaseText(csv)}.`));
  const mode = !target && modeFault(csv?.spec, scene.namespace, wish.spec.targetNamespaces ?? []);
  if (mode) findings.push(refusal(`${csv?.metadata.name} ${mode}`));
  return findings;
}

/** Subscriptions that are not the stack's, and stop all resolution in the namespace. */
export function checkBlockers({ wish, target, live, edit }: Intent, scene: Scene, wanted: string[]): Finding[] {
  const gone = abandonedIn(scene, wish.owner, wanted);
  const blockers = scene.subscriptions.filter(
    (each) =>
      isBlamed(each) && !gone.includes(each) && (each === live ? !edit : !wanted.includes(each.spec.name) && target),
  );
  return blockers.map((each) =>
    warning(
      `Subscription ${each.metadata.name} blocks namespace ${scene.namespace}: ${trueCondition(each, "ResolutionFailed")?.message}`,
    ),
  );
}

function apisOf({ channel }: Intent): string[] {
  const owned = channel?.currentCSVDesc?.customresourcedefinitions?.owned ?? [];
  return owned.map(({ name, kind, version }) => `${kind}.${version}.${name.slice(name.indexOf(".") + 1)}`);
}

/** Two groups may not provide one API to the same namespace. OLM says so only after it has installed the CRDs. */
export function checkOverlap(intent: Intent, groups: Group[], stack: Wish[]): Finding[] {
  const { namespace, targetNamespaces: targets = [] } = intent.wish.spec;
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
    (other) => other.package === intent.wish.package && meets(other.spec.namespace, other.spec.targetNamespaces ?? []),
  );
  const home = group?.metadata.namespace ?? twin?.spec.namespace;
  if (home === undefined) return [];
  const message = `An operator in ${home} provides the same APIs (${apis.slice(0, 3).join(", ")}), and the two OperatorGroups overlap. Remove one, or make their targetNamespaces disjoint.`;
  return [refusal(message, GUARD.catalogCheck)];
}
