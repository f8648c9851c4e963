// A release that leaves the stack.
import { type HolderType, nameOf, type StoredResource, tasksOf } from "../../addon/plan/holders.ts";
import { notice } from "../../base/findings.ts";
import { Snapshot } from "../../kube/snapshot.ts";
import { ready } from "../../wait/verdict.ts";
import { declareRelease, type ReleaseRecord, releaseHolder, releaseId } from "../ownership.ts";
import { RECORD, type ReleaseRef, readRelease, recordName } from "../records.ts";
import { keepInRecord, whyLeftInstalled } from "../tasks/uninstall.ts";

function storedIn(resources: StoredResource[]): ReleaseRecord[] {
  const byName = (kind: string) => new Map(tasksOf(resources, kind).map(({ urn, outputs }) => [nameOf(urn), outputs]));
  const [guards, preparations] = [byName("helm:UninstallGuard"), byName("helm:Groundwork")];
  return resources
    .filter(({ type }) => type === "kubernetes:helm.sh/v3:Release")
    .flatMap(({ urn }): ReleaseRecord[] => {
      const stored = guards.get(nameOf(urn)) ?? preparations.get(nameOf(urn));
      if (!stored) return [];
      const [addon, deletesData] = [String(stored.label), stored.deletesData === true];
      // State format 1 has no `keep`. There only the CNI and OVN are known to be kept by default.
      const keep = (stored.keep as boolean | undefined) ?? (!addon.startsWith("keelson:releases.") && !deletesData);
      const mayKeep = stored.keep === undefined && !deletesData;
      const release = stored.release as ReleaseRef;
      const unguarded = !guards.has(nameOf(urn));
      return [{ type: "release", id: releaseId(release), addon, release, keep, deletesData, mayKeep, unguarded }];
    });
}

export const RELEASE_HOLDER: HolderType<ReleaseRecord> = {
  type: "release",
  storedIn,
  async declareRemoval(read, owner, record) {
    const keep = record.keep || (await whyLeftInstalled(read, record.release, owner)) !== undefined;
    const live = await readRelease(read, record.release);
    return declareRelease(owner, releaseHolder({ ...record, keep }, "uninstall"), live, []);
  },
  async inspectRemoval(read, { id, keep, release }, { owner }) {
    const reason = keep ? undefined : await whyLeftInstalled(read, release, owner);
    return reason ? [notice("keep", `All of ${id} stays in the cluster: ${reason}.`, { wholeAddon: true })] : [];
  },
  async keepers(read, { release }) {
    const live = await readRelease(read, release);
    const { apiVersion, kind } = RECORD;
    return live ? [{ apiVersion, kind, namespace: live.namespace, name: recordName(live.name, live.revision) }] : [];
  },
  async guard(client, owner, record) {
    const read = new Snapshot(client);
    const live = await readRelease(read, record.release);
    const { holder } = await RELEASE_HOLDER.declareRemoval(read, owner, record);
    return live ? keepInRecord(client, owner, holder, live) : ready();
  },
};
