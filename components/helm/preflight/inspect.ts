// The preflight of a release: whose it is, whether it changes, and what must be done before Helm runs.
import { isDeepStrictEqual } from "node:util";
import { checkOwner } from "../../addon/annotations.ts";
import type { Preflight } from "../../addon/cluster.ts";
import { tasksOf } from "../../addon/plan/holders.ts";
import type { Scope } from "../../addon/scope.ts";
import { notice } from "../../base/findings.ts";
import { mergeValues, type Values } from "../../base/values.ts";
import type { Client } from "../../kube/client.ts";
import { refText } from "../../kube/types.ts";
import { releaseId } from "../ownership.ts";
import {
  describeRevision,
  type LiveRelease,
  parseDescription,
  type ReleaseRef,
  ROLLBACK_MARK,
  readDeployed,
  readOwner,
  readRelease,
} from "../records.ts";
import { eventsOf } from "../rules/hooks.ts";
import { judgeImport } from "../rules/secrets.ts";
import { judgeTakeover, onlyTimedOut, type Wanted } from "../rules/takeover.ts";
import { ociDigestOf } from "../schema.ts";
import { readFailedBefore } from "../tasks/leftovers.ts";
import type { Preparation } from "../tasks/release.ts";
import { judgeRelease } from "../tasks/rollout.ts";
import { type Change, declareUnchanged, inspectChange } from "./change.ts";
import { type CrdSummary, inspectCrds } from "./crds.ts";
import { inspectDrift } from "./drift.ts";
import { type HookRunner, inspectHooks } from "./hooks.ts";
import { losesNulls, nullPaths, PASSES_NULLS, passedValues } from "./nulls.ts";
import { quotedAsIn } from "./numbers.ts";
import { type ChartArgs, type ChartSource, exceptedIn, isInstalledFrom, patchesNulls, recordOf } from "./release.ts";
import { RELEASE_HOLDER } from "./removal.ts";
import { inspectUnfinished, isUnfinished } from "./unfinished.ts";
import { inspectNulls, renderUpcoming, type UpcomingWithHooks } from "./upcoming.ts";

/** What the inspection of a release found. */
export interface Inspected {
  client: Client;
  live: LiveRelease | undefined;
  /** As they are passed to the provider. */
  values: Values;
  /** The same, with the nulls whose effect is patched in. */
  meant: Values;
  /** The description that changes nothing, if the live release is as this stack left it. */
  description: string | undefined;
  /** Neither the config nor drift calls for an upgrade. */
  atRest?: boolean;
  planned?: Preparation | undefined;
  crds?: CrdSummary | undefined;
  hookRunner?: HookRunner | undefined;
  /** The revision that `onFailure: rollback` goes back to. */
  healthy?: LiveRelease | undefined;
}

/** Whether the release is to be adopted. */
async function inspectOwnership(
  preflight: Preflight,
  scope: Scope,
  latest: LiveRelease,
  wanted: Wanted,
  isStored: boolean,
): Promise<boolean> {
  const [owner, completed] = await Promise.all([readOwner(preflight, latest), readDeployed(preflight, latest)]);
  const deployed = completed ?? (!isStored && onlyTimedOut(latest) ? latest : undefined);
  preflight.report(...checkOwner(releaseId(latest), owner, scope.owner));
  // Pulumi imports a live release that is not in its state, and nothing makes the inputs of an import secret.
  if (!isStored) preflight.report(...judgeImport(latest, wanted.stated));
  // A release that was never applied has nothing to preserve, and may be this stack's own failed first try.
  if (owner === scope.owner || !deployed) return false;
  preflight.report(...judgeTakeover(deployed, wanted));
  return true;
}

const NEW = { unchanged: false, description: undefined };

/** Whether the live revision is what the config asks for, and still as this stack left it. */
async function inspectRevision(
  preflight: Preflight,
  scope: Scope,
  live: LiveRelease,
  source: ChartSource,
  values: Values,
) {
  const written = live.status === "deployed" ? parseDescription(live.description) : undefined;
  const rolledBack = written?.mark.startsWith(ROLLBACK_MARK);
  if (written?.owner !== scope.owner || rolledBack) {
    const changed = rolledBack ? "was rolled back after a failed upgrade" : "was changed outside Keelson";
    const found = live.status === "deployed" ? changed : `is ${live.status}`;
    const message = `Helm release ${refText(live)} ${found} at revision ${live.revision}. This run makes it match the config.`;
    if (!isUnfinished(live)) preflight.report(notice("drift", message));
    return NEW;
  }
  // The provider's diff takes a null for a key that is not there.
  if (!isDeepStrictEqual(nullPaths(values).sort(), nullPaths(live.values).sort())) return NEW;
  const unchanged = isInstalledFrom(live, source, values);
  const drift = unchanged ? await inspectDrift(preflight, live) : [];
  preflight.report(...drift);
  return {
    unchanged,
    description: drift.length > 0 ? undefined : describeRevision(scope.owner, source.digest, written.mark),
  };
}

/** The deployed revision if it is healthy, and otherwise the last one that a run of this stack saw become ready. */
async function lastHealthy(preflight: Preflight, scope: Scope, args: ChartArgs, deployed: LiveRelease) {
  if ((await judgeRelease(preflight, deployed, exceptedIn(scope, args))).state === "ready") return deployed;
  const { revision } =
    tasksOf(await scope.cluster.state, "helm:Rollout").find(
      ({ outputs }) => releaseId(outputs.release as ReleaseRef) === releaseId(deployed),
    )?.outputs ?? {};
  const earlier = typeof revision === "number" ? await readRelease(preflight, deployed, revision) : undefined;
  return earlier?.status === "superseded" ? earlier : deployed;
}

/** How the config compares with what is installed. */
interface Comparison {
  live: LiveRelease | undefined;
  deployed: LiveRelease | undefined;
  /** The revision that Helm compares an upgrade with: the last that it completed, if any. */
  base: LiveRelease | undefined;
  isStored: boolean;
  adopting: boolean;
  merged: Values;
  description: string | undefined;
  atRest: boolean;
}

async function compareWithLive(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  source: ChartSource,
): Promise<Comparison> {
  const release = { namespace: args.namespace, name: args.release };
  const [live, deployed, stored] = await Promise.all([
    readRelease(preflight, release),
    readDeployed(preflight, release),
    scope.cluster.formerHolder(RELEASE_HOLDER, releaseId(release)),
  ]);
  const isStored = stored !== undefined;
  const defaults = typeof args.defaults === "function" ? await args.defaults(preflight) : (args.defaults ?? {});
  const stated = mergeValues(await args.implied?.(), args.values);
  const merged = mergeValues(defaults, stated);
  const versionStated = (args.chart.path ?? args.chart.version ?? ociDigestOf(args.chart)) !== undefined;
  const wanted = { chartName: source.name, version: source.version, versionStated, defaults, stated };
  const adopting = live !== undefined && (await inspectOwnership(preflight, scope, live, wanted, isStored));
  preflight.report(...(await inspectUnfinished(preflight, live, args.rollbackHarm)));
  const { unchanged, description } =
    live && !adopting ? await inspectRevision(preflight, scope, live, source, passedValues(merged)) : NEW;
  const atRest = unchanged && description !== undefined;
  return { live, deployed, base: live && (deployed ?? live), isStored, adopting, merged, description, atRest };
}

/** A release at rest is not rendered, unless a null may have been lost. */
async function inspectValues(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  source: ChartSource,
  { base, merged, atRest }: Comparison,
) {
  const nullsWork = PASSES_NULLS || patchesNulls(args, scope.spec.allow);
  const given = nullsWork ? merged : passedValues(merged);
  const resting = atRest ? base : undefined;
  const upcoming = resting ? undefined : await renderUpcoming(preflight, scope, args, source, given, base);
  if (!nullsWork && (resting ? losesNulls(merged, resting) : upcoming))
    await inspectNulls(preflight, scope, args, source, merged);
  return { upcoming, meant: upcoming?.values ?? quotedAsIn(given, resting?.values ?? {}) };
}

/** The revision of a failed install whose hooks only another install would run. */
function toReinstall(
  { live, deployed, adopting }: Comparison,
  upcoming: UpcomingWithHooks | undefined,
): number | undefined {
  if (!live?.isInstall || deployed || adopting || live.status === "uninstalling") return undefined;
  const events = (upcoming ?? live).hooks.flatMap(eventsOf);
  return events.some((event) => event.endsWith("-install")) ? live.revision : undefined;
}

async function planHooks(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  upcoming: UpcomingWithHooks,
  { plan, hasLeftovers, installs }: Change & { installs: boolean },
): Promise<HookRunner> {
  const leftovers = hasLeftovers ? "a failed revision's fields are only removed after Helm has run" : undefined;
  const { runner, findings } = await inspectHooks(preflight, {
    ...upcoming,
    plan,
    operation: installs ? "install" : "upgrade",
    whenReady: args.postHooks === "whenReady" && scope.spec.wait,
    unready: exceptedIn(scope, args)?.length ? "Helm's wait knows no waitExcept" : leftovers,
  });
  preflight.report(...findings);
  return runner;
}

function preparationOf(
  { live, isStored }: Comparison,
  change: Change,
  more: Pick<Preparation, "reinstall" | "crds">,
): Preparation | undefined {
  const { unowned = [], spared = [], unserved } = change;
  const unfinished = live && isUnfinished(live) ? live.revision : undefined;
  const isDue = !live || unfinished || unserved || more.reinstall || more.crds || unowned.length + spared.length > 0;
  return isDue ? { missing: !live && isStored, unfinished, unowned, spared, unserved, ...more } : undefined;
}

export async function inspectRelease(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  source: ChartSource,
): Promise<Inspected> {
  const comparison = await compareWithLive(preflight, scope, args, source);
  const { live, deployed, base, description, atRest } = comparison;
  const { upcoming, meant } = await inspectValues(preflight, scope, args, source, comparison);
  const reinstall = toReinstall(comparison, upcoming);
  const installs = !live || reinstall !== undefined;
  const crds = await inspectCrds(preflight, scope, args, { source, values: meant, live, atRest, installs });
  const record = recordOf(scope, args);
  const failed = upcoming ? await readFailedBefore(preflight, record.release) : [];
  const change = upcoming
    ? await inspectChange(preflight, scope, record, upcoming, { live: base, failed, crds })
    : await declareUnchanged(preflight, scope.owner, record, base, atRest ? crds.writes : undefined);
  const { summary, packed } = crds.settle(change.plan);
  const mayRollBack = args.onFailure === "rollback" && deployed && !atRest;
  return {
    client: preflight.client,
    live,
    values: passedValues(meant),
    meant,
    description,
    atRest,
    planned: preparationOf(comparison, change, { reinstall, crds: packed }),
    crds: summary,
    hookRunner: upcoming && (await planHooks(preflight, scope, args, upcoming, { ...change, installs })),
    healthy: mayRollBack ? await lastHealthy(preflight, scope, args, deployed) : undefined,
  };
}
