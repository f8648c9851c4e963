// Pulumi's provider runs `helm uninstall`, which deletes all that the release's record lists, whoever holds it now.
// These steps change the record first, so that Helm deletes only what the plan lets it.

import { KEEP_ANNOTATION } from "../../addon/annotations.ts";
import { fateOf, type Holder } from "../../addon/plan/fates.ts";
import { uninstallRefusal } from "../../addon/plan/findings.ts";
import { observe } from "../../addon/plan/plan.ts";
import { counted } from "../../base/words.ts";
import type { Client } from "../../kube/client.ts";
import { NAMESPACE } from "../../kube/kinds.ts";
import { annotate, readObject, resolveRefs } from "../../kube/lookup.ts";
import { Snapshot } from "../../kube/snapshot.ts";
import type { Kind, KubeObject, ObjectRef, Reader } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { heldByFinalizers } from "../../wait/explain.ts";
import { acting, failed, firstUnready, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import type { ChartObject } from "../manifest.ts";
import { isKeptByHelm, RESOURCE_POLICY, refOf, releaseId, releaseOwnership } from "../ownership.ts";
import {
  editRecord,
  historyOf,
  type LiveRelease,
  RECORD,
  type ReleaseRef,
  readOwner,
  readRelease,
  recordName,
  recordSecret,
} from "../records.ts";
import { mendRecord } from "./unserved.ts";

/** Helm finds its records by the label `owner=helm`. */
const SET_ASIDE = "keelson-set-aside";
const SET_ASIDE_RECORD: Kind = { ...RECORD, selector: `owner=${SET_ASIDE}`, metadataOnly: true };

/** What each uninstall of this process deletes. Without an entry, nothing is waited for. */
const deleting = new WeakMap<Client, Map<string, ObjectRef[]>>();

function uninstalledRecord({ name, namespace }: ReleaseRef, version: number): KubeObject {
  return recordSecret({ name, namespace, version, info: { status: "uninstalled" }, chart: { metadata: { name } } });
}

/**
 * Pulumi fails to delete or replace a release that Helm has no record of. It gets past one that is recorded as
 * uninstalled, and removes that record.
 */
export async function recordAsUninstalled(read: Reader, release: ReleaseRef): Promise<Verdict> {
  if ((await historyOf(read, release)).length > 0) return ready();
  const home = await read.get({ ...NAMESPACE, watch: "never" }, { name: release.namespace });
  return acting(`${releaseId(release)} was removed outside Keelson`, async (client) => {
    if (!home) await client.create(NAMESPACE, { metadata: { name: release.namespace } });
    await client.create(RECORD, uninstalledRecord(release, 1));
  });
}

/** Why this stack must leave the whole release installed; undefined when it may uninstall it. */
export async function whyLeftInstalled(read: Reader, release: ReleaseRef, owner: string): Promise<string | undefined> {
  const [found = owner, [latest]] = await Promise.all([readOwner(read, release), historyOf(read, release)]);
  return found === owner ? latest?.metadata.annotations?.[KEEP_ANNOTATION] : `it belongs to the Keelson stack ${found}`;
}

const setAsideOf = (read: Reader, { name, namespace }: ReleaseRef): Promise<KubeObject[]> =>
  read.list(SET_ASIDE_RECORD, { namespace, labels: { name } });

/**
 * A deletion in Pulumi's state cannot be called off. So the real records are hidden from Helm for its moment, and it
 * removes one that says "uninstalled" in their place.
 */
async function setAside(read: Reader, release: ReleaseRef, reason: string): Promise<Verdict> {
  const history = await historyOf(read, release);
  const real = history.filter(({ metadata }) => metadata.name !== recordName(release.name, 0));
  if (real.length === 0 && history.length > 0) return ready();
  return acting(`${releaseId(release)} stays installed: ${reason}`, async (client) => {
    for (const { metadata } of real.toReversed())
      await client.patch(RECORD, metadata, { metadata: { labels: { owner: SET_ASIDE } } });
    if (real.length === history.length) await client.create(RECORD, uninstalledRecord(release, 0));
  });
}

export async function restoreRecords(read: Reader, release: ReleaseRef): Promise<Verdict> {
  const hidden = await setAsideOf(read, release);
  if (hidden.length === 0) return ready();
  const metadata = { labels: { owner: "helm" }, annotations: { [KEEP_ANNOTATION]: null } };
  return acting(`restoring the records of ${releaseId(release)}`, async (client) => {
    await client.remove(RECORD, { namespace: release.namespace, name: recordName(release.name, 0) });
    for (const record of hidden) await client.patch(RECORD, record.metadata, { metadata });
  });
}

function withKeepPolicy(object: ChartObject): ChartObject {
  const annotations = { ...object.metadata.annotations, [RESOURCE_POLICY]: "keep" };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

/**
 * Gives Helm's resource policy to each object of the record that the uninstall must not delete. With `canRefuse: false`
 * nothing will stop that uninstall, so the objects that it would be refused for are kept too.
 */
export async function keepInRecord(
  client: Client,
  owner: string,
  holder: Holder,
  live: LiveRelease,
  { canRefuse = true } = {},
): Promise<Verdict> {
  const read = new Snapshot(client);
  const refs = await resolveRefs(
    client,
    live.objects.map((object) => refOf(object, live.namespace)),
  );
  const found = await Promise.all(
    refs.map(async (ref, index) => {
      const observed = await observe(read, ref, releaseOwnership(owner, live, "uninstall"));
      const object = live.objects[index] as ChartObject;
      return observed ? [{ ref, object, live: observed.live, ...fateOf(holder, ref, observed) }] : [];
    }),
  );
  const refused = found.flat().filter((row) => row.refused);
  if (canRefuse && refused.length > 0) return failed(uninstallRefusal(holder, refused));
  const { doomed = [], spared = [] } = Object.groupBy(found.flat(), (row) =>
    row.fate === "deleted" && !row.refused ? "doomed" : "spared",
  );
  const doomedRefs = doomed.map(({ ref }) => ref);
  deleting.set(client, (deleting.get(client) ?? new Map()).set(holder.id, doomedRefs));
  const unowned = new Set(spared.map(({ object }) => object).filter((object) => !isKeptByHelm(object)));
  if (unowned.size === 0) return ready();
  const documents = live.objects.map((object) => JSON.stringify(unowned.has(object) ? withKeepPolicy(object) : object));
  return acting(`keeping ${counted(unowned.size, "object")} of ${holder.id}`, async () => {
    await editRecord(client, live, (record) => ({ ...record, manifest: documents.join("\n---\n") }));
    for (const { live: object } of spared.filter((row) => row.live.metadata.annotations?.[KEEP_ANNOTATION]))
      await annotate(client, object, { [KEEP_ANNOTATION]: null });
  });
}

export async function prepareUninstall(
  read: View,
  owner: string,
  holder: Holder,
  release: ReleaseRef,
): Promise<Verdict> {
  const interrupted = (await setAsideOf(read, release)).length > 0;
  const reason = interrupted ? "it is not this stack's to uninstall" : await whyLeftInstalled(read, release, owner);
  if (reason) return setAside(read, release, reason);
  const live = await readRelease(read, release);
  if (!live) return recordAsUninstalled(read, release);
  return firstUnready(
    () => mendRecord(read.client, live),
    () => keepInRecord(read.client, owner, holder, live),
  );
}

/** Helm does not wait for what it deletes. */
export async function awaitUninstalled({ client }: View, release: ReleaseRef): Promise<Verdict> {
  const read = new Snapshot(client);
  const refs = deleting.get(client)?.get(releaseId(release)) ?? [];
  const left = await Promise.all(refs.map((ref) => readObject(read, ref)));
  const held = left.filter((object) => object !== undefined).filter(({ metadata }) => metadata.deletionTimestamp);
  const heldRefs = refs.filter((_, index) => left[index]?.metadata.deletionTimestamp);
  deleting.get(client)?.set(releaseId(release), heldRefs);
  return held.length > 0 ? waiting(heldByFinalizers(held)) : ready();
}
