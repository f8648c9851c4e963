import { dryRun } from "../../addon/dry-run/request.ts";
import { type Finding, notice } from "../../base/findings.ts";
import { isBuiltIn, isEditedByHand, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import type { ChartObject } from "../manifest.ts";
import { asSent } from "../ownership.ts";
import type { LiveRelease } from "../records.ts";

/** These may be cleaned up once they have run. */
const SHORT_LIVED = ["Job", "Pod"];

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
  // An upgrade is later than the edit, so one edit never causes two.
  if (!isBuiltIn(object.apiVersion) || !isEditedByHand(found, live.created)) return [];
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
