import { isUnfinished } from "../../helm/preflight/unfinished.ts";
import { type ReleaseRef, readRelease } from "../../helm/records.ts";
import { SECRET } from "../../kube/kinds.ts";
import { type Ref, refText } from "../../kube/types.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, failed, ready, waiting } from "../../wait/verdict.ts";
import { HUBBLE_SECRET, isAnnotatedRepaired, REPAIRED_ANNOTATION, type RepairMode, repairReason } from "./hubble.ts";

interface Inputs {
  release: ReleaseRef;
  mode: RepairMode;
}

/** The key never enters the provider's process. */
const SECRET_METADATA = { ...SECRET, metadataOnly: true };

const secretOf = ({ namespace }: Ref): Ref => ({ namespace, name: HUBBLE_SECRET });

/** Runs before the release, whose upgrade in the same run makes the Secret anew. */
export const HubbleRepair = defineTask<Inputs>({
  mustFinish: true,
  async judge({ release, mode, allow }, read, memory) {
    const ref = secretOf(release);
    const title = `Secret ${refText(ref)}`;
    const secret = await read.get(SECRET_METADATA, ref);
    if (secret?.metadata.deletionTimestamp)
      return waiting(`${title} is being deleted; its finalizers: ${secret.metadata.finalizers?.join(", ") ?? "none"}`);
    const reason = repairReason(secret, mode);
    if (secret === undefined || reason === undefined) return ready();
    const { uid } = secret.metadata;
    if ((memory.get("deleted") ?? uid) !== uid)
      return failed(`${title} came back as soon as it was deleted. Stop the Argo CD application that syncs it.`);
    const live = await readRelease(read, release);
    // With that guard allowed, the next step frees the release.
    if (live && isUnfinished(live) && !allow.includes("pending-release"))
      return failed(
        `${title} was left alone: release ${refText(release)} is ${live.status}, so no upgrade could recreate it. ` +
          "Free the release, then run `pulumi up` again.",
      );
    return acting(`deleting ${title}, since ${reason}`, async (client) => {
      await client.remove(SECRET, ref, { uid });
      memory.set("deleted", uid);
    });
  },
});

/** Runs after the release. With `always` it marks the new Secret, so that the next run leaves it alone. */
export const HubbleSecretWait = defineTask<Inputs & { revision: number }>({
  async judge({ release, mode }, read) {
    const ref = secretOf(release);
    const secret = await read.get(SECRET_METADATA, ref);
    if (secret === undefined)
      return failed(
        `Secret ${refText(ref)} is missing. Run \`pulumi up\` again to recreate it, ` +
          "or set hubbleSecretRepair to off if this chart does not make it.",
      );
    if (mode !== "always" || isAnnotatedRepaired(secret)) return ready();
    const { uid } = secret.metadata;
    return acting(`marking Secret ${refText(ref)} as repaired`, (client) =>
      client.patch(SECRET_METADATA, ref, { metadata: { uid, annotations: { [REPAIRED_ANNOTATION]: uid } } }),
    );
  },
});
