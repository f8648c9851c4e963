import { isDeferred } from "../../base/secrets.ts";
import { revealed, settingsOf, someLeaf, type Values, valueAt } from "../../base/values.ts";
import type { Workload } from "../../kube/kinds.ts";
import type { Channel, Csv, Scene, Subscription, SubscriptionSpec } from "../kinds.ts";
import { approvalOf, DEFAULT_SHARED_PLANS, type OperatorSpec } from "../schema.ts";
import { deploymentsOf, holds, isBlank } from "./deployments.ts";
import { type Change, COMPLETED, changeBefore, type Marks, marksOf } from "./marks.ts";
import { channelOf, headOf, lookUp, manifestOf, type Source } from "./offers.ts";
import { isManual, isOwnedBy, isWaiting, newestCsv, pendingCsv, plansWith, subscriptionsTo } from "./standing.ts";
import type { Goal } from "./steps.ts";
import { isBelow, isSameRelease, type Release, releaseOf } from "./versions.ts";

/** One operator of the stack. */
export interface Wish {
  key: string;
  owner: string;
  package: string;
  spec: OperatorSpec;
  keep: boolean;
  /** Operators of a namespace are subscribed to in order of depth. */
  depth: number;
}

/** What this run makes of a wish, given the cluster. */
export interface Intent {
  wish: Wish;
  source: Source;
  live: Subscription | undefined;
  csv: Csv | undefined;
  channel: Channel | undefined;
  /** The Subscription's spec, but for `config`. */
  spec: SubscriptionSpec;
  marks: Marks;
  /** Where this run takes the operator. Undefined when it stays where it is. */
  target: Release | undefined;
  /** How this run edits what OLM resolves by. */
  edit: Change["replan"];
}

export function statedRelease({ csv, version }: OperatorSpec): Release | undefined {
  return csv === undefined && version === undefined ? undefined : { csv, version };
}

/** What the waits are told of a wish. `peers` are the stack's operators in its namespace. */
export function goalOf(wish: Wish, peers: Wish[]): Goal {
  const { owner, spec, depth } = wish;
  const approval = approvalOf(spec);
  const alongside = peers.filter((peer) => peer !== wish && peer.depth <= depth && approvalOf(peer.spec) === "Manual");
  return {
    owner,
    namespace: spec.namespace,
    package: wish.package,
    approval,
    pin: approval === "Manual" ? statedRelease(spec) : undefined,
    trim: (spec.sharedPlans ?? DEFAULT_SHARED_PLANS) === "trim",
    alongside: alongside.map((peer) => peer.package).sort(),
  };
}

/** A default is chosen once. A live Subscription that names no channel is left that way. */
function chooseChannel(
  { spec, owner, package: name }: Wish,
  live: Subscription | undefined,
  source: Source,
): string | undefined {
  if (spec.channel !== undefined) return spec.channel;
  const wasStated = live && isOwnedBy(owner, live) && !marksOf(live).defaultChannel;
  if (live && !wasStated && live.spec.source === source.catalog) return live.spec.channel;
  return manifestOf(source, name)?.status.defaultChannel ?? live?.spec.channel;
}

/** OLM ignores `startingCSV` once an operator is installed, so it is only written for an install or a move. */
function chooseStart(
  wish: Wish,
  live: Subscription | undefined,
  csv: Csv | undefined,
  channel: Channel | undefined,
  stated?: Release,
) {
  const manual = approvalOf(wish.spec) === "Manual";
  if (manual && stated) {
    const there = live && csv && isSameRelease(releaseOf(csv), stated);
    return there ? live.spec.startingCSV : stated.csv;
  }
  if (csv) return live?.spec.startingCSV;
  // A deleted CSV comes back as it was, not as it began: that would be a downgrade over live data.
  const lost = live?.status?.installedCSV;
  if (!lost || !(manual || live.spec.startingCSV)) return stated?.csv;
  return manual || !channel || lookUp({ csv: lost }, [channel]) ? lost : channel.currentCSV;
}

function editOf(live: Subscription | undefined, spec: SubscriptionSpec, source: Source): Change["replan"] {
  if (!live) return undefined;
  const differs = (key: keyof SubscriptionSpec) => spec[key] !== undefined && spec[key] !== live.spec[key];
  if (source.changing || differs("source") || differs("sourceNamespace") || differs("channel")) return "source";
  const startDiffers = (spec.startingCSV ?? "") !== (live.spec.startingCSV ?? "");
  return startDiffers || isManual(live) !== (spec.installPlanApproval === "Manual") ? "terms" : undefined;
}

export function statedSettings(config: Values | undefined): { path: string[]; value: unknown }[] {
  return settingsOf(config ?? {}).filter(({ value }) => !Array.isArray(value) || value.length > 0);
}

/** Settings that hold a Pulumi Output cannot be compared yet. The wait still sees whether they arrive. */
function isReconfigured({ spec }: Wish, live: Subscription): boolean {
  const settings = statedSettings(spec.config);
  if (settings.length < (marksOf(live).settings ?? 0)) return true;
  return settings.some(({ path, value }) => {
    const before = valueAt(live.spec.config, path);
    if (someLeaf(value, isDeferred)) return false;
    return !holds(before, revealed(value)) || !(isBlank(before) || holds(revealed(value), before));
  });
}

type Draft = Omit<Intent, "marks" | "target">;

function nextChange(
  { wish, source, live, csv, channel, spec, edit }: Draft,
  deployments: Workload[],
): Change | undefined {
  const recorded = marksOf(live).change;
  const unfinished = live && changeBefore(COMPLETED, live);
  const reconfigured = live && csv && isReconfigured(wish, live);
  const fromBelow = !live && (csv !== undefined || spec.startingCSV !== undefined);
  const automatic = approvalOf(wish.spec) === "Automatic";
  if (!edit && !reconfigured && !(automatic && fromBelow)) return recorded;

  const replan = edit === "source" ? edit : (unfinished?.replan ?? edit);
  const climbs = automatic && (replan || fromBelow || unfinished?.head);
  const generations = (csv ? deploymentsOf(csv, deployments) : []).map(({ metadata }) => [
    metadata.name,
    metadata.generation,
  ]);
  return {
    id: (recorded?.id ?? 0) + 1,
    replan,
    head: climbs ? ((source.changing ? undefined : headOf(channel)) ?? {}) : undefined,
    deployments: reconfigured ? Object.fromEntries(generations) : unfinished?.deployments,
  };
}

/** A takeover approves nothing that was already waiting, and neither do the runs after it. */
function leftWaiting({ wish, live, csv, edit }: Draft, scene: Scene): string | undefined {
  if (!live || !csv || edit || approvalOf(wish.spec) === "Manual") return undefined;
  const pending = pendingCsv(scene, live);
  if (isOwnedBy(wish.owner, live)) return marksOf(live).leftWaiting;
  return plansWith(scene, pending).some(isWaiting) ? pending : undefined;
}

/** An installed Automatic operator is this run's to move only after an edit, or where its plans wait for approval. */
function followTarget(live: Subscription | undefined, csv: Csv, head: Release, marks: Marks, scene: Scene) {
  const pending = live && pendingCsv(scene, live);
  if (pending && pending === marks.leftWaiting) return undefined;
  const behind = isBelow(releaseOf(csv), head);
  if (plansWith(scene, pending).some(isWaiting)) return behind ? head : { csv: pending };
  const climbing = marks.change?.head && live?.metadata.annotations?.[COMPLETED] !== String(marks.change.id);
  return climbing && behind ? head : undefined;
}

function targetOf({ wish, live, csv, channel, spec }: Draft, marks: Marks, scene: Scene): Release | undefined {
  if (marks.pin) return csv && isSameRelease(releaseOf(csv), marks.pin) ? undefined : marks.pin;
  const head = headOf(channel) ?? {};
  if (approvalOf(wish.spec) === "Automatic") return csv ? followTarget(live, csv, head, marks, scene) : head;
  if (csv) return undefined;
  return spec.startingCSV ? (lookUp({ csv: spec.startingCSV }, [channel]) ?? { csv: spec.startingCSV }) : head;
}

/** Decides a Subscription. Whatever the stack leaves open stays as it is on the cluster, so a second run changes nothing. */
export function intend(wish: Wish, scene: Scene, source: Source, deployments: Workload[]): Intent {
  const [live] = subscriptionsTo(scene, wish.package, wish.owner);
  const csv = newestCsv(scene, wish.package, live);
  const manifest = manifestOf(source, wish.package);
  const channelName = chooseChannel(wish, live, source);
  const channel = channelOf(manifest, channelName);
  const given = statedRelease(wish.spec);
  const known = [
    csv && releaseOf(csv),
    given && lookUp(given, [channel, ...(manifest?.status.channels ?? [])]),
    marksOf(live).pin,
  ];
  const stated = given && (known.find((each) => isSameRelease(each, given)) ?? given);
  const approval = approvalOf(wish.spec);
  const implied = live && approval === "Automatic" && !live.spec.installPlanApproval;
  const spec: SubscriptionSpec = {
    name: wish.package,
    source: source.catalog,
    sourceNamespace: source.catalogNamespace,
    channel: channelName,
    startingCSV: chooseStart(wish, live, csv, channel, stated),
    installPlanApproval: implied ? undefined : approval,
  };
  const draft: Draft = { wish, source, live, csv, channel, spec, edit: editOf(live, spec, source) };
  const marks: Marks = {
    pin: approval === "Manual" && stated ? { csv: stated.csv, version: stated.version } : undefined,
    kept: wish.keep || undefined,
    defaultChannel: wish.spec.channel === undefined || undefined,
    leftWaiting: leftWaiting(draft, scene),
    settings: statedSettings(wish.spec.config).length || undefined,
    change: nextChange(draft, deployments),
  };
  return { ...draft, marks, target: targetOf(draft, marks, scene) };
}
