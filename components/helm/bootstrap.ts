import type * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../common/dynamic.ts";
import type { Scope } from "../common/scope.ts";
import type { Look } from "../kube/cluster.ts";
import { sharedNamespace } from "../kube/namespace.ts";
import { readWorkloads, workloadsIn } from "./health.ts";
import { helmRelease, type InstallArgs } from "./install.ts";
import { inspectRelease, type Plan, rendererFor, type Source, sourceOf } from "./plan.ts";
import { readDeployed, readOwner, readRelease } from "./records.ts";
import type { ObjectRef } from "./unmarked.ts";

interface Found {
  /** Unset when the release is someone else's, and stays out of the state. */
  plan?: Plan;
  frozen?: boolean;
  workloads: ObjectRef[];
}

async function inspectBootstrap(look: Look, scope: Scope, args: InstallArgs, source: Source): Promise<Found> {
  const ref = { namespace: args.namespace, name: args.release };
  const live = await readDeployed(look, ref);
  if (live) {
    if ((await readOwner(look, ref)) !== scope.owner) return { workloads: [] };
    const plan = { live, adopting: false, values: args.values, description: live.description, orders: undefined };
    return { plan, frozen: true, workloads: [] };
  }
  // Argo CD keeps no Helm record, so the workloads tell whether the chart is there.
  const workloads = workloadsIn((await rendererFor(look, scope, args, source)(args.values)) ?? [], args.namespace);
  const failedBefore = (await readRelease(look, ref)) !== undefined;
  if (!failedBefore && (await readWorkloads(look, workloads)).some(Boolean)) return { workloads };
  return { plan: await inspectRelease(look, scope, args, source), workloads: [] };
}

/** Installs a chart when it is absent. From then on it is only checked for health, and never changed or removed. */
export function bootstrapChart(scope: Scope, args: InstallArgs): pulumi.Resource {
  const source = sourceOf(args);
  const namespace = sharedNamespace(scope, args.namespace, args.namespaceLabels);
  const found = scope.inspect((look) => inspectBootstrap(look, scope, args, source));
  const dependsOn = found.then((seen) => {
    if (seen && !seen.plan) return [namespace];
    return [
      helmRelease(scope, args, source, Promise.resolve(seen?.plan), seen?.frozen ? { ignoreChanges: ["*"] } : {}),
    ];
  });
  const release = { namespace: args.namespace, name: args.release };
  const handedOver = found.then((seen) => ({ workloads: seen?.workloads ?? [] }));
  return new KeelsonResource(
    scope,
    "helm",
    "Rollout",
    `${release.namespace}/${release.name}`,
    { release, handedOver },
    { dependsOn },
  );
}
