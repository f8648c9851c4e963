import { OWNER_ANNOTATION, UNOWNED } from "../../addon/annotations.ts";
import type { Holder } from "../../addon/plan/fates.ts";
import { readObject, servedKind } from "../../kube/lookup.ts";
import { type ObjectRef, refText } from "../../kube/types.ts";
import { freshView, type View } from "../../kube/view.ts";
import { defineTask, type Memory, type TaskInputs } from "../../wait/task.ts";
import { acting, firstUnready, ready, type Verdict } from "../../wait/verdict.ts";
import { helmOwnership, isOwnedByRelease, releaseHolder } from "../ownership.ts";
import { isUnfinished } from "../preflight/unfinished.ts";
import { editRecord, type ReleaseRef, readRelease } from "../records.ts";
import { liftProtection, protectFromUpgrade } from "./resource-policy.ts";
import { awaitUninstalled, prepareUninstall, recordAsUninstalled, restoreRecords } from "./uninstall.ts";

// What must be done to the cluster around the install, upgrade or uninstall of Pulumi's Helm release.

export interface Preparation {
  /** Helm has no record of the release. */
  missing: boolean;
  /** A pending revision that the user allowed to be given up. */
  unfinished?: number | undefined;
  /** Objects that are to be adopted. */
  unowned: ObjectRef[];
  /** The ids of objects that leave the chart and must stay in the cluster. */
  spared: string[];
}

export interface ReleaseInputs {
  release: ReleaseRef;
  /** Unset in state format 1. */
  keep?: boolean;
  deletesData: boolean;
  /** Changes whenever the release is upgraded. Unset for one that never is. */
  upgrade?: string;
}

type PrepareInputs = ReleaseInputs & { planned?: Preparation };

function holderOf({ label, release, deletesData }: ReleaseInputs & TaskInputs, route: Holder["route"]): Holder {
  return releaseHolder({ addon: label, release, deletesData, keep: false }, route);
}

async function giveUp({ release, planned }: PrepareInputs, read: View): Promise<Verdict> {
  const live = planned?.unfinished === undefined ? undefined : await readRelease(read, release);
  if (!live || live.revision !== planned?.unfinished || !isUnfinished(live)) return ready();
  return acting(`marked the ${live.status} revision ${live.revision} of ${live.name} as failed`, (client) =>
    editRecord(client, live, (record) => ({ ...record, info: { ...record.info, status: "failed" } })),
  );
}

/** Keelson's annotations go, which tells the add-on that held the object not to delete it. */
async function adopt({ release, planned }: PrepareInputs, { client }: View): Promise<Verdict> {
  const found = await Promise.all(
    (planned?.unowned ?? []).map(async (ref) => {
      const [kind, object] = await Promise.all([servedKind(client, ref), readObject(freshView(client), ref)]);
      if (!kind || !object || (isOwnedByRelease(object, release) && !object.metadata.annotations?.[OWNER_ANNOTATION]))
        return [];
      const { labels, annotations } = helmOwnership(release);
      const unowned = object.metadata.annotations?.[OWNER_ANNOTATION] ? UNOWNED : {};
      const { resourceVersion } = object.metadata;
      return [{ kind, ref, metadata: { labels, annotations: { ...unowned, ...annotations }, resourceVersion } }];
    }),
  );
  const patches = found.flat();
  if (patches.length === 0) return ready();
  return acting(`marked existing objects as part of Helm release ${refText(release)}`, () =>
    Promise.all(patches.map(({ kind, ref, metadata }) => client.patch(kind, ref, { metadata }))),
  );
}

function prepare(inputs: PrepareInputs & TaskInputs, read: View, memory: Memory): Promise<Verdict> {
  const { release, owner, upgrade, planned } = inputs;
  const upcoming = { owner, release, holder: holderOf(inputs, "upgrade"), spared: planned?.spared ?? [] };
  return firstUnready(
    () => giveUp(inputs, read),
    () => adopt(inputs, read),
    async () => (upgrade && !planned?.missing ? protectFromUpgrade(read.client, memory, upcoming) : ready()),
  );
}

/** The release depends on it, so it comes before an install or upgrade and is deleted after an uninstall. */
export const PrepareRelease = defineTask<PrepareInputs>({
  mustFinish: true,
  judge: prepare,
  checkDrift: async () => ready(),
  // Only a release that this stack has installed before can be in its state.
  judgeUpdate: (inputs, read, memory) =>
    firstUnready(
      () => prepare(inputs, read, memory),
      async () => (inputs.planned?.missing ? recordAsUninstalled(read, inputs.release) : ready()),
    ),
  remove: ({ release, wait }, read) =>
    firstUnready(
      () => restoreRecords(read, release),
      async () => (wait ? awaitUninstalled(read, release) : ready()),
    ),
});

/** Depends on the release, so it comes after an upgrade and is deleted just before an uninstall. */
export const UninstallGuard = defineTask<ReleaseInputs>({
  mustFinish: true,
  checkDrift: async () => ready(),
  judge: async ({ release, upgrade }, read, memory) =>
    upgrade ? liftProtection(read.client, memory, release) : ready(),
  remove: (inputs, read) => prepareUninstall(read, inputs.owner, holderOf(inputs, "uninstall"), inputs.release),
});
