import { isDeepStrictEqual } from "node:util";
import { contains } from "../base/values.ts";
import { ApiError, hasStatus } from "../kube/client.ts";
import { type Kind, type KubeObject, refText } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import { defineTask } from "../wait/task.ts";
import { acting, allOf, ready, type Verdict, waiting } from "../wait/verdict.ts";
import { checkOf, judgeCheck } from "./rules/checks.ts";
import type { Manifest } from "./schema.ts";
import { withKind } from "./tasks/ready.ts";

export { Apply } from "./tasks/apply.ts";
export { Inventory, Prune } from "./tasks/inventory.ts";
export { Ready } from "./tasks/ready.ts";

async function judgeEach<T>(items: T[], judge: (item: T, index: number) => Promise<Verdict>): Promise<Verdict> {
  return allOf(await Promise.all(items.map(judge)));
}

async function tryAdmission(read: View, kind: Kind, object: Manifest): Promise<Verdict> {
  try {
    await read.client.patch(kind, object.metadata, object, { type: "apply", dryRun: true });
  } catch (error) {
    if (!(error instanceof ApiError) || hasStatus(error, 401)) throw error;
    // A rejection is an answer too. The real apply reports it, if the objects applied beside this one do not cure it.
    if (error.transient || error.status === 404) return waiting(error.message);
  }
  return ready();
}

/** Waits until the API server, and every webhook that it calls, answers for these custom resources. */
export const Admission = defineTask<{ objects: Manifest[] }>({
  mustFinish: true,
  judge: ({ objects }, read) =>
    judgeEach(objects, (object) => withKind(read, checkOf(object), (kind) => tryAdmission(read, kind, object))),
  checkDrift: ({ objects }, read) =>
    judgeEach(objects.map(checkOf), (check) =>
      withKind(read, check, async (kind) => judgeCheck(check, await read.get({ ...kind, metadataOnly: true }, check))),
    ),
});

function withoutBookkeeping({ metadata, ...rest }: KubeObject): unknown {
  return { ...rest, status: undefined, labels: metadata.labels, annotations: metadata.annotations };
}

async function judgePatch(read: View, kind: Kind, patch: Manifest, fieldManager: string): Promise<Verdict> {
  const live = await read.get(kind, patch.metadata);
  const title = `${patch.kind} ${refText(patch.metadata)}`;
  if (!live) return waiting(`${title}, which is to be patched, does not exist`);
  // With the UID the patch cannot create the object, should it vanish meanwhile.
  const body = { ...patch, metadata: { ...patch.metadata, uid: live.metadata.uid } };
  const options = { type: "apply", fieldManager } as const;
  // Only the server knows how lists merge and how quantities are spelled.
  const isSettled =
    (!JSON.stringify(patch).includes("[") && contains(live, patch)) ||
    isDeepStrictEqual(
      withoutBookkeeping(await read.client.patch(kind, patch.metadata, body, { ...options, dryRun: true })),
      withoutBookkeeping(live),
    );
  return isSettled
    ? ready()
    : acting(`setting fields of ${title}`, (client) => client.patch(kind, patch.metadata, body, options));
}

/** Sets fields on objects that someone else creates. The fields stay when the patch leaves the stack. */
export const Patches = defineTask<{ patches: Manifest[]; manager: string }>({
  judge: ({ patches, manager }, read) =>
    judgeEach(patches, (patch, index) => {
      const target = checkOf(patch);
      // A manager each: a second apply by the same one would withdraw the fields of the first.
      const earlier = patches.slice(0, index).filter((other) => isDeepStrictEqual(checkOf(other), target));
      return withKind(read, target, (kind) => judgePatch(read, kind, patch, `${manager}/${earlier.length}`));
    }),
});
