// What follows a failed install or upgrade. Pulumi runs nothing that depends on a failed resource, so this is its
// error hook, which runs in the program.
import * as pulumi from "@pulumi/pulumi";
import { isMocked, showStatus } from "../addon/pulumi-internals.ts";
import type { Scope } from "../addon/scope.ts";
import { messageOf } from "../base/errors.ts";
import { masked } from "../base/values.ts";
import { durationMs } from "../config/schema.ts";
import type { Client } from "../kube/client.ts";
import { freshView } from "../kube/view.ts";
import { explainObjects } from "../wait/explain.ts";
import { waitFor } from "../wait/loop.ts";
import { refOf, releaseHolder, releaseId } from "./ownership.ts";
import type { Inspected } from "./preflight/inspect.ts";
import { type ChartArgs, exceptedIn, recordOf } from "./preflight/release.ts";
import { RELEASE_HOLDER } from "./preflight/removal.ts";
import { type LiveRelease, readRelease } from "./records.ts";
import { hooksFor } from "./rules/hooks.ts";
import { rollBack } from "./tasks/rollback.ts";
import { keepInRecord } from "./tasks/uninstall.ts";

/** Helm says only that a hook failed or that time ran out, and the provider calls every failure a timeout. */
async function explainHelm(client: Client, failed: LiveRelease, { hookRunner }: Inspected): Promise<string> {
  const reason = failed.description
    .replace(/^\w+ ".*?" failed: /, "")
    .replace(/\s+/g, " ")
    .trim();
  const [event] = /(pre|post)-(install|upgrade)/.exec(reason) ?? [];
  const heldBack = !event && hookRunner === "helm after its wait" && /timed out|deadline/.test(reason);
  const suspects = event ? hooksFor(failed.hooks, event) : heldBack ? failed.objects : [];
  const details = await explainObjects(
    freshView(client),
    suspects.map((object) => refOf(object, failed.namespace)),
  );
  const cure = heldBack
    ? "Its post hooks wait for its pods. Fix those, or set postHooks: immediately if the pods need the hooks."
    : `Fix the cause and run \`pulumi up\` again${event ? ", which runs the hooks again" : ""}.`;
  return [`${releaseId(failed)} failed at revision ${failed.revision}: ${reason}\n${cure}`, ...details].join("\n  ");
}

/** Helm cannot record this failure either, so only the provider's error tells of it. */
const RECORD_TOO_LARGE = /Secret "sh\.helm\.release\.\S+" is invalid: data: Too long/;
const SHRINK_RECORD =
  "does not fit into Helm's record, a Secret of at most 1 MiB that holds the chart's files and all that it renders. " +
  "Move its CRDs to keelson:manifests, or list the files that it does not need in .helmignore.";

async function restore(scope: Scope, args: ChartArgs, found: Inspected, from: LiveRelease): Promise<string> {
  const { client, healthy: to } = found;
  const label = scope.key;
  if (!to) return `${label}: ${releaseId(from)} has no earlier revision to roll back to, and is left as it is.`;
  const rollback = { owner: scope.owner, addon: label, to, from, except: exceptedIn(scope, args) };
  const memory = new Map();
  const timeoutMs = durationMs(scope.spec.timeout);
  return waitFor({
    client,
    label,
    timeoutMs,
    report: showStatus,
    judge: (read) => rollBack(read, memory, rollback),
  }).then(
    () =>
      `${label}: the upgrade failed, so ${releaseId(from)} was rolled back to revision ${to.revision} (${to.chartName} ${to.chartVersion}), which is healthy. Correct or revert the change.`,
    (error) => `${messageOf(error)}\nThis was in the rollback of ${releaseId(from)} to revision ${to.revision}.`,
  );
}

/** The task that guards an uninstall comes after the release. Until it exists, `destroy` would delete the claims. */
async function keepData(scope: Scope, args: ChartArgs, client: Client): Promise<void> {
  const record = recordOf(scope, args);
  if ((await scope.cluster.formerHolder(RELEASE_HOLDER, record.id))?.unguarded === false) return;
  const latest = await readRelease(client, record.release);
  const holder = releaseHolder({ ...record, keep: false }, "uninstall");
  const verdict = latest && (await keepInRecord(client, scope.owner, holder, latest, { canRefuse: false }));
  if (verdict?.state === "acting") await verdict.act(client);
}

/** For the Helm release and the wait that follows it. */
export function failureHooks(
  scope: Scope,
  args: ChartArgs,
  inspected: Promise<Inspected | undefined>,
): pulumi.CustomResourceOptions {
  if (pulumi.runtime.isDryRun() || isMocked()) return {};
  const release = { namespace: args.namespace, name: args.release };
  const tell = (message: string) => pulumi.log.warn(masked(message, [args.values, args.patches]));
  async function react(helmFailed: boolean): Promise<void> {
    const found = await inspected;
    if (found && helmFailed) await keepData(scope, args, found.client);
    const latest = found && (await readRelease(found.client, release));
    if (!found || !latest || latest.uid === found.live?.uid) return;
    if (latest.status === "failed") await tell(`${scope.key}: ${await explainHelm(found.client, latest, found)}`);
    if (args.onFailure === "rollback") await tell(await restore(scope, args, found, latest));
  }
  const hook = new pulumi.ErrorHook(scope.childName(releaseId(release)), async ({ failedOperation, type, errors }) => {
    if (RECORD_TOO_LARGE.test(errors[0] ?? "")) await tell(`${scope.key}: ${releaseId(release)} ${SHRINK_RECORD}`);
    // An error thrown here would hide the one that it follows.
    if (failedOperation !== "delete")
      await react(type.startsWith("kubernetes:")).catch((error) => tell(`${scope.key}: ${messageOf(error)}`));
    return false;
  });
  return { hooks: { onError: [hook] } };
}
