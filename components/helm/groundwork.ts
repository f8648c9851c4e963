import { NAMESPACE } from "../kube/kinds.ts";
import { defineTask } from "../kube/task.ts";
import { type Reader, refText } from "../kube/types.ts";
import { acting, failed, ready, type Verdict } from "../kube/verdict.ts";
import type { View } from "../kube/view.ts";
import { holdsData, isKeptByHelm, type ObjectRef } from "./objects.ts";
import {
  decodeRecord,
  encodeRecord,
  historyOf,
  type LiveRelease,
  RECORD,
  type ReleaseRef,
  readRelease,
  recordName,
} from "./records.ts";
import { isUnfinished } from "./unfinished.ts";
import { helmMarks, isMarked } from "./unmarked.ts";

// What must be done to the cluster before Pulumi's Helm release can be installed, upgraded or uninstalled.

export interface GroundworkOrders {
  /** Helm has no record of the release. */
  missing: boolean;
  /** A pending revision that the user allowed to be given up. */
  unfinished?: number | undefined;
  /** Objects that the user allowed to be adopted. */
  unmarked: ObjectRef[];
}

interface GroundworkInputs {
  release: ReleaseRef;
  orders?: GroundworkOrders;
}

/**
 * Pulumi fails to delete or replace a release that Helm has no record of. It gets past one that is recorded as
 * uninstalled, and removes that record.
 */
async function recordAsUninstalled(read: Reader, { name, namespace }: ReleaseRef): Promise<Verdict> {
  if ((await historyOf(read, { name, namespace })).length > 0) return ready();
  const record = { name, namespace, version: 1, info: { status: "uninstalled" }, chart: { metadata: { name } } };
  const labels = { owner: "helm", name, status: "uninstalled", version: "1" };
  const secret = {
    metadata: { name: recordName(name, 1), namespace, labels },
    type: "helm.sh/release.v1",
    data: encodeRecord(record),
  };
  const home = await read.get({ ...NAMESPACE, watch: "never" }, { name: namespace });
  return acting(`Helm release ${namespace}/${name} was removed outside Keelson`, async (client) => {
    if (!home) await client.create(NAMESPACE, { metadata: { name: namespace } });
    await client.create(RECORD, secret);
  });
}

async function giveUp(read: Reader, live: LiveRelease): Promise<Verdict> {
  const secret = await read.get(RECORD, { namespace: live.namespace, name: recordName(live.name, live.revision) });
  if (!secret) return ready();
  const record = decodeRecord(secret);
  const data = encodeRecord({ ...record, info: { ...record.info, status: "failed" } });
  const metadata = { resourceVersion: secret.metadata.resourceVersion, labels: { status: "failed" } };
  return acting(`marked the ${live.status} revision ${live.revision} of ${live.name} as failed`, (client) =>
    client.patch(RECORD, secret.metadata, { metadata, data }),
  );
}

async function prepare({ release, orders }: GroundworkInputs, read: View): Promise<Verdict> {
  if (!orders) return ready();
  const live = orders.unfinished === undefined ? undefined : await readRelease(read, release);
  if (live && live.revision === orders.unfinished && isUnfinished(live)) return giveUp(read, live);
  const found = await Promise.all(
    orders.unmarked.map(async (ref) => {
      const kind = await read.client.resolveKind(ref);
      const object = kind && (await read.client.get({ ...kind, metadataOnly: true }, ref));
      if (!object || isMarked(object, release)) return [];
      return [{ kind, ref, metadata: { ...helmMarks(release), resourceVersion: object.metadata.resourceVersion } }];
    }),
  );
  const patches = found.flat();
  if (patches.length === 0) return ready();
  return acting(`marked existing objects as part of Helm release ${refText(release)}`, (client) =>
    Promise.all(patches.map(({ kind, ref, metadata }) => client.patch(kind, ref, { metadata }))),
  );
}

export const Groundwork = defineTask<GroundworkInputs>({
  mustFinish: true,
  judge: prepare,
  // Only a release that this stack has installed before can be in its state.
  async rejudge(inputs, read) {
    const prepared = await prepare(inputs, read);
    return prepared.state === "ready" && inputs.orders?.missing ? recordAsUninstalled(read, inputs.release) : prepared;
  },
});

/** What an uninstall would delete that holds users' data. */
export function dataHolders({ objects }: Pick<LiveRelease, "objects">): string[] {
  return objects
    .filter((object) => holdsData(object) && !isKeptByHelm(object))
    .map(({ kind, metadata }) => `${kind} ${metadata.name}`);
}

/** Depends on the release, and so is deleted just before it. */
export const UninstallGuard = defineTask<{ release: ReleaseRef; deletesData: boolean }>({
  judge: async () => ready(),
  async remove({ release, deletesData }, read) {
    const live = await readRelease(read, release);
    if (!live) return recordAsUninstalled(read, release);
    const holders = deletesData ? [] : dataHolders(live);
    if (holders.length === 0) return ready();
    return failed(
      `uninstalling ${refText(release)} would delete ${holders.join(", ")}, and all that they hold. ` +
        "Keep the entry, set onRemove to delete or to keep, run `pulumi up`, and then remove it.",
    );
  },
});
