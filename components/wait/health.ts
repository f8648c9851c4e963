// The one judge of health, for waits, drift checks and `keelson status`.
import { valueAt } from "../base/values.ts";
import { hasStatus } from "../kube/client.ts";
import { NODE, type Pod, STORAGE_CLASS, type Workload, workloadKind } from "../kube/kinds.ts";
import { readObject } from "../kube/lookup.ts";
import { groupKindOf, type KubeObject, type ObjectRef, refText, titleOf } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import { findHopeless } from "./hopeless.ts";
import { isUnreachable, judgeWithoutUnreachable, nodeOf } from "./nodes.ts";
import { type OwnPods, ownPods } from "./pods.ts";
import { podTrouble } from "./rollout.ts";
import { isStale, judgeStatus, reportsHealth } from "./status.ts";
import { allOf, ready, type Verdict, waiting } from "./verdict.ts";

type Unready = Exclude<Verdict, { state: "ready" }>;

/** What to leave out: `Kind/name` or `Kind/namespace/name`, where the name may be `*`. */
export function isExcepted(
  { kind, name, namespace }: Omit<ObjectRef, "apiVersion">,
  except: readonly string[] = [],
): boolean {
  const forms = [name, "*"].flatMap((each) =>
    [`${kind}/${each}`, `${kind}/${namespace}/${each}`].map((form) => form.toLowerCase()),
  );
  return except.some((entry) => forms.includes(entry.toLowerCase()));
}

async function judgePendingClaim(read: View, claim: KubeObject, { message }: Unready): Promise<Verdict> {
  const [name, volume] = ["storageClassName", "volumeName"].map((key) => valueAt(claim, ["spec", key]));
  if (volume) return waiting(`${message}: it is not bound to PersistentVolume ${volume}`);
  if (name === undefined) return waiting(`${message}: it names no StorageClass, and the cluster has no default one`);
  if (name === "") return waiting(`${message}: no PersistentVolume matches it`);
  const storageClass = await read.get(STORAGE_CLASS, { name: String(name) });
  if (!storageClass) return waiting(`${message}: StorageClass ${name} does not exist`);
  const hasConsumer = claim.metadata.annotations?.["volume.kubernetes.io/selected-node"] !== undefined;
  const isIdle = valueAt(storageClass, ["volumeBindingMode"]) === "WaitForFirstConsumer" && !hasConsumer;
  return isIdle ? ready() : waiting(`${message}: StorageClass ${name} has not provisioned a volume`);
}

async function judgePods(read: View, object: KubeObject, pods: OwnPods, verdict: Unready): Promise<Verdict> {
  const nodes = await read.list(NODE);
  const down = new Set(nodes.filter(isUnreachable).map(({ metadata }) => metadata.name));
  const reachable = pods.current.filter((pod) => !down.has(nodeOf(pod) ?? ""));
  const decided =
    (await findHopeless(read, reachable, `${object.kind} ${refText(object.metadata)}`)) ??
    (workloadKind(object) && judgeWithoutUnreachable(object as Workload, pods, nodes));
  if (decided) return decided;
  if (verdict.state !== "waiting") return verdict;
  const stuck = object.kind === "Pod" ? undefined : reachable.map(podTrouble).find((text) => /:/.test(text ?? ""));
  const node = pods.all.map(nodeOf).find((name) => down.has(name ?? ""));
  const reason = stuck ?? (node && `node ${node} is unreachable`);
  return reason ? waiting(`${verdict.message} (${reason})`) : verdict;
}

/** What other objects add to a status that is not ready. */
async function lookCloser(read: View, object: KubeObject, verdict: Unready): Promise<Verdict> {
  const type = groupKindOf({ apiVersion: object.apiVersion ?? "", kind: object.kind ?? "" });
  const isWaiting = verdict.state === "waiting";
  if (isWaiting && type === "PersistentVolumeClaim") return judgePendingClaim(read, object, verdict);
  if (isWaiting && type === "Pod")
    return judgePods(read, object, { all: [object as Pod], current: [object as Pod] }, verdict);
  const hasPods = workloadKind(object)
    ? valueAt(object, ["status", "observedGeneration"])
    : isWaiting && type === "Job.batch";
  return hasPods ? judgePods(read, object, await ownPods(read, object as Workload), verdict) : verdict;
}

/** Whether a live object of any kind is healthy. It reads more only when the object's own status is not. */
export async function judgeHealth(read: View, object: KubeObject): Promise<Verdict> {
  const verdict = judgeStatus(object);
  if (verdict.state === "ready" || object.metadata.deletionTimestamp || isStale(object)) return verdict;
  return lookCloser(read, object, verdict).catch((error) => (hasStatus(error, 403) ? verdict : Promise.reject(error)));
}

/** A preview's account cannot be expected to read every kind that a chart may hold. */
function uncheckedIfForbidden(ref: Omit<ObjectRef, "apiVersion">, verdict: Promise<Verdict>): Promise<Verdict> {
  const warnings = [`The health of ${ref.kind} objects is not checked, since this account may not read them.`];
  return verdict.catch((error) => (hasStatus(error, 403) ? { ...ready(), warnings } : Promise.reject(error)));
}

/** Jobs and Pods may be cleaned up once they have run, so one that is gone counts as it was last seen. */
async function judgeRef(read: View, ref: ObjectRef): Promise<Verdict> {
  const kind = workloadKind(ref);
  const object = await (kind ? read.get(kind, ref) : readObject(read, ref, { metadataOnly: false }));
  const verdict = object && (await judgeHealth(read, object));
  if (!["Job.batch", "Pod"].includes(groupKindOf(ref))) return verdict ?? waiting(`${titleOf(ref)} does not exist`);
  if (verdict) read.memory?.set(titleOf(ref), verdict.state === "failed" ? verdict : undefined);
  return verdict ?? (read.memory?.get(titleOf(ref)) as Verdict | undefined) ?? ready();
}

/** Reads and judges those of these objects that have a health to report. */
export async function judgeObjects(read: View, refs: ObjectRef[], except?: readonly string[]): Promise<Verdict> {
  const judged = refs.filter((ref) => reportsHealth(ref) && !isExcepted(ref, except));
  const verdicts = judged.map((ref) =>
    workloadKind(ref) ? judgeRef(read, ref) : uncheckedIfForbidden(ref, judgeRef(read, ref)),
  );
  return allOf(await Promise.all(verdicts));
}
