import type * as pulumi from "@pulumi/pulumi";
import type { Preflight } from "../addon/cluster.ts";
import { sharedNamespace } from "../addon/namespace.ts";
import type { Scope } from "../addon/scope.ts";
import { isDeferred, SecretText } from "../base/secrets.ts";
import { someLeaf } from "../base/values.ts";
import type { ObjectRef } from "../kube/types.ts";
import { helmRelease, holdRelease, type InstallArgs, releaseTask } from "./install.ts";
import { releaseId } from "./ownership.ts";
import { type Inspected, inspectRelease } from "./preflight/inspect.ts";
import { type ChartSource, rendererFor, sourceOf } from "./preflight/release.ts";
import { RELEASE_HOLDER } from "./preflight/removal.ts";
import { readDeployed, readRelease, readWritten } from "./records.ts";
import { readWorkloads, workloadsIn } from "./tasks/rollout.ts";

/** Takes the place of the chart's digest. Such a release is retained, so it can leave the state unharmed. */
const BOOTSTRAPPED = "bootstrap";

interface Found {
  /** Unset when the release stays out of the state. */
  inspected?: Inspected;
  frozen?: boolean;
  workloads: ObjectRef[];
}

async function inspectBootstrap(
  preflight: Preflight,
  scope: Scope,
  args: InstallArgs,
  source: ChartSource,
): Promise<Found> {
  const ref = { namespace: args.namespace, name: args.release };
  const live = await readDeployed(preflight, ref);
  if (live) {
    const written = await readWritten(preflight, ref);
    // Were it missing from the state, Pulumi would import its values in clear, and nothing would ever replace them.
    const holdsSecrets = someLeaf(args.values, (leaf) => leaf instanceof SecretText || isDeferred(leaf));
    const staysOut = written?.owner !== scope.owner || (written.digest === BOOTSTRAPPED && holdsSecrets);
    // One that the state does not retain yet would be uninstalled by leaving it.
    const former = await scope.cluster.formerHolder(RELEASE_HOLDER, releaseId(ref));
    if (staysOut && (!former || former.keep)) return { workloads: [] };
    const { values } = args;
    const inspected = { client: preflight.client, live, values, meant: values, description: live.description };
    return { inspected, frozen: true, workloads: [] };
  }
  // Argo CD keeps no Helm record, so the workloads tell whether the chart is there.
  const workloads = workloadsIn((await rendererFor(preflight, scope, args, source)(args.values)) ?? [], args.namespace);
  const failedBefore = (await readRelease(preflight, ref)) !== undefined;
  if (!failedBefore && (await readWorkloads(preflight, workloads)).some(Boolean)) return { workloads };
  return { inspected: await inspectRelease(preflight, scope, args, source), workloads: [] };
}

/** Installs a chart when it is absent. From then on it is only checked for health, and never changed or removed. */
export function bootstrapChart(scope: Scope, args: InstallArgs): pulumi.Resource {
  const source = { ...sourceOf(args), digest: BOOTSTRAPPED };
  const namespace = sharedNamespace(scope, args.namespace, args.namespaceLabels);
  holdRelease(scope, args);
  const found = scope.inspect((preflight) => inspectBootstrap(preflight, scope, args, source));
  const dependsOn = found.then((seen) => {
    if (seen && !seen.inspected) return [namespace];
    const extra = seen?.frozen ? { ignoreChanges: ["*"] } : {};
    return [helmRelease(scope, { ...args, installOnly: true }, source, Promise.resolve(seen?.inspected), extra).guard];
  });
  const handedOver = found.then((seen) => ({ workloads: seen?.workloads ?? [] }));
  return releaseTask(scope, "Rollout", args, { handedOver }, dependsOn);
}
