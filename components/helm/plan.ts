import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../common/errors.ts";
import { notice, refusal, warning } from "../common/findings.ts";
import type { Scope } from "../common/scope.ts";
import { isDeferred } from "../common/secret.ts";
import { mergeValues, revealed, someLeaf, type Values } from "../common/values.ts";
import type { Look } from "../kube/cluster.ts";
import { newMark } from "../kube/instance.ts";
import { checkOwner } from "../kube/ownership.ts";
import { type ObjectRef, type Reader, refText } from "../kube/types.ts";
import { type ReleaseRecord, releaseId } from "../plan/holders.ts";
import { declareUnchanged, inspectChange } from "./change.ts";
import { localChart } from "./chart.ts";
import { inspectDrift } from "./drift.ts";
import type { Upcoming } from "./forecast.ts";
import type { GroundworkOrders } from "./groundwork.ts";
import { judgeNulls, withoutNulls } from "./nulls.ts";
import {
  type ChartObject,
  describeRevision,
  type LiveRelease,
  parseDescription,
  type ReleaseRef,
  readDeployed,
  readOwner,
  readRelease,
} from "./records.ts";
import { renderChart } from "./render.ts";
import { type ChartSpec, type DefaultChart, resolveChart } from "./schema.ts";
import { judgeImport } from "./secrets.ts";
import { judgeTakeover, onlyTimedOut, sameVersion, type Wanted } from "./takeover.ts";
import { inspectUnfinished, isUnfinished } from "./unfinished.ts";

export interface ChartArgs {
  release: string;
  namespace: string;
  /** As the user stated it. */
  chart: ChartSpec;
  pinned?: DefaultChart;
  /** Keelson's own choices. They never change a release that is being adopted. */
  defaults?: Values | ((read: Reader) => Promise<Values>);
  /** All that the user stated. */
  values: Values;
  /** What follows from the stated values, and so counts as stated. It lies between the defaults and them. */
  implied?: () => Promise<Values>;
  /** Merged on top when the chart is rendered ahead, for charts that fail without `lookup`. */
  renderValues?: Values;
  /** Objects that a repair deletes before the release, so there is nothing to adopt. */
  replacing?: (read: Reader) => Promise<Omit<ObjectRef, "apiVersion">[]>;
  /** Objects whose deletion or restart the add-on carries out and announces itself. */
  announced?: (object: ChartObject) => boolean;
  /** What `helm rollback` would do, where it must never be advised. */
  rollbackHarm?: string;
}

/** The chart that is to be installed. */
export interface Source {
  chart: ChartSpec;
  name: string;
  version: string;
  /** Of a local chart's content, or of a remote one's address. */
  digest: string;
}

/** What the inspection of a release found. */
export interface Plan {
  live: LiveRelease | undefined;
  /** The release is not yet this stack's. */
  adopting: boolean;
  values: Values;
  /** The description that changes nothing, if the live release is as this stack left it. */
  description: string | undefined;
  /** Neither the config nor drift calls for an upgrade. */
  atRest?: boolean;
  orders: GroundworkOrders | undefined;
}

export function sourceOf({ chart: stated, pinned }: ChartArgs): Source {
  const chart = resolveChart(stated, pinned);
  if (chart.path === undefined) {
    const { repo = "", name = "", version = "" } = chart;
    const digest = hash("sha256", `${repo} ${name}`).slice(0, 12);
    return { chart, name: name.split("/").at(-1) ?? "", version, digest };
  }
  const { name, version, digest } = localChart(chart.path);
  return { chart, name, version, digest };
}

/** A description that no earlier run can have stored. It is the same in a preview and in its update, where it can be. */
export function forcingDescription(scope: Scope, source: Source, live: LiveRelease | undefined): string {
  return describeRevision(scope.owner, source.digest, live ? live.uid.slice(0, 8) : newMark());
}

/** Failures that no earlier step of the run can cure. */
const CERTAIN =
  /specifications of the schema|parse error|failed to pull chart|failed to load chart|requires kubeVersion/;

/** Renders any chart under the release's name, and throws where that fails. */
function rendererOfAny(scope: Scope, args: ChartArgs): Upcoming["render"] {
  return (chart, values, attempt) =>
    renderChart(scope, { ...args, chart, attempt, values: mergeValues(values, args.renderValues) });
}

/** Renders with the given values; undefined, and a word why, where that cannot be done ahead. */
export function rendererFor(look: Look, scope: Scope, args: ChartArgs, { chart, name, version }: Source) {
  return async (values: Values, attempt?: number): Promise<ChartObject[] | undefined> => {
    if (someLeaf([values, chart], isDeferred)) return undefined;
    try {
      return await rendererOfAny(scope, args)(chart, values, attempt);
    } catch (error) {
      const reason = messageOf(error);
      look.report(
        CERTAIN.test(reason)
          ? refusal(`Chart ${name} ${version} cannot be installed: ${reason}\nCorrect chart or values.`)
          : warning(
              `Chart ${name} ${version} could not be rendered ahead, so its objects are unchecked and Helm may fail: ${reason}`,
            ),
      );
      return undefined;
    }
  };
}

export function recordOf(scope: Scope, { namespace, release: name }: ChartArgs): ReleaseRecord {
  const { key: addon, keep, deletesData } = scope;
  return { type: "release", addon, keep, deletesData, release: { namespace, name } };
}

/** Whether the release is to be adopted. */
async function inspectOwnership(look: Look, scope: Scope, ref: ReleaseRef, wanted: Wanted): Promise<boolean> {
  const [owner, completed, latest] = await Promise.all([
    readOwner(look, ref),
    readDeployed(look, ref),
    readRelease(look, ref),
  ]);
  const deployed = completed ?? (latest && onlyTimedOut(latest) ? latest : undefined);
  look.report(...checkOwner(`Helm release ${refText(ref)}`, owner, scope.owner));
  // Pulumi imports a live release that is not in its state, and nothing makes the inputs of an import secret.
  const isStored = (await scope.cluster.formerHolders).has(releaseId(ref));
  if (latest && !isStored) look.report(...judgeImport(latest, wanted.stated));
  // A release that was never applied has nothing to preserve, and may be this stack's own failed first try.
  if (owner === scope.owner || !deployed) return false;
  look.report(...judgeTakeover(deployed, wanted));
  return true;
}

/** Whether Keelson made this revision from the same chart and values, so that its objects need no rendering. */
export function isInstalledFrom(live: LiveRelease, source: Source, values: Values): boolean {
  return (
    live.status === "deployed" &&
    parseDescription(live.description)?.digest === source.digest &&
    sameVersion(live.chartVersion, source.version) &&
    isDeepStrictEqual(revealed(values), live.values)
  );
}

const NEW = { unchanged: false, description: undefined };

/** Whether the live revision is what the config asks for, and still as this stack left it. */
async function inspectRevision(look: Look, scope: Scope, live: LiveRelease, source: Source, values: Values) {
  const written = live.status === "deployed" ? parseDescription(live.description) : undefined;
  if (written?.owner !== scope.owner) {
    const found = live.status === "deployed" ? "was changed outside Keelson" : `is ${live.status}`;
    const message = `Helm release ${refText(live)} ${found} at revision ${live.revision}. It is upgraded to match the config.`;
    if (!isUnfinished(live)) look.report(notice("drift", message));
    return NEW;
  }
  const unchanged = isInstalledFrom(live, source, values);
  const drift = unchanged ? await inspectDrift(look, live) : [];
  look.report(...drift);
  return {
    unchanged,
    description: drift.length > 0 ? undefined : describeRevision(scope.owner, source.digest, written.mark),
  };
}

export async function inspectRelease(look: Look, scope: Scope, args: ChartArgs, source: Source): Promise<Plan> {
  const ref = { namespace: args.namespace, name: args.release };
  const live = await readRelease(look, ref);
  const defaults = typeof args.defaults === "function" ? await args.defaults(look) : (args.defaults ?? {});
  const stated = mergeValues(await args.implied?.(), args.values);
  const merged = mergeValues(defaults, stated);
  const values = withoutNulls(merged);
  const versionStated = (args.chart.path ?? args.chart.version) !== undefined;
  const wanted = { chartName: source.name, version: source.version, versionStated, defaults, stated };
  const adopting = live !== undefined && (await inspectOwnership(look, scope, ref, wanted));
  look.report(...(await inspectUnfinished(look, live, args.rollbackHarm)));

  const { unchanged, description } = live && !adopting ? await inspectRevision(look, scope, live, source, values) : NEW;

  const render = rendererFor(look, scope, args, source);
  look.report(...(await judgeNulls(merged, args.namespace, render)));
  const objects = unchanged ? undefined : await render(values);
  // Helm compares with the last revision that it completed.
  const base = live && ((await readDeployed(look, ref)) ?? live);
  const upcoming = objects && {
    release: ref,
    source,
    values,
    objects,
    announced: args.announced,
    replacing: args.replacing,
    render: rendererOfAny(scope, args),
  };
  const change = await (upcoming
    ? inspectChange(look, scope.owner, recordOf(scope, args), upcoming, base)
    : declareUnchanged(look, scope.owner, recordOf(scope, args), base));
  const { unmarked = [], spared = [] } = change ?? {};
  const unfinished = live && isUnfinished(live) ? live.revision : undefined;
  return {
    live,
    adopting,
    values,
    description,
    atRest: unchanged && description !== undefined,
    orders:
      !live || unfinished || unmarked.length + spared.length > 0
        ? { missing: !live, unfinished, unmarked, spared }
        : undefined,
  };
}
