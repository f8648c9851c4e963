// The part of the preview that all plugins share.
import { isDeepStrictEqual } from "node:util";
import { refusal, warning } from "../common/findings.ts";
import type { Scope } from "../common/scope.ts";
import { isDeferred } from "../common/secret.ts";
import { mergeValues, revealed, someLeaf, type Values } from "../common/values.ts";
import { localChart } from "../helm/chart.ts";
import { withoutNulls } from "../helm/nulls.ts";
import { type ChartArgs, rendererFor, type Source, sourceOf } from "../helm/plan.ts";
import { type ChartObject, type LiveRelease, parseDescription, readOwner } from "../helm/records.ts";
import { sameVersion } from "../helm/takeover.ts";
import type { Look } from "../kube/cluster.ts";
import type { Ref } from "../kube/types.ts";
import { type AddressPlan, addressFindings, type ClusterAddresses } from "./address-rules.ts";
import { versionFindings } from "./change-rules.ts";
import { isPlugin, rivalFindings } from "./installed.ts";
import { readDns } from "./network-wait.ts";
import { readAddresses, readInstalled } from "./observe.ts";
import { type CniSpec, PLUGIN_DEFAULTS, releaseOf } from "./schema.ts";
import { readUnfinishedFrom } from "./upgrade.ts";
import { asKeys } from "./words.ts";

/** A plugin's chart, and where it goes. */
export interface Target {
  scope: Scope;
  spec: CniSpec;
  release: Ref & { namespace: string };
  args: ChartArgs & { namespaceLabels: Record<string, string> };
  source: Source;
}

export function targetOf(scope: Scope, spec: CniSpec, values: Values, renderValues?: Values): Target {
  const release = releaseOf(spec);
  const { name, namespace } = release;
  // Agents need the host's network. Every distribution already lets kube-system have it.
  const namespaceLabels: Record<string, string> =
    namespace === "kube-system" ? {} : { "pod-security.kubernetes.io/enforce": "privileged" };
  const pinned = PLUGIN_DEFAULTS[spec.plugin].chart;
  const args = { release: name, namespace, namespaceLabels, chart: spec.chart, pinned, values, renderValues };
  return { scope, spec, release, args, source: sourceOf(args) };
}

/** The values as the templates see them, as far as known: a local chart's own may have been edited. */
export function effectiveValues({ spec, args }: Target, defaults: Values): Values {
  const own = spec.chart.path === undefined ? {} : localChart(spec.chart.path).values;
  return revealed(mergeValues(own, defaults, args.values));
}

/** The chart's objects, or undefined where its inputs are the live release's or it cannot be rendered ahead. */
export async function renderIfChanged(
  look: Look,
  { scope, args, source }: Target,
  defaults: Values,
  live: LiveRelease | undefined,
): Promise<ChartObject[] | undefined> {
  const values = withoutNulls(mergeValues(defaults, args.values));
  const unchanged =
    live !== undefined &&
    (parseDescription(live.description)?.digest ?? source.digest) === source.digest &&
    sameVersion(live.chartVersion, source.version) &&
    isDeepStrictEqual(revealed(values), live.values);
  return unchanged ? undefined : rendererFor(look, scope, args, source)(values);
}

/** Whether the guards can read these values. A Pulumi Output is not known until resources exist. */
export function areKnown(look: Look, key: string, values: unknown): boolean {
  const unknown = someLeaf(values, isDeferred);
  if (unknown) look.report(warning(`values.${key} holds a Pulumi Output, so its addresses cannot be checked ahead.`));
  return !unknown;
}

export function configMapIn(objects: ChartObject[] | undefined, name: string): Record<string, string> | undefined {
  const found = objects?.find(({ kind, metadata }) => kind === "ConfigMap" && metadata.name === name);
  return found?.data as Record<string, string> | undefined;
}

export interface Observed {
  plan: AddressPlan;
  livePlan: AddressPlan | undefined;
  release: LiveRelease | undefined;
  /** The version that runs, for an installation that Helm knows nothing of. */
  runningVersion: string | undefined;
  agents: Ref;
  taken?: ClusterAddresses["taken"];
}

async function inspectRivals(look: Look, { scope, spec, release }: Target): Promise<void> {
  const installed = await readInstalled(look);
  const owners = await Promise.all(
    installed.map(({ cni, home }) =>
      isPlugin(cni) && home?.release ? readOwner(look, { name: home.release, namespace: home.namespace }) : undefined,
    ),
  );
  const previous = installed.find(({ cni }, index) => cni !== spec.plugin && owners[index] === scope.owner);
  look.report(...rivalFindings(installed, spec.plugin, release, previous));
}

async function inspectVersion(look: Look, { spec, source }: Target, { release, runningVersion, agents }: Observed) {
  const live = release?.chartVersion ?? runningVersion;
  if (live === undefined || sameVersion(live, source.version)) return;
  if (release === undefined && (spec.chart.version ?? spec.chart.path) === undefined) {
    const message = `${spec.plugin} ${live} is running, and the default chart is ${source.version}. To keep it, add:`;
    look.report(refusal(message + asKeys({ chart: { version: live } }), "adopt-changes"));
  }
  const unfinishedFrom = release && (await readUnfinishedFrom(look, release, agents, source.version));
  look.report(...versionFindings({ plugin: spec.plugin, wanted: source.version, live, unfinishedFrom }));
}

/** Runs the guards that all plugins share. */
export async function inspectNetwork(look: Look, target: Target, found: Observed): Promise<void> {
  const [cluster, dns] = await Promise.all([readAddresses(look), readDns(look)]);
  await inspectRivals(look, target);
  const taken = [...cluster.taken, ...(found.taken ?? [])];
  look.report(...addressFindings(found.plan, { ...cluster, taken }, found.livePlan));
  await inspectVersion(look, target, found);
  if (dns.length === 0)
    look.report(warning("No workload is labelled k8s-app=kube-dns, so there is no cluster DNS to wait for."));
}
