// Renders what a release is about to become, and the other renderings that explain it.
import type { Preflight } from "../../addon/cluster.ts";
import { CRD_KIND } from "../../addon/plan/fates.ts";
import type { Scope } from "../../addon/scope.ts";
import { KeelsonError } from "../../base/errors.ts";
import { isDeferred } from "../../base/secrets.ts";
import { someLeaf, type Values, withoutNulls } from "../../base/values.ts";
import { groupKindOf } from "../../kube/types.ts";
import { type ChartTraits, traitsOf, UNKNOWN_TRAITS } from "../chart.ts";
import type { ChartObject } from "../manifest.ts";
import { applyPatches, judgeTargets } from "../patches.ts";
import type { PostRender } from "../post-render.ts";
import { type LiveRelease, parseDescription } from "../records.ts";
import { pathOfChart } from "../render.ts";
import { sameVersion } from "../rules/takeover.ts";
import { type ChartSpec, ociDigestOf } from "../schema.ts";
import type { Upcoming } from "./forecast.ts";
import { applyEdits, editsOfNulls, judgeNulls, nullPaths } from "./nulls.ts";
import { preserveNumbers } from "./numbers.ts";
import { type ChartArgs, type ChartSource, patched, patchesNulls, renderAs, rendererFor } from "./release.ts";

export interface UpcomingWithHooks extends Upcoming {
  hooks: ChartObject[];
  traits: ChartTraits;
}

/** A chart that cannot be rendered has been reported once already. */
function unlessFailed<T>(rendering: Promise<T>): Promise<T | undefined> {
  return rendering.catch((error) => (error instanceof KeelsonError ? undefined : Promise.reject(error)));
}

/** Known once the chart has been rendered. */
async function traitsFor(scope: Scope, { chart }: ChartSource, values: Values): Promise<ChartTraits> {
  const path = await pathOfChart(scope, chart);
  return path === undefined ? UNKNOWN_TRAITS : traitsOf(path, values);
}

/** The installed chart, where it can still be had. */
function installedChart({ chart, name, version, digest }: ChartSource, live: LiveRelease): ChartSpec | undefined {
  const isSame = parseDescription(live.description)?.digest.split("+")[0] === digest.split("+")[0];
  if (chart.path !== undefined) {
    // Who else installed it left no digest, so the version has to do.
    const seemsSame =
      !parseDescription(live.description) && name === live.chartName && sameVersion(version, live.chartVersion);
    return isSame || seemsSame ? chart : undefined;
  }
  if (name !== live.chartName) return undefined;
  if (ociDigestOf(chart) ? isSame : sameVersion(version, live.chartVersion)) return chart;
  return { ...chart, name: chart.name?.replace(/(:[^/@]+)?@.*/, ""), version: live.chartVersion };
}

async function renderInstalled(scope: Scope, args: ChartArgs, source: ChartSource, live: LiveRelease) {
  const [before, after] = [parseDescription(live.description)?.digest, source.digest].map((one) => one?.split("+")[1]);
  const chart = installedChart(source, live);
  if (!chart || (before !== undefined && before !== after)) return undefined;
  const { objects } = await renderAs(scope, args, chart, live.values);
  return before === undefined ? objects : patched(scope, args, objects);
}

export async function renderUpcoming(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  source: ChartSource,
  given: Values,
  installed: LiveRelease | undefined,
): Promise<UpcomingWithHooks | undefined> {
  const first = await rendererFor(preflight, scope, args, source)(given);
  if (!first) return undefined;
  const render = async (values: Values, attempt?: number) =>
    patched(scope, args, (await renderAs(scope, args, source.chart, values, { attempt })).objects);
  const { values, findings } = await preserveNumbers({
    values: given,
    objects: first,
    installed: installed?.objects,
    render: (other) => unlessFailed(render(other)),
  });
  const { objects, hooks } = await renderAs(scope, args, source.chart, values);
  preflight.report(...findings, ...judgeTargets(objects, args.patches ?? [], args.namespace));
  const traits = await traitsFor(scope, source, values);
  return {
    release: { namespace: args.namespace, name: args.release },
    source,
    values,
    secrets: args.patches,
    objects: patched(scope, args, objects),
    hooks,
    traits,
    looksUp: traits.looksUp,
    announced: args.announced,
    replacing: args.replacing,
    renderAgain: () => unlessFailed(render(values, 2)),
    renderInstalled: (live) => unlessFailed(renderInstalled(scope, args, source, live)),
  };
}

/** The CRDs in the crds/ folders of the chart and its enabled subcharts. Undefined where it cannot be rendered ahead. */
export async function renderCrdFolder(scope: Scope, args: ChartArgs, source: ChartSource, values: Values) {
  if (someLeaf([values, source.chart], isDeferred)) return undefined;
  const plain = await unlessFailed(renderAs(scope, args, source.chart, values));
  if (!plain) return undefined;
  if (!(await traitsFor(scope, source, values)).hasCrdFolder) return [];
  const { objects } = await renderAs(scope, args, source.chart, values, { crds: true });
  // Helm puts them first.
  const folder = objects.slice(0, objects.length - plain.objects.length);
  const crds = folder.filter((object) => groupKindOf(object) === CRD_KIND);
  return [...new Map(crds.toReversed().map((crd) => [crd.metadata.name, crd])).values()].toReversed();
}

function nullEdits(scope: Scope, args: ChartArgs, { chart }: ChartSource, values: Values) {
  const render = async (given: Values, attempt?: number) =>
    (await renderAs(scope, args, chart, given, { attempt })).objects;
  return editsOfNulls(values, args.namespace, render);
}

/** Refuses the nulls that the provider would drop, where that matters. */
export async function inspectNulls(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  source: ChartSource,
  values: Values,
): Promise<void> {
  if (nullPaths(values).length === 0) return;
  const objects = await rendererFor(preflight, scope, args, source)(withoutNulls(values));
  const edits = objects && (await unlessFailed(nullEdits(scope, args, source, values)));
  const { namespace, patches } = args;
  if (edits) preflight.report(...judgeNulls(values, edits, { objects, namespace, patchable: patches !== undefined }));
}

/** What is done to the objects that Helm has rendered, before it applies them. */
export function postRenderOf(scope: Scope, args: ChartArgs, source: ChartSource, values: Values): PostRender {
  return async (objects) => {
    const withNulls = patchesNulls(args, scope.spec.allow);
    if (withNulls && someLeaf(values, isDeferred))
      throw new KeelsonError("A null cannot be patched in beside a Pulumi Output in values. Use patches instead.");
    const edits = withNulls ? await nullEdits(scope, args, source, values) : [];
    return applyPatches(applyEdits(objects, edits, args.namespace), args.patches ?? [], args.namespace);
  };
}
