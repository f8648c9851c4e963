import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { checkOwner } from "../../addon/annotations.ts";
import type { Preflight } from "../../addon/cluster.ts";
import { newInstanceId } from "../../addon/instance.ts";
import type { Scope } from "../../addon/scope.ts";
import { messageOf } from "../../base/errors.ts";
import { notice, refusal, warning } from "../../base/findings.ts";
import { isDeferred } from "../../base/secrets.ts";
import { mergeValues, revealed, someLeaf, type Values } from "../../base/values.ts";
import { type ObjectRef, type Reader, refText } from "../../kube/types.ts";
import { localChart } from "../chart.ts";
import { type ReleaseRecord, releaseId } from "../ownership.ts";
import {
  type ChartObject,
  describeRevision,
  type LiveRelease,
  parseDescription,
  type ReleaseRef,
  readDeployed,
  readOwner,
  readRelease,
} from "../records.ts";
import { renderChart } from "../render.ts";
import { judgeImport } from "../rules/secrets.ts";
import { judgeTakeover, onlyTimedOut, sameVersion, type Wanted } from "../rules/takeover.ts";
import { type ChartSpec, type DefaultChart, resolveChart } from "../schema.ts";
import type { Preparation } from "../tasks/release.ts";
import { declareUnchanged, inspectChange } from "./change.ts";
import { inspectDrift } from "./drift.ts";
import type { Upcoming } from "./forecast.ts";
import { judgeNulls, withoutNulls } from "./nulls.ts";
import { RELEASE_HOLDER } from "./removal.ts";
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
export interface ChartSource {
  chart: ChartSpec;
  name: string;
  version: string;
  /** Of a local chart's content, or of a remote one's address. */
  digest: string;
}

/** What the inspection of a release found. */
export interface Inspected {
  live: LiveRelease | undefined;
  /** The release is not yet this stack's. */
  adopting: boolean;
  values: Values;
  /** The description that changes nothing, if the live release is as this stack left it. */
  description: string | undefined;
  /** Neither the config nor drift calls for an upgrade. */
  atRest?: boolean;
  planned: Preparation | undefined;
}

export function sourceOf({ chart: stated, pinned }: ChartArgs): ChartSource {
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
export function forcingDescription(scope: Scope, source: ChartSource, live: LiveRelease | undefined): string {
  return describeRevision(scope.owner, source.digest, live ? live.uid.slice(0, 8) : newInstanceId());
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
export function rendererFor(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  { chart, name, version }: ChartSource,
) {
  return async (values: Values, attempt?: number): Promise<ChartObject[] | undefined> => {
    if (someLeaf([values, chart], isDeferred)) return undefined;
    try {
      return await rendererOfAny(scope, args)(chart, values, attempt);
    } catch (error) {
      const reason = messageOf(error);
      preflight.report(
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
  const release = { namespace, name };
  return { type: "release", id: releaseId(release), addon, keep, deletesData, release };
}

/** Whether the release is to be adopted. */
async function inspectOwnership(preflight: Preflight, scope: Scope, ref: ReleaseRef, wanted: Wanted): Promise<boolean> {
  const [owner, completed, latest] = await Promise.all([
    readOwner(preflight, ref),
    readDeployed(preflight, ref),
    readRelease(preflight, ref),
  ]);
  const deployed = completed ?? (latest && onlyTimedOut(latest) ? latest : undefined);
  preflight.report(...checkOwner(`Helm release ${refText(ref)}`, owner, scope.owner));
  // Pulumi imports a live release that is not in its state, and nothing makes the inputs of an import secret.
  const isStored = await scope.cluster.formerHolder(RELEASE_HOLDER, releaseId(ref));
  if (latest && !isStored) preflight.report(...judgeImport(latest, wanted.stated));
  // A release that was never applied has nothing to preserve, and may be this stack's own failed first try.
  if (owner === scope.owner || !deployed) return false;
  preflight.report(...judgeTakeover(deployed, wanted));
  return true;
}

/** Whether Keelson made this revision from the same chart and values, so that its objects need no rendering. */
export function isInstalledFrom(live: LiveRelease, source: ChartSource, values: Values): boolean {
  return (
    live.status === "deployed" &&
    parseDescription(live.description)?.digest === source.digest &&
    sameVersion(live.chartVersion, source.version) &&
    isDeepStrictEqual(revealed(values), live.values)
  );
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
  if (written?.owner !== scope.owner) {
    const found = live.status === "deployed" ? "was changed outside Keelson" : `is ${live.status}`;
    const message = `Helm release ${refText(live)} ${found} at revision ${live.revision}. It is upgraded to match the config.`;
    if (!isUnfinished(live)) preflight.report(notice("drift", message));
    return NEW;
  }
  const unchanged = isInstalledFrom(live, source, values);
  const drift = unchanged ? await inspectDrift(preflight, live) : [];
  preflight.report(...drift);
  return {
    unchanged,
    description: drift.length > 0 ? undefined : describeRevision(scope.owner, source.digest, written.mark),
  };
}

export async function inspectRelease(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  source: ChartSource,
): Promise<Inspected> {
  const ref = { namespace: args.namespace, name: args.release };
  const live = await readRelease(preflight, ref);
  const defaults = typeof args.defaults === "function" ? await args.defaults(preflight) : (args.defaults ?? {});
  const stated = mergeValues(await args.implied?.(), args.values);
  const merged = mergeValues(defaults, stated);
  const values = withoutNulls(merged);
  const versionStated = (args.chart.path ?? args.chart.version) !== undefined;
  const wanted = { chartName: source.name, version: source.version, versionStated, defaults, stated };
  const adopting = live !== undefined && (await inspectOwnership(preflight, scope, ref, wanted));
  preflight.report(...(await inspectUnfinished(preflight, live, args.rollbackHarm)));

  const { unchanged, description } =
    live && !adopting ? await inspectRevision(preflight, scope, live, source, values) : NEW;

  const render = rendererFor(preflight, scope, args, source);
  preflight.report(...(await judgeNulls(merged, args.namespace, render)));
  const objects = unchanged ? undefined : await render(values);
  // Helm compares with the last revision that it completed.
  const base = live && ((await readDeployed(preflight, ref)) ?? live);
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
    ? inspectChange(preflight, scope.owner, recordOf(scope, args), upcoming, base)
    : declareUnchanged(preflight, scope.owner, recordOf(scope, args), base));
  const { unowned = [], spared = [] } = change ?? {};
  const unfinished = live && isUnfinished(live) ? live.revision : undefined;
  return {
    live,
    adopting,
    values,
    description,
    atRest: unchanged && description !== undefined,
    planned:
      !live || unfinished || unowned.length + spared.length > 0
        ? { missing: !live, unfinished, unowned, spared }
        : undefined,
  };
}
