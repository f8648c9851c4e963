import { type Finding, refusal } from "../../base/findings.ts";
import type { Reader } from "../../kube/types.ts";
import { type LiveRelease, readRelease, recordName } from "../records.ts";

export function isUnfinished(live: LiveRelease): boolean {
  return live.status.startsWith("pending-") || live.status === "uninstalling";
}

/**
 * Helm upgrades no release whose last operation is still running, or was killed. `previous` is the revision before.
 * `rollbackHarm` says what going back to it would do, for a release that must not.
 */
export function judgeUnfinished(
  live: LiveRelease,
  previous: LiveRelease | undefined,
  rollbackHarm?: string,
): Finding[] {
  const { name, namespace, revision, status } = live;
  const canRollBack = status.startsWith("pending-") && status !== "pending-install" && previous;
  // Helm 4 would apply that revision the same way again, and conflict with the fields that the provider has set since.
  const method = previous?.serverSide ? " --server-side=false" : "";
  // Uninstalling a half-installed release would delete what it already runs; removing its record does not.
  const command =
    canRollBack && !rollbackHarm
      ? `helm rollback ${name} ${previous.revision}${method} --namespace ${namespace}`
      : `kubectl delete secret ${recordName(name, revision)} --namespace ${namespace}`;
  const message = `Helm release ${namespace}/${name} is ${status} at revision ${revision}, so Helm cannot upgrade it. If nobody is working on it now, free it with: ${command}`;
  const caution = canRollBack && rollbackHarm ? `\nDo not roll it back: that ${rollbackHarm}.` : "";
  return [refusal(message + caution, "pending-release")];
}

export async function inspectUnfinished(
  read: Reader,
  live: LiveRelease | undefined,
  rollbackHarm?: string,
): Promise<Finding[]> {
  if (!live || !isUnfinished(live)) return [];
  return judgeUnfinished(live, await readRelease(read, live, live.revision - 1), rollbackHarm);
}
