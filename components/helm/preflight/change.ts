// What a release tells the run's plan, and what it makes of the answer.
import type { Preflight } from "../../addon/cluster.ts";
import { lossesByScaling } from "../../addon/plan/data.ts";
import { type ObjectRef, objectId } from "../../kube/types.ts";
import { declareRelease, objectKey, type ReleaseRecord, refOf, releaseHolder } from "../ownership.ts";
import type { ChartObject, LiveRelease } from "../records.ts";
import { inspectAdoption } from "./adoption.ts";
import { diffAgainst, forecastRelease, type Upcoming } from "./forecast.ts";

/** Enters a release whose objects do not change, or cannot be told ahead, into the plan. */
export async function declareUnchanged(
  preflight: Preflight,
  owner: string,
  record: ReleaseRecord,
  live?: LiveRelease,
): Promise<void> {
  const declaration = declareRelease(owner, releaseHolder(record, "upgrade"), live, []);
  await preflight.plan([{ ...declaration, after: declaration.before }]);
}

/** Enters an install or upgrade into the plan, and forecasts it. Helm compares with `live`. */
export async function inspectChange(
  preflight: Preflight,
  owner: string,
  record: ReleaseRecord,
  upcoming: Upcoming,
  live?: LiveRelease,
) {
  const { release, objects, announced } = upcoming;
  const keyOf = (object: ChartObject): string => objectKey(object, release.namespace);
  const refFor = (object: ChartObject): ObjectRef => refOf(object, release.namespace);
  const diff = live && (await diffAgainst(upcoming, live));
  const dropped = new Set(diff?.dropped.filter((object) => !announced?.(object)).map(keyOf));
  const staying = (live?.objects ?? []).filter((object) => !dropped.has(keyOf(object)));
  const after = [...new Map([...staying, ...objects].map((object) => [keyOf(object), refFor(object)])).values()];
  const losses = (
    await Promise.all(objects.map((object) => lossesByScaling(preflight, refFor(object), object)))
  ).flat();
  const holder = releaseHolder(record, "upgrade");
  const plan = await preflight.plan([{ ...declareRelease(owner, holder, live, after), losses }]);

  const leaving = Object.groupBy(plan.droppedBy(holder.id), ({ fate }) => (fate === "deleted" ? "deleted" : "spared"));
  const deleted = new Set(
    leaving.deleted?.map(({ ref }) => objectId({ ...ref, namespace: ref.namespace ?? release.namespace })),
  );
  const goes = (object: ChartObject) => announced?.(object) || deleted.has(keyOf(object));
  const installed = live && diff && { live, diff: { ...diff, dropped: diff.dropped.filter(goes) } };
  preflight.report(...(await forecastRelease(preflight, upcoming, installed)));

  const known = new Set(live?.objects.map(keyOf));
  const replaced = (await upcoming.replacing?.(preflight)) ?? [];
  const isNew = (object: ChartObject): boolean =>
    !known.has(keyOf(object)) &&
    !replaced.some(({ kind, name }) => kind === object.kind && name === object.metadata.name);
  const newcomers = { owner, release, objects: objects.filter(isNew), plan };
  const { unowned, findings } = await inspectAdoption(preflight, newcomers);
  preflight.report(...findings);
  return { unowned, spared: (leaving.spared ?? []).map(({ ref }) => objectId(ref)) };
}
