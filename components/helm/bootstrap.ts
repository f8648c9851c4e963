import type * as pulumi from "@pulumi/pulumi";
import type { Scope } from "../common/scope.ts";
import { isDeferred, SecretText } from "../common/secret.ts";
import { someLeaf } from "../common/values.ts";
import type { Look } from "../kube/cluster.ts";
import { sharedNamespace } from "../kube/namespace.ts";
import type { ObjectRef } from "../kube/types.ts";
import { releaseId } from "../plan/holders.ts";
import { readWorkloads, workloadsIn } from "./health.ts";
import { helmRelease, holdRelease, type InstallArgs, releaseTask } from "./install.ts";
import { inspectRelease, type Plan, rendererFor, type Source, sourceOf } from "./plan.ts";
import { readDeployed, readRelease, readWritten } from "./records.ts";

/** Takes the place of the chart's digest. Such a release is retained, so it can leave the state unharmed. */
const BOOTSTRAPPED = "bootstrap";

interface Found {
  /** Unset when the release stays out of the state. */
  plan?: Plan;
  frozen?: boolean;
  workloads: ObjectRef[];
}

async function inspectBootstrap(look: Look, scope: Scope, args: InstallArgs, source: Source): Promise<Found> {
  const ref = { namespace: args.namespace, name: args.release };
  const live = await readDeployed(look, ref);
  if (live) {
    const written = await readWritten(look, ref);
    // Were it missing from the state, Pulumi would import its values in clear, and nothing would ever replace them.
    const holdsSecrets = someLeaf(args.values, (leaf) => leaf instanceof SecretText || isDeferred(leaf));
    const staysOut = written?.owner !== scope.owner || (written.digest === BOOTSTRAPPED && holdsSecrets);
    // One that the state does not retain yet would be uninstalled by leaving it.
    const former = (await scope.cluster.formerHolders).get(releaseId(ref));
    if (staysOut && (!former || former.keep)) return { workloads: [] };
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
  const source = { ...sourceOf(args), digest: BOOTSTRAPPED };
  const namespace = sharedNamespace(scope, args.namespace, args.namespaceLabels);
  holdRelease(scope, args);
  const found = scope.inspect((look) => inspectBootstrap(look, scope, args, source));
  const dependsOn = found.then((seen) => {
    if (seen && !seen.plan) return [namespace];
    const extra = seen?.frozen ? { ignoreChanges: ["*"] } : {};
    return [helmRelease(scope, { ...args, installOnly: true }, source, Promise.resolve(seen?.plan), extra).guard];
  });
  const handedOver = found.then((seen) => ({ workloads: seen?.workloads ?? [] }));
  return releaseTask(scope, "Rollout", args, { handedOver }, dependsOn);
}
