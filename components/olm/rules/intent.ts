import { isDeferred } from "../../base/secrets.ts";
import { contains, revealed, settingsOf, someLeaf, type Values, valueAt } from "../../base/values.ts";
import type { Workload } from "../../kube/kinds.ts";
import type { Channel, Csv, NamespaceState, Subscription, SubscriptionSpec } from "../kinds.ts";
import { approvalOf, DEFAULT_SHARED_PLANS, type OperatorSpec } from "../schema.ts";
import { annotationOf, type Change, COMPLETED, changeBefore, type OperatorAnnotation } from "./annotations.ts";
import type { Goal } from "./decisions.ts";
import { blanksAsNull, deploymentsOf, isBlank } from "./deployments.ts";
import { type ChosenCatalog, channelOf, headOf, lookUp, manifestOf } from "./package-manifests.ts";
import {
  installedCsv,
  isManual,
  isOwnedBy,
  isWaiting,
  newestCsv,
  pendingCsv,
  plansWith,
  subscriptionsTo,
} from "./status.ts";
import { csvRelease, isBelow, isSameRelease, type Release } from "./versions.ts";

/** One entry of `keelson:operators`. */
export interface Entry {
  key: string;
  owner: string;
  package: string;
  spec: OperatorSpec;
  keep: boolean;
  /** Operators of a namespace are subscribed to in order of depth. */
  depth: number;
}

/** What this run makes of an entry, given the cluster. */
export interface Intent {
  entry: Entry;
  source: ChosenCatalog;
  live: Subscription | undefined;
  csv: Csv | undefined;
  channel: Channel | undefined;
  /** The Subscription's spec, but for `config`. */
  spec: SubscriptionSpec;
  annotation: OperatorAnnotation;
  /** Where this run takes the operator. Undefined when it stays where it is. */
  target: Release | undefined;
  /** How this run edits what OLM resolves by. */
  edit: Change["replan"];
}

export function statedRelease({ csv, version }: OperatorSpec): Release | undefined {
  return csv === undefined && version === undefined ? undefined : { csv, version };
}

/** What the waits are told of an entry. */
export function goalOf(entry: Entry): Goal {
  const { owner, spec } = entry;
  const approval = approvalOf(spec);
  return {
    owner,
    namespace: spec.namespace,
    package: entry.package,
    approval,
    pin: approval === "Manual" ? statedRelease(spec) : undefined,
    trim: (spec.sharedPlans ?? DEFAULT_SHARED_PLANS) === "trim",
  };
}

/**
 * The goal's `held`, which is nearly always empty. Their Subscriptions still carry an earlier run's pin, although the
 * stack no longer has them, or comes to them only later. `peers` are the stack's operators in the namespace.
 */
export function heldBeside({ entry, target, edit }: Intent, ns: NamespaceState, peers: Entry[]): string[] {
  if (!target && !edit) return [];
  const current = new Set(peers.filter(({ depth }) => depth <= entry.depth).map((peer) => peer.package));
  return ns.subscriptions
    .filter((each) => !current.has(each.spec.name) && isManual(each) && isOwnedBy(entry.owner, each))
    .filter((each) => {
      const [csv, { pin }] = [installedCsv(ns, each), annotationOf(each)];
      return !csv || (pin && !isSameRelease(csvRelease(csv), pin));
    })
    .map(({ spec }) => spec.name);
}

/** A default is chosen once. A live Subscription that names no channel is left that way. */
function chooseChannel(
  { spec, owner, package: name }: Entry,
  live: Subscription | undefined,
  source: ChosenCatalog,
): string | undefined {
  if (spec.channel !== undefined) return spec.channel;
  const wasStated = live && isOwnedBy(owner, live) && !annotationOf(live).defaultChannel;
  if (live && !wasStated && live.spec.source === source.catalog) return live.spec.channel;
  return manifestOf(source, name)?.status.defaultChannel ?? live?.spec.channel;
}

/** OLM ignores `startingCSV` once an operator is installed, so it is only written for an install or a move. */
function chooseStart(
  entry: Entry,
  live: Subscription | undefined,
  csv: Csv | undefined,
  channel: Channel | undefined,
  stated?: Release,
) {
  const manual = approvalOf(entry.spec) === "Manual";
  if (manual && stated) {
    const there = live && csv && isSameRelease(csvRelease(csv), stated);
    return there ? live.spec.startingCSV : stated.csv;
  }
  if (csv) return live?.spec.startingCSV;
  // A deleted CSV comes back as it was, not as it began: that would be a downgrade over live data.
  const lost = live?.status?.installedCSV;
  if (!lost || !(manual || live.spec.startingCSV)) return stated?.csv;
  return manual || !channel || lookUp({ csv: lost }, [channel]) ? lost : channel.currentCSV;
}

function editOf(live: Subscription | undefined, spec: SubscriptionSpec, source: ChosenCatalog): Change["replan"] {
  if (!live) return undefined;
  const differs = (key: keyof SubscriptionSpec) => spec[key] !== undefined && spec[key] !== live.spec[key];
  if (source.changing || differs("source") || differs("sourceNamespace") || differs("channel")) return "source";
  const startDiffers = (spec.startingCSV ?? "") !== (live.spec.startingCSV ?? "");
  return startDiffers || isManual(live) !== (spec.installPlanApproval === "Manual") ? "terms" : undefined;
}

/** A plan that nobody approved stays as it was made, while the channel moves on. */
function waitsForOther(ns: NamespaceState, live: Subscription, wanted: string | undefined): boolean {
  const pending = pendingCsv(ns, live);
  return pending !== wanted && plansWith(ns, pending).some(isWaiting);
}

export function statedSettings(config: Values | undefined): { path: string[]; value: unknown }[] {
  return settingsOf(config ?? {}).filter(({ value }) => !Array.isArray(value) || value.length > 0);
}

/** Settings that hold a Pulumi Output cannot be compared yet. The wait still sees whether they arrive. */
function isReconfigured({ spec }: Entry, live: Subscription): boolean {
  const settings = statedSettings(spec.config);
  if (settings.length < (annotationOf(live).settings ?? 0)) return true;
  return settings.some(({ path, value }) => {
    if (someLeaf(value, isDeferred)) return false;
    const [before, after] = [valueAt(live.spec.config, path), revealed(value)].map(blanksAsNull);
    return !contains(before, after) || !(isBlank(before) || contains(after, before));
  });
}

type Draft = Omit<Intent, "annotation" | "target">;

function nextChange(
  { entry, source, live, csv, channel, spec, edit }: Draft,
  deployments: Workload[],
): Change | undefined {
  const recorded = annotationOf(live).change;
  const unfinished = live && changeBefore(COMPLETED, live);
  const reconfigured = live && csv && isReconfigured(entry, live);
  const fromBelow = csv ? !live : spec.startingCSV !== undefined && !unfinished?.head;
  const automatic = approvalOf(entry.spec) === "Automatic";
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
function leftWaiting({ entry, live, csv, edit }: Draft, ns: NamespaceState): string | undefined {
  if (!live || !csv || edit || approvalOf(entry.spec) === "Manual") return undefined;
  const pending = pendingCsv(ns, live);
  if (isOwnedBy(entry.owner, live)) return annotationOf(live).leftWaiting;
  return plansWith(ns, pending).some(isWaiting) ? pending : undefined;
}

/** An installed Automatic operator is this run's to move only after an edit, or where its plans wait for approval. */
function followTarget(
  live: Subscription | undefined,
  csv: Csv,
  head: Release,
  annotation: OperatorAnnotation,
  ns: NamespaceState,
) {
  const pending = live && pendingCsv(ns, live);
  if (pending && pending === annotation.leftWaiting) return undefined;
  const behind = isBelow(csvRelease(csv), head);
  if (plansWith(ns, pending).some(isWaiting)) return behind ? head : { csv: pending };
  const climbing = annotation.change?.head && live?.metadata.annotations?.[COMPLETED] !== String(annotation.change.id);
  return climbing && behind ? head : undefined;
}

function targetOf(
  { entry, live, csv, channel, spec }: Draft,
  annotation: OperatorAnnotation,
  ns: NamespaceState,
): Release | undefined {
  if (annotation.pin) return csv && isSameRelease(csvRelease(csv), annotation.pin) ? undefined : annotation.pin;
  const head = headOf(channel) ?? {};
  if (approvalOf(entry.spec) === "Automatic") return csv ? followTarget(live, csv, head, annotation, ns) : head;
  if (csv) return undefined;
  return spec.startingCSV ? (lookUp({ csv: spec.startingCSV }, [channel]) ?? { csv: spec.startingCSV }) : head;
}

/** Decides a Subscription. Whatever the stack leaves open stays as it is on the cluster, so a second run changes nothing. */
export function decideSubscription(
  entry: Entry,
  ns: NamespaceState,
  source: ChosenCatalog,
  deployments: Workload[],
): Intent {
  const [live] = subscriptionsTo(ns, entry.package, entry.owner);
  const csv = newestCsv(ns, entry.package, live);
  const manifest = manifestOf(source, entry.package);
  const channelName = chooseChannel(entry, live, source);
  const channel = channelOf(manifest, channelName);
  const given = statedRelease(entry.spec);
  const known = [
    csv && csvRelease(csv),
    given && lookUp(given, [channel, ...(manifest?.status.channels ?? [])]),
    annotationOf(live).pin,
  ];
  const stated = given && (known.find((each) => isSameRelease(each, given)) ?? given);
  const approval = approvalOf(entry.spec);
  const implied = live && approval === "Automatic" && !live.spec.installPlanApproval;
  const spec: SubscriptionSpec = {
    name: entry.package,
    source: source.catalog,
    sourceNamespace: source.catalogNamespace,
    channel: channelName,
    startingCSV: chooseStart(entry, live, csv, channel, stated),
    installPlanApproval: implied ? undefined : approval,
  };
  const outdated = live && !csv && waitsForOther(ns, live, spec.startingCSV ?? channel?.currentCSV);
  const edit = editOf(live, spec, source) ?? (outdated ? "terms" : undefined);
  const draft: Draft = { entry, source, live, csv, channel, spec, edit };
  const annotation: OperatorAnnotation = {
    pin: approval === "Manual" && stated ? { csv: stated.csv, version: stated.version } : undefined,
    kept: entry.keep || undefined,
    defaultChannel: entry.spec.channel === undefined || undefined,
    leftWaiting: leftWaiting(draft, ns),
    settings: statedSettings(entry.spec.config).length || undefined,
    change: nextChange(draft, deployments),
  };
  return { ...draft, annotation, target: targetOf(draft, annotation, ns) };
}
