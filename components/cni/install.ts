// A plugin's chart: where it goes, and what can be told of its values and objects before it is installed.
import { isDeepStrictEqual } from "node:util";
import type { Preflight } from "../addon/cluster.ts";
import type { Scope } from "../addon/scope.ts";
import { warning } from "../base/findings.ts";
import { isDeferred } from "../base/secrets.ts";
import { mergeValues, revealed, someLeaf, type Values } from "../base/values.ts";
import { localChart } from "../helm/chart.ts";
import type { ChartObject } from "../helm/manifest.ts";
import { passedValues } from "../helm/preflight/nulls.ts";
import { quotedAsIn } from "../helm/preflight/numbers.ts";
import { type ChartArgs, type ChartSource, patchesNulls, rendererFor, sourceOf } from "../helm/preflight/release.ts";
import { type LiveRelease, parseDescription, type ReleaseRef } from "../helm/records.ts";
import { sameVersion } from "../helm/rules/takeover.ts";
import { type CniPlugin, releaseRef } from "./plugin.ts";
import type { CniSpec } from "./schema.ts";

export interface PluginInstall<Spec extends CniSpec = CniSpec> {
  plugin: CniPlugin;
  scope: Scope;
  spec: Spec;
  release: ReleaseRef;
  args: ChartArgs & { namespaceLabels: Record<string, string> };
  source: ChartSource;
}

export function pluginInstall<Spec extends CniSpec>(
  plugin: CniPlugin,
  scope: Scope,
  spec: Spec,
  values: Values,
  renderValues?: Values,
): PluginInstall<Spec> {
  const release = releaseRef(plugin, spec);
  const { name, namespace } = release;
  // Agents need the host's network. Every distribution already lets kube-system have it.
  const namespaceLabels: Record<string, string> =
    namespace === "kube-system" ? {} : { "pod-security.kubernetes.io/enforce": "privileged" };
  const args = {
    release: name,
    namespace,
    namespaceLabels,
    chart: spec.chart,
    pinned: plugin.chart,
    values,
    renderValues,
  };
  return { plugin, scope, spec, release, args, source: sourceOf(args, scope.spec.allow) };
}

/** The values as the templates see them, as far as known: a local chart's own may have been edited. */
export function effectiveValues({ spec, args }: PluginInstall, defaults: Values): Values {
  const own = spec.chart.path === undefined ? {} : localChart(spec.chart.path).values;
  return revealed(mergeValues(own, defaults, args.values));
}

export interface Rendered {
  objects: ChartObject[];
  /** False where the chart and the values are the live release's, whose record has the objects. */
  changed: boolean;
}

/** The objects that this run leaves in the release. Undefined, with a warning, where that cannot be told ahead. */
export async function renderPlugin(
  preflight: Preflight,
  { scope, args, source }: PluginInstall,
  defaults: Values,
  live: LiveRelease | undefined,
): Promise<Rendered | undefined> {
  const merged = mergeValues(defaults, args.values);
  if (someLeaf([merged, source.chart], isDeferred)) {
    preflight.report(warning("values or chart hold a Pulumi Output, so where the agents run cannot be checked ahead."));
    return undefined;
  }
  const passed = passedValues(merged);
  const unchanged =
    live !== undefined &&
    (parseDescription(live.description)?.digest ?? source.digest) === source.digest &&
    sameVersion(live.chartVersion, source.version) &&
    isDeepStrictEqual(revealed(quotedAsIn(passed, live.values)), live.values);
  if (unchanged) return { objects: live.objects, changed: false };
  const render = rendererFor(preflight, scope, args, source);
  const objects = await render(patchesNulls(args, scope.spec.allow) ? merged : passed);
  return objects && { objects, changed: true };
}

/** Whether the guards can read these values. A Pulumi Output is not known until resources exist. */
export function areKnown(preflight: Preflight, key: string, values: unknown): boolean {
  const unknown = someLeaf(values, isDeferred);
  if (unknown)
    preflight.report(warning(`values.${key} holds a Pulumi Output, so its addresses cannot be checked ahead.`));
  return !unknown;
}

export function configMapIn(objects: ChartObject[] | undefined, name: string): Record<string, string> | undefined {
  const found = objects?.find(({ kind, metadata }) => kind === "ConfigMap" && metadata.name === name);
  return found?.data as Record<string, string> | undefined;
}
