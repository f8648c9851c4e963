import { hash } from "node:crypto";
import { isAbsolute } from "node:path";
import type * as k8s from "@pulumi/kubernetes";
import { Release } from "@pulumi/kubernetes/helm/v3/release.js";
import * as pulumi from "@pulumi/pulumi";
import { dynamicType, KeelsonResource } from "../addon/dynamic.ts";
import { sharedNamespace } from "../addon/namespace.ts";
import { toInputs } from "../addon/options.ts";
import { peek } from "../addon/pulumi-internals.ts";
import type { Scope } from "../addon/scope.ts";
import { SecretText } from "../base/secrets.ts";
import { mergeValues, revealed, someLeaf } from "../base/values.ts";
import { durationMs } from "../config/schema.ts";
import { refText } from "../kube/types.ts";
import { failureHooks } from "./failure.ts";
import { postRendererPath, servePostRenderer } from "./post-render.ts";
import { type Inspected, inspectRelease } from "./preflight/inspect.ts";
import { PASSES_NULLS, passedValues } from "./preflight/nulls.ts";
import {
  type ChartArgs,
  type ChartSource,
  exceptedIn,
  forcingDescription,
  patchesNulls,
  recordOf,
  sourceOf,
} from "./preflight/release.ts";
import { postRenderOf } from "./preflight/upcoming.ts";
import { MAX_HISTORY } from "./records.ts";
import { discardDownloads } from "./render.ts";
import { secretPaths, withPathHashes } from "./rules/secrets.ts";
import type { ChartSpec } from "./schema.ts";

export interface InstallArgs extends ChartArgs {
  namespaceLabels?: Record<string, string>;
  dependsOn?: pulumi.Resource[];
  /** Resolves to a reason when this run must upgrade the release although nothing in it changed. */
  upgradeBecause?: Promise<string | undefined>;
  /** Set to false where readiness means something other than the release's workloads. */
  rollout?: boolean;
  /** Where unreachable nodes stall a DaemonSet, the wait replaces its other pods one at a time. */
  pastUnreachable?: boolean;
  /** The release is never upgraded. */
  installOnly?: boolean;
}

export interface Installed {
  release: k8s.helm.v3.Release;
  revision: pulumi.Output<number>;
  version: pulumi.Output<string>;
  /** The last resource: the strict rollout wait, unless that is turned off. */
  ready: pulumi.Resource;
}

function chartInputs(chart: ChartSpec): k8s.helm.v3.ReleaseArgs {
  const { path, repo, name = "", version, username, password, caFile } = chart;
  // Without the dot, Helm would take a missing `charts/ovn` for chart `ovn` of a repository `charts`.
  if (path !== undefined) return { chart: isAbsolute(path) || /^\.\.?\//.test(path) ? path : `./${path}` };
  const secret = (text: unknown) => (text === undefined ? undefined : pulumi.secret(revealed(text) as string));
  const repositoryOpts = { repo, caFile, username: secret(username), password: secret(password) };
  return { chart: name, version, repositoryOpts: (repo ?? caFile) === undefined ? undefined : repositoryOpts };
}

export function releaseTask(
  scope: Scope,
  kind: string,
  args: ChartArgs,
  inputs: object,
  dependsOn: pulumi.ResourceOptions["dependsOn"],
  extra: pulumi.CustomResourceOptions = {},
): pulumi.Resource {
  const release = { namespace: args.namespace, name: args.release };
  const identity = refText(release);
  const aliases = [scope.cluster.formerUrn(dynamicType("helm", kind), scope.childName(identity))];
  return new KeelsonResource(scope, "helm", kind, identity, { release, ...inputs }, { dependsOn, aliases, ...extra });
}

/** These say how to upgrade. An upgrade runs the chart's hooks and may restart pods, which they alone are no reason for. */
const MANNER = ["timeout", "skipAwait", "skipCrds", "disableWebhooks", "disableCRDHooks", "allowNullValues"];

/** Pulumi can neither install over a live release nor upgrade one that is gone. */
function importOrReinstall(inspected: Promise<Inspected | undefined>): pulumi.ResourceTransform {
  return async ({ props, opts }) => {
    const found = await inspected;
    if (!found) return undefined;
    const { live, values, atRest, planned } = found;
    if (!live || planned?.reinstall)
      return { props, opts: { ...opts, replaceOnChanges: ["description"], deleteBeforeReplace: true } };
    const ignoreChanges = [...(opts.ignoreChanges ?? []), ...(atRest ? MANNER : [])];
    // A preview would print imported values with --json. Without the import it shows a create, from the config alone.
    const hidden = pulumi.runtime.isDryRun() && secretPaths(live, values).length > 0;
    return { props, opts: { ...opts, import: hidden ? undefined : refText(live), ignoreChanges } };
  };
}

/** The path of a post-renderer that works until `done`. Undefined for a release that needs none. */
function postRenderer(
  scope: Scope,
  args: InstallArgs,
  source: ChartSource,
  inspected: Promise<Inspected | undefined>,
  done: () => Promise<unknown>,
) {
  if (!args.patches?.length && !patchesNulls(args, scope.spec.allow)) return undefined;
  const path = postRendererPath(`${scope.owner} ${scope.childName(`${args.namespace}/${args.release}`)}`);
  return inspected.then(async (found) => {
    if (!found || pulumi.runtime.isDryRun()) return path;
    const stop = await servePostRenderer(path, postRenderOf(scope, args, source, found.meant));
    done().then(stop, stop);
    return path;
  });
}

/**
 * Pulumi's Helm release for a plan. Helm's own wait is off unless hooks need it: it is too lenient, and leaves a killed
 * run pending for longer.
 */
export function helmRelease(
  scope: Scope,
  args: InstallArgs,
  source: ChartSource,
  inspected: Promise<Inspected | undefined>,
  extra: pulumi.CustomResourceOptions = {},
): { release: k8s.helm.v3.Release; guard: pulumi.Resource; hooks: pulumi.CustomResourceOptions } {
  const { release: name, namespace } = args;
  const identity = scope.childName(`${namespace}/${name}`);
  const dependsOn = [sharedNamespace(scope, namespace, args.namespaceLabels), ...(args.dependsOn ?? [])];
  const values = inspected.then((found) => {
    if (found) return found.values;
    return typeof args.defaults === "function" ? pulumi.unknown : passedValues(mergeValues(args.defaults, args.values));
  });
  const described = Promise.all([inspected, args.upgradeBecause]).then(([found, reason]) =>
    withPathHashes((reason ? undefined : found?.description) ?? forcingDescription(scope, source, found?.live), found),
  );
  // It holds a hash of the patches, from which a short secret could be guessed.
  const description = someLeaf(args.patches, (leaf) => leaf instanceof SecretText)
    ? pulumi.secret(described)
    : described;
  const runner = inspected.then((found) => found?.hookRunner);
  const hooksOff = runner.then((one) => one === "keelson" || undefined) as Promise<boolean>;
  const inputs: k8s.helm.v3.ReleaseArgs = {
    ...chartInputs(source.chart),
    name,
    namespace,
    description,
    values: toInputs(values) as k8s.helm.v3.ReleaseArgs["values"],
    // Without it the providers that drop nulls also drop empty lists. The others warn of it.
    allowNullValues: PASSES_NULLS ? undefined : true,
    resetValues: true,
    // Lets an install reuse the name of a release that is recorded as uninstalled.
    replace: true,
    skipAwait: runner.then((one) => one !== "helm after its wait"),
    // The first turns off the hooks of an install, and the second those of an upgrade.
    disableWebhooks: hooksOff,
    disableCRDHooks: hooksOff,
    skipCrds: args.crds === "skip" || undefined,
    postrender: postRenderer(scope, args, source, inspected, () => peek(release.urn)),
    maxHistory: MAX_HISTORY,
    timeout: durationMs(scope.spec.timeout) / 1000,
  };
  const upgrade = args.installOnly
    ? undefined
    : pulumi
        .all([inputs.version, description, inputs.values])
        .apply((all) => hash("sha256", JSON.stringify(all)).slice(0, 12));
  const around = { keep: scope.keep, deletesData: scope.deletesData, upgrade };
  const planned = inspected.then((found) => found?.planned);
  const crds = args.installOnly ? undefined : inspected.then((found) => found?.crds);
  const preparation = releaseTask(scope, "Groundwork", args, { ...around, planned, crds }, dependsOn, {
    retainOnDelete: false,
    hideDiffs: ["planned.crds"],
  });
  const aliases = [scope.cluster.formerUrn("kubernetes:helm.sh/v3:Release", identity)];
  const hooks = failureHooks(scope, args, inspected);
  const options = {
    ...hooks,
    dependsOn: [preparation, ...dependsOn],
    aliases,
    transforms: [importOrReinstall(inspected)],
    ...extra,
  };
  // A refresh copies the live values into the outputs, with whatever `helm upgrade --set` has added.
  const release: Release = new Release(
    identity,
    inputs,
    scope.options({ ...options, additionalSecretOutputs: ["values"] }),
  );
  return { release, hooks, guard: releaseTask(scope, "UninstallGuard", args, around, [release]) };
}

export function holdRelease(scope: Scope, args: ChartArgs): void {
  const record = recordOf(scope, args);
  scope.cluster.holders.set(record.id, record);
}

/** Installs, adopts or upgrades a chart, and waits until its workloads have really rolled out. */
export function installChart(scope: Scope, args: InstallArgs): Installed {
  const source = sourceOf(args, scope.spec.allow);
  const inspected = scope
    .inspect((preflight) => inspectRelease(preflight, scope, args, source))
    .finally(() => discardDownloads(scope));
  const { release, guard, hooks } = helmRelease(scope, args, source, inspected);
  holdRelease(scope, args);
  const revision = release.status.revision as pulumi.Output<number>;
  const awaited = { revision, waitExcept: exceptedIn(scope, args), pastUnreachable: args.pastUnreachable };
  const ready = args.rollout === false ? guard : releaseTask(scope, "Rollout", args, awaited, [guard], hooks);
  return { release, revision, version: pulumi.output(source.version), ready };
}
