import type { Health } from "../addon/kind.ts";
import type { View } from "../kube/view.ts";
import { checkOf, impliedChecks } from "./rules/checks.ts";
import type { ManifestsSpec, ReadyCheck } from "./schema.ts";
import { judgeChecks } from "./tasks/ready.ts";

/** Whether the objects exist and the checks hold. Comparing their fields is a preview's work. */
export async function manifestsHealth(spec: ManifestsSpec, read: View): Promise<Health> {
  const look = async (check: ReadyCheck) => {
    const kind = await read.client.resolveKind(check);
    return kind && read.get({ ...kind, metadataOnly: true }, check);
  };
  const targets = [...spec.objects, ...spec.patches].map(checkOf);
  const objects = await Promise.all(targets.map(look));
  if (targets.length > 0 && objects.every((object) => object === undefined)) {
    return { state: "absent", message: "none of its objects exists" };
  }
  const missing = targets.filter((_, index) => !objects[index] || objects[index].metadata.deletionTimestamp);
  const checks = missing.length > 0 ? missing : [...spec.ready, ...impliedChecks([...spec.objects, ...spec.patches])];
  const verdict = await judgeChecks(read, checks, spec.waitExcept);
  if (verdict.state !== "ready") return { state: "not ready", message: verdict.message };
  return {
    state: "ready",
    message: verdict.warnings?.join(" ") ?? `objects: ${targets.length}, checks: ${checks.length}`,
  };
}
