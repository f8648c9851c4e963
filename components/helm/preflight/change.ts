// What a release tells the run's plan, and what it makes of the answer.
import type { Preflight } from "../../addon/cluster.ts";
import { restartsPods } from "../../addon/dry-run/changes.ts";
import type { Position } from "../../addon/dry-run/earlier-writes.ts";
import { lossesByScaling } from "../../addon/plan/data.ts";
import type { ObjectPlan } from "../../addon/plan/plan.ts";
import { type ObjectRef, objectId } from "../../kube/types.ts";
import type { ChartObject } from "../manifest.ts";
import { byKey, declareRelease, objectKey, type ReleaseRecord, refOf, releaseHolder } from "../ownership.ts";
import type { LiveRelease } from "../records.ts";
import { configured } from "../rules/forecast-diff.ts";
import { inspectAdoption } from "./adoption.ts";
import type { InspectedCrds } from "./crds.ts";
import { againstLive, askServer, inspectStoredKinds, judgeAnswers } from "./dry-run.ts";
import { diffAgainst, forecastRelease, type Upcoming } from "./forecast.ts";

export interface Change {
  plan: ObjectPlan;
  unowned?: ObjectRef[];
  spared?: string[];
  /** The installed revision lists kinds that are no longer served. */
  unserved?: boolean | undefined;
  /** A failed revision has left something in a pod template that Helm will not remove. */
  hasLeftovers?: boolean;
}

/** Enters a release whose objects do not change into the plan. Without `writes`, they cannot be told ahead. */
export async function declareUnchanged(
  preflight: Preflight,
  owner: string,
  record: ReleaseRecord,
  live?: LiveRelease,
  writes?: ChartObject[],
): Promise<Change> {
  const declaration = declareRelease(owner, releaseHolder(record, "upgrade"), live, []);
  return { plan: await preflight.plan([{ ...declaration, after: declaration.before, writes }]) };
}

export interface History {
  /** The revision that Helm compares with. */
  live: LiveRelease | undefined;
  /** Those that failed after it. */
  failed: LiveRelease[];
  crds: Pick<InspectedCrds, "writes" | "outdated">;
}

/** Enters an install or upgrade into the plan, has the API server check it, and forecasts it. */
export async function inspectChange(
  preflight: Preflight,
  scope: Position["scope"] & { owner: string },
  record: ReleaseRecord,
  upcoming: Upcoming,
  { live, failed, crds }: History,
): Promise<Change> {
  const { release, objects, announced } = upcoming;
  const { namespace } = release;
  const keyOf = (object: ChartObject): string => objectKey(object, namespace);
  const refFor = (object: ChartObject): ObjectRef => refOf(object, namespace);
  const known = new Set(live?.objects.map(keyOf));
  const replaced = (await upcoming.replacing?.(preflight)) ?? [];
  const isReplaced = (object: ChartObject): boolean =>
    replaced.some(({ kind, name }) => kind === object.kind && name === object.metadata.name);

  const rendered = live && (await diffAgainst(upcoming, live));
  const answers = await askServer(preflight, upcoming, rendered, (one) => announced?.(one) || isReplaced(one));
  const wanted = byKey(objects, namespace);
  const leftovers = [
    ...byKey(
      failed.flatMap((one) => one.objects),
      namespace,
    ),
  ].flatMap(([key, object]) => (known.has(key) || wanted.has(key) ? [] : object));
  const diff = rendered && againstLive(rendered, answers, { namespace, failed, outdated: crds.outdated });
  const dropped = new Set(diff?.dropped.filter((object) => !announced?.(object)).map(keyOf));
  const staying = (live?.objects ?? []).filter((object) => !dropped.has(keyOf(object)));
  const after = [...byKey([...staying, ...objects], namespace).values()].map(refFor);
  const losses = (
    await Promise.all(objects.map((object) => lossesByScaling(preflight, refFor(object), object)))
  ).flat();
  const holder = releaseHolder(record, "upgrade");
  const declaration = declareRelease(scope.owner, holder, live ?? failed[0], after);
  const before = [...(live?.objects ?? []), ...leftovers].map(refFor);
  const writes = objects.filter((object) => answers.get(keyOf(object))?.outcome !== "unchanged");
  const plan = await preflight.plan([{ ...declaration, before, losses, writes: [...crds.writes, ...writes] }]);

  const leaving = Object.groupBy(plan.droppedBy(holder.id), ({ fate }) => (fate === "deleted" ? "deleted" : "spared"));
  const deleted = new Set(
    leaving.deleted?.map(({ ref }) => objectId({ ...ref, namespace: ref.namespace ?? namespace })),
  );
  const goes = (object: ChartObject) => announced?.(object) || deleted.has(keyOf(object));
  const installed = live && diff && { live, diff: { ...diff, dropped: [...diff.dropped, ...leftovers].filter(goes) } };
  const unserved = live ? await inspectStoredKinds(preflight, live, upcoming) : [];
  preflight.report(
    ...(await forecastRelease(preflight, upcoming, installed)),
    ...judgeAnswers(answers, upcoming, { plan, scope }, crds.writes),
    ...unserved,
  );

  const { unowned, findings } = await inspectAdoption(preflight, {
    owner: scope.owner,
    release,
    objects: objects.filter((object) => !known.has(keyOf(object)) && !isReplaced(object)),
    plan,
    restarts: (object) => restartsPods(answers.get(keyOf(object))),
  });
  preflight.report(...findings);
  const inTemplate = (fields: { path: string }[] = []) =>
    fields.filter(({ path }) => path.startsWith("spec.template")).length;
  return {
    plan,
    unowned,
    spared: (leaving.spared ?? []).map(({ ref }) => objectId(ref)),
    unserved: unserved.length > 0 || undefined,
    hasLeftovers:
      failed.length > 0 &&
      diff?.staying.some(
        (change) => inTemplate(configured(change)) > inTemplate(answers.get(keyOf(change.wanted))?.changes),
      ),
  };
}
