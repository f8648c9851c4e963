import { isDeepStrictEqual } from "node:util";
import { OWNER_ANNOTATION, UNOWNED } from "../../addon/annotations.ts";
import type { Holder } from "../../addon/plan/fates.ts";
import { readObject, servedKind } from "../../kube/lookup.ts";
import { type ObjectRef, refText } from "../../kube/types.ts";
import { freshView, type View } from "../../kube/view.ts";
import { defineTask, type Memory, type TaskInputs } from "../../wait/task.ts";
import { acting, firstUnready, ready, type Verdict } from "../../wait/verdict.ts";
import { helmOwnership, isOwnedByRelease, releaseHolder } from "../ownership.ts";
import type { CrdSummary } from "../preflight/crds.ts";
import { isUnfinished } from "../preflight/unfinished.ts";
import { type ReleaseRef, readDeployed, readRelease, setStatus } from "../records.ts";
import { applyCrds } from "./crds.ts";
import { clearForInstall, forgetFailedInstall, removeLeftovers } from "./leftovers.ts";
import { liftProtection, protectFromUpgrade } from "./resource-policy.ts";
import { awaitUninstalled, prepareUninstall, recordAsUninstalled, restoreRecords } from "./uninstall.ts";
import { mendRecord } from "./unserved.ts";

// What must be done to the cluster around the install, upgrade or uninstall of Pulumi's Helm release.

export interface Preparation {
  /** The state holds the release, and Helm has no record of it. */
  missing: boolean;
  /** A failed install that is to be made anew. */
  reinstall?: number | undefined;
  /** The CRDs to apply, packed. */
  crds?: string | undefined;
  /** The user allowed the kinds that are no longer served to be taken out of Helm's record. */
  unserved?: boolean | undefined;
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

type PrepareInputs = ReleaseInputs & { planned?: Preparation; crds?: CrdSummary };

function holderOf({ label, release, deletesData }: ReleaseInputs & TaskInputs, route: Holder["route"]): Holder {
  return releaseHolder({ addon: label, release, deletesData, keep: false }, route);
}

async function giveUp({ release, planned }: PrepareInputs, read: View): Promise<Verdict> {
  const live = planned?.unfinished === undefined ? undefined : await readRelease(read, release);
  if (!live || live.revision !== planned?.unfinished || !isUnfinished(live)) return ready();
  return acting(`marked the ${live.status} revision ${live.revision} of ${live.name} as failed`, (client) =>
    setStatus(client, live, "failed"),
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

function prepare(inputs: PrepareInputs & TaskInputs, read: View, memory: Memory, stored?: PrepareInputs) {
  const { release, owner, upgrade, planned, crds } = inputs;
  const upcoming = { owner, release, holder: holderOf(inputs, "upgrade"), spared: planned?.spared ?? [] };
  // Nothing would take the protection off again when only the CRDs have brought this task here.
  const onlyCrds = stored?.upgrade === upgrade && (planned?.crds || !isDeepStrictEqual(stored?.crds, crds));
  const comparedWith = async () => (await readDeployed(read, release)) ?? readRelease(read, release);
  return firstUnready(
    () => giveUp(inputs, read),
    async () => (planned?.crds ? applyCrds(read, memory, release, planned.crds) : ready()),
    async () => (planned?.unserved ? mendRecord(read.client, await comparedWith()) : ready()),
    () => adopt(inputs, read),
    async () => (upgrade && !onlyCrds ? protectFromUpgrade(read.client, memory, upcoming) : ready()),
    async () => (planned?.reinstall ? clearForInstall(read, release, planned.reinstall) : ready()),
  );
}

/** The release depends on it, so it comes before an install or upgrade and is deleted after an uninstall. */
export const PrepareRelease = defineTask<PrepareInputs>({
  mustFinish: true,
  judge: prepare,
  checkDrift: async () => ready(),
  judgeUpdate: (inputs, read, memory, stored) =>
    firstUnready(
      () => prepare(inputs, read, memory, stored),
      async () => (inputs.planned?.missing ? recordAsUninstalled(read, inputs.release) : ready()),
    ),
  remove: ({ release, wait }, read) =>
    firstUnready(
      () => restoreRecords(read, release),
      () => forgetFailedInstall(read, release),
      async () => (wait ? awaitUninstalled(read, release) : ready()),
    ),
});

function finish(inputs: ReleaseInputs & TaskInputs, read: View, memory: Memory, stored?: ReleaseInputs) {
  const { release, owner, upgrade } = inputs;
  const upgraded = !stored || stored.upgrade !== upgrade;
  return firstUnready(
    async () =>
      upgraded ? removeLeftovers(read, memory, { release, owner, holder: holderOf(inputs, "upgrade") }) : ready(),
    async () => (upgrade ? liftProtection(read.client, memory, release) : ready()),
    () => forgetFailedInstall(read, release),
  );
}

/** Depends on the release, so it comes after an upgrade and is deleted just before an uninstall. */
export const UninstallGuard = defineTask<ReleaseInputs>({
  mustFinish: true,
  checkDrift: async () => ready(),
  judge: finish,
  judgeUpdate: finish,
  remove: (inputs, read) => prepareUninstall(read, inputs.owner, holderOf(inputs, "uninstall"), inputs.release),
});
