import type { Health } from "../addon/kind.ts";
import type { View } from "../kube/view.ts";
import { allOf } from "../wait/verdict.ts";
import { checkOf, impliedChecks, judgeCheck } from "./rules/checks.ts";
import type { ManifestsSpec, ReadyCheck } from "./schema.ts";

/** Whether the objects exist and the checks hold. Comparing their fields is a preview's work. */
export async function manifestsHealth(spec: ManifestsSpec, read: View): Promise<Health> {
  const look = async (check: ReadyCheck, metadataOnly: boolean) => {
    const kind = await read.client.resolveKind(check);
    return kind && read.get({ ...kind, metadataOnly }, check);
  };
  const judge = async (check: ReadyCheck) => judgeCheck(check, await look(check, false));
  const targets = [...spec.objects, ...spec.patches].map(checkOf);
  const objects = await Promise.all(targets.map((target) => look(target, true)));
  if (targets.length > 0 && objects.every((object) => object === undefined)) {
    return { state: "absent", message: "none of its objects exists" };
  }
  const missing = targets.filter((_, index) => !objects[index] || objects[index].metadata.deletionTimestamp);
  const checks = missing.length > 0 ? missing : [...spec.ready, ...impliedChecks([...spec.objects, ...spec.patches])];
  const verdict = allOf(await Promise.all(checks.map(judge)));
  if (verdict.state !== "ready") return { state: "not ready", message: verdict.message };
  return { state: "ready", message: `objects: ${targets.length}, checks: ${checks.length}` };
}
