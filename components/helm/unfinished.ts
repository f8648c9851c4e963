import { type Finding, refusal } from "../common/findings.ts";
import type { Reader } from "../kube/types.ts";
import { type LiveRelease, readRelease, recordName } from "./records.ts";

export function isUnfinished(live: LiveRelease): boolean {
  return live.status.startsWith("pending-") || live.status === "uninstalling";
}

/** Helm upgrades no release whose last operation is still running, or was killed. `previous` is the revision before. */
export function judgeUnfinished(live: LiveRelease, previous: LiveRelease | undefined): Finding[] {
  const { name, namespace, revision, status } = live;
  // Helm 4 would apply that revision the same way again, and conflict with the fields that the provider has set since.
  const method = previous?.serverSide ? " --server-side=false" : "";
  // Uninstalling a half-installed release would delete what it already runs; removing its record does not.
  const command =
    status.startsWith("pending-") && status !== "pending-install" && previous
      ? `helm rollback ${name} ${previous.revision}${method} --namespace ${namespace}`
      : `kubectl delete secret ${recordName(name, revision)} --namespace ${namespace}`;
  const message = `Helm release ${namespace}/${name} is ${status} at revision ${revision}, so Helm cannot upgrade it. If nobody is working on it now, free it with: ${command}`;
  return [refusal(message, "pending-release")];
}

export async function inspectUnfinished(read: Reader, live: LiveRelease | undefined): Promise<Finding[]> {
  return live && isUnfinished(live) ? judgeUnfinished(live, await readRelease(read, live, live.revision - 1)) : [];
}
