import { dryRun } from "../../addon/dry-run/request.ts";
import { type Finding, notice } from "../../base/findings.ts";
import { isBuiltIn, type KubeObject, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { asSent } from "../ownership.ts";
import type { ChartObject, LiveRelease } from "../records.ts";

/** People's tools. What a controller or a webhook changes it would change again, so that is no drift. */
const BY_HAND = /^(kubectl|oc$|k9s|Mozilla|node-fetch|dashboard)/;

/** These may be cleaned up once they have run. */
const SHORT_LIVED = ["Job", "Pod"];

/** An upgrade is later than the edit, so one edit never causes two. */
function isTouchedSince({ metadata }: KubeObject, since: string): boolean {
  return (metadata.managedFields ?? []).some(({ manager = "", time = "" }) => BY_HAND.test(manager) && time > since);
}

async function driftOf(read: View, live: LiveRelease, object: ChartObject): Promise<string[]> {
  const kind = SHORT_LIVED.includes(object.kind) ? undefined : await read.client.resolveKind(object);
  if (!kind) return [];
  const ref = {
    name: object.metadata.name,
    namespace: kind.namespaced ? object.metadata.namespace || live.namespace : undefined,
  };
  const title = `${object.kind} ${refText(ref)}`;
  const found = await read.get({ ...kind, metadataOnly: true }, ref);
  if (!found) return [`${title} is missing`];
  // Helm compares a custom resource with its last manifest, not with the cluster, so it would not undo the edit.
  if (!isBuiltIn(object.apiVersion) || !isTouchedSince(found, live.created)) return [];
  const sent = asSent(object, live);
  const [answer] = await dryRun(read, [{ object: sent, previous: sent }], {
    method: "helm",
    namespace: live.namespace,
  });
  return answer?.changes.length ? [`${title} was edited by hand`] : [];
}

/** What was deleted or edited behind Helm's back. An upgrade restores it. */
export async function inspectDrift(read: View, live: LiveRelease): Promise<Finding[]> {
  const found = (await Promise.all(live.objects.map((object) => driftOf(read, live, object)))).flat();
  if (found.length === 0) return [];
  return [notice("drift", `${found.join("; ")}. Helm release ${refText(live)} is upgraded to put that right.`)];
}
