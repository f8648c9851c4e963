import { isAbsolute } from "node:path";
import type * as k8s from "@pulumi/kubernetes";
import { Release } from "@pulumi/kubernetes/helm/v3/release.js";
import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../common/dynamic.ts";
import { toInputs } from "../common/inputs.ts";
import { durationMs } from "../common/schema.ts";
import type { Scope } from "../common/scope.ts";
import { mergeValues, revealed } from "../common/values.ts";
import { sharedNamespace } from "../kube/namespace.ts";
import { credentialPaths } from "./credentials.ts";
import { withoutNulls } from "./nulls.ts";
import { type ChartArgs, forcingDescription, inspectRelease, type Plan, type Source, sourceOf } from "./plan.ts";
import { MAX_HISTORY } from "./records.ts";
import type { ChartSpec } from "./schema.ts";

export interface InstallArgs extends ChartArgs {
  namespaceLabels?: Record<string, string>;
  dependsOn?: pulumi.Resource[];
  /** Resolves to a reason when this run must upgrade the release although nothing in it changed. */
  upgradeBecause?: Promise<string | undefined>;
  /** Set to false where readiness means something other than the release's workloads. */
  rollout?: boolean;
}

export interface Installed {
  release: k8s.helm.v3.Release;
  revision: pulumi.Output<number>;
  version: pulumi.Output<string>;
  /** The last resource: the strict rollout wait, unless that is turned off. */
  ready: pulumi.Resource;
}

function chartInputs({
  path,
  repo,
  name = "",
  version,
  username,
  password,
  caFile,
}: ChartSpec): k8s.helm.v3.ReleaseArgs {
  // Without the dot, Helm would take a missing `charts/ovn` for chart `ovn` of a repository `charts`.
  if (path !== undefined) return { chart: isAbsolute(path) || /^\.\.?\//.test(path) ? path : `./${path}` };
  const secret = (text: unknown) => (text === undefined ? undefined : pulumi.secret(revealed(text) as string));
  const repositoryOpts = { repo, caFile, username: secret(username), password: secret(password) };
  return { chart: name, version, repositoryOpts: (repo ?? caFile) === undefined ? undefined : repositoryOpts };
}

/** Pulumi can neither install over a live release nor upgrade one that is gone. */
function importOrReinstall(plan: Promise<Plan | undefined>): pulumi.ResourceTransform {
  return async ({ props, opts }) => {
    const found = await plan;
    if (!found) return undefined;
    const { live, adopting } = found;
    if (!live) return { props, opts: { ...opts, replaceOnChanges: ["description"], deleteBeforeReplace: true } };
    const hideDiffs = adopting && credentialPaths(live.values).length > 0 ? ["values"] : opts.hideDiffs;
    return { props, opts: { ...opts, import: `${live.namespace}/${live.name}`, hideDiffs } };
  };
}

/** Pulumi's Helm release for a plan. Helm's own wait is off: it is too lenient, and leaves a killed run pending for longer. */
export function helmRelease(
  scope: Scope,
  args: InstallArgs,
  source: Source,
  plan: Promise<Plan | undefined>,
  extra: pulumi.CustomResourceOptions = {},
): k8s.helm.v3.Release {
  const { release: name, namespace } = args;
  const identity = `${namespace}/${name}`;
  const dependsOn = [sharedNamespace(scope, namespace, args.namespaceLabels), ...(args.dependsOn ?? [])];
  const orders = plan.then((found) => found?.orders);
  const groundwork = new KeelsonResource(
    scope,
    "helm",
    "Groundwork",
    identity,
    { release: { namespace, name }, orders },
    { dependsOn },
  );
  const values = plan.then((found) => {
    if (found) return found.values;
    return typeof args.defaults === "function" ? pulumi.unknown : withoutNulls(mergeValues(args.defaults, args.values));
  });
  const description = Promise.all([plan, args.upgradeBecause]).then(
    ([found, reason]) => (reason ? undefined : found?.description) ?? forcingDescription(scope, source, found?.live),
  );
  const inputs: k8s.helm.v3.ReleaseArgs = {
    ...chartInputs(source.chart),
    name,
    namespace,
    description,
    values: toInputs(values) as k8s.helm.v3.ReleaseArgs["values"],
    // Without it the provider also drops empty lists.
    allowNullValues: true,
    resetValues: true,
    // Lets an install reuse the name of a release that is recorded as uninstalled.
    replace: true,
    skipAwait: true,
    maxHistory: MAX_HISTORY,
    timeout: durationMs(scope.spec.timeout) / 1000,
  };
  const options = { dependsOn: [groundwork, ...dependsOn], transforms: [importOrReinstall(plan)], ...extra };
  return new Release(scope.childName(identity), inputs, scope.options(options));
}

/** Installs, adopts or upgrades a chart, and waits until its workloads have really rolled out. */
export function installChart(scope: Scope, args: InstallArgs): Installed {
  const source = sourceOf(args);
  const plan = scope.inspect((look) => inspectRelease(look, scope, args, source));
  const release = helmRelease(scope, args, source, plan);
  const ref = { namespace: args.namespace, name: args.release };
  const identity = `${ref.namespace}/${ref.name}`;
  const revision = release.status.revision as pulumi.Output<number>;
  const deletesData = scope.spec.onRemove === "delete";
  const guard = new KeelsonResource(
    scope,
    "helm",
    "UninstallGuard",
    identity,
    { release: ref, deletesData },
    { dependsOn: [release] },
  );
  const ready =
    args.rollout === false
      ? guard
      : new KeelsonResource(scope, "helm", "Rollout", identity, { release: ref, revision }, { dependsOn: [guard] });
  return { release, revision, version: pulumi.output(source.version), ready };
}
