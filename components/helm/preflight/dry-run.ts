// What the API server makes of a release's objects. Its answers, not the rendered text, say what changes.
import { changesBetween, type StatedObject } from "../../addon/dry-run/changes.ts";
import type { Position } from "../../addon/dry-run/earlier-writes.ts";
import { checkAnswers } from "../../addon/dry-run/findings.ts";
import { type Answer, dryRun } from "../../addon/dry-run/request.ts";
import { versionIn } from "../../addon/dry-run/rules.ts";
import { holdsData } from "../../addon/plan/data.ts";
import { type Finding, refusal } from "../../base/findings.ts";
import { some } from "../../base/words.ts";
import { workloadKind } from "../../kube/kinds.ts";
import { groupKindOf, isBuiltIn, titleOf } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import type { ChartObject } from "../manifest.ts";
import { asSent, byKey, objectKey, releaseId } from "../ownership.ts";
import type { LiveRelease } from "../records.ts";
import type { FieldChange, ObjectChange, ReleaseDiff } from "../rules/forecast-diff.ts";
import { withoutLeftovers } from "../tasks/leftovers.ts";
import { typeOf, unservedTypes } from "../tasks/unserved.ts";
import type { Upcoming } from "./forecast.ts";

export type Answers = Map<string, Answer<ChartObject>>;

/** By object key. Objects that the add-on replaces or hands over itself are not asked about. */
export async function askServer(
  read: View,
  upcoming: Upcoming,
  diff: ReleaseDiff | undefined,
  skip: (object: ChartObject) => boolean,
): Promise<Answers> {
  const { release, objects, values, secrets } = upcoming;
  const keyOf = (object: ChartObject): string => objectKey(object, release.namespace);
  const staying = new Map(diff?.staying.map((change) => [keyOf(change.wanted), change]));
  const writes = objects
    .filter((object) => !skip(object))
    .map((object) => {
      const { expected = object, live } = staying.get(keyOf(object)) ?? {};
      return { object: asSent(expected, release), previous: live && asSent(live, release) };
    });
  const answers = await dryRun(read, writes, {
    method: "helm",
    namespace: release.namespace,
    secrets: [values, secrets],
  });
  return new Map(answers.map((answer) => [keyOf(answer.object), answer]));
}

/** The fields that change once Helm has run, and what failed revisions added has been removed. */
function liveChanges({ live, result, changes, object }: Answer<ChartObject>, failed: LiveRelease[]) {
  const [release] = failed;
  if (!release || !live || !result) return changes;
  const earlier = failed.flatMap(
    ({ objects }) => byKey(objects, release.namespace).get(objectKey(object, release.namespace)) ?? [],
  );
  const cleaned = withoutLeftovers(result, object, earlier, release);
  const removed = changesBetween(result as StatedObject, cleaned).filter(
    ({ path, after }) =>
      after === undefined || (!isBuiltIn(object.apiVersion) && !changes.some((other) => other.path === path)),
  );
  return [...changes, ...removed];
}

/** A value is shown only where the chart states it: a generated one differs each time, and a live one may be secret. */
function shown(field: Omit<FieldChange, "cause">, stated: string): FieldChange {
  const isStated = field.after === undefined || stated.includes(String(field.after));
  return { ...field, cause: "config", after: isStated ? field.after : {} };
}

/** `outdated` are the kinds whose CRD stays as it is. Any other may gain the fields that the server does not know yet. */
export function againstLive(
  diff: ReleaseDiff,
  answers: Answers,
  { namespace, failed, outdated }: { namespace: string; failed: LiveRelease[]; outdated: string[] },
): ReleaseDiff {
  const answerFor = (object: ChartObject) => answers.get(objectKey(object, namespace));
  const isMissing = ({ wanted }: ObjectChange): boolean => answerFor(wanted) !== undefined && !answerFor(wanted)?.live;
  const staying = diff.staying
    .filter((change) => !isMissing(change))
    .map((change) => {
      const answer = answerFor(change.wanted);
      const { config = [], computed = [] } = Object.groupBy(change.fields, ({ cause }) =>
        cause === "config" ? "config" : "computed",
      );
      const holds = answer && (answer.unknownFields.length === 0 || outdated.includes(groupKindOf(change.wanted)));
      const fields = holds ? liveChanges(answer, failed) : config;
      const stated = fields.length > 0 ? JSON.stringify(change.again ?? change.wanted) : "";
      return { ...change, fields: [...fields.map((field) => shown(field, stated)), ...computed] };
    });
  return { ...diff, staying, added: [...diff.added, ...diff.staying.filter(isMissing).map(({ wanted }) => wanted)] };
}

function cureFor({ ref, object, rejection }: Answer): string | undefined {
  const where = `${ref.kind.toLowerCase()} ${ref.name}${ref.namespace ? ` --namespace ${ref.namespace}` : ""}`;
  if (rejection?.reason === "invalid") return "Correct the values, or set that field with patches.";
  if (rejection?.reason !== "immutable") return undefined;
  const keep = "Helm would fail half way. Set values that keep it as it is";
  if (holdsData(object as ChartObject) && !workloadKind(object)) return `${keep}: deleting it would delete its data.`;
  if (!workloadKind(object)) return `${keep}, or first run: kubectl delete ${where}`;
  return `${keep}, or first delete it without its pods: kubectl delete ${where} --cascade=orphan`;
}

/** Helm looks up every kind of a release before it writes anything, so a CRD among the templates comes too late. */
function judgeOwnKinds(answers: Answer[], { objects }: Upcoming, folder: ChartObject[]): Finding[] {
  const definedIn = (crds: ChartObject[], { object }: Answer) => crds.some((crd) => versionIn(crd, object));
  const early = answers.filter(
    (one) => one.rejection?.reason === "unserved" && definedIn(objects, one) && !definedIn(folder, one),
  );
  if (early.length === 0) return [];
  return [
    refusal(
      `Helm cannot install ${some(early.map(({ ref }) => titleOf(ref)))} together with the CRD, which is one of the chart's templates. ` +
        "Turn those objects off in values for one run, or install the CRD first with a manifest and dependsOn.",
    ),
  ];
}

/** `folder` holds the CRDs of crds/ that are applied first. */
export function judgeAnswers(
  answers: Answers,
  upcoming: Upcoming,
  position: Position,
  folder: ChartObject[],
): Finding[] {
  const all = [...answers.values()];
  const findings = [
    ...checkAnswers(all, { ...position, unknownFields: "warn", cure: cureFor }),
    ...judgeOwnKinds(all, upcoming, folder),
  ];
  // What such a chart renders ahead may not be what Helm sends.
  return findings.map((finding) =>
    finding.level === "refuse" && upcoming.looksUp ? { ...finding, guard: "dry-run" } : finding,
  );
}

/** Helm fails on a kind in the installed revision that is no longer served, even when the upgrade drops it. */
export async function inspectStoredKinds(read: View, live: LiveRelease, { objects }: Upcoming): Promise<Finding[]> {
  const staying = new Set(objects.map(typeOf));
  const leaving = live.objects.filter((object) => !staying.has(typeOf(object)));
  const unserved = await unservedTypes(read.client, leaving);
  if (unserved.size === 0) return [];
  const titles = leaving
    .filter((object) => unserved.has(typeOf(object)))
    .map((one) => `${typeOf(one)} ${one.metadata.name}`);
  const message =
    `Revision ${live.revision} of ${releaseId(live)} lists ${some(titles)}, which the cluster no longer serves, so Helm cannot upgrade it. ` +
    "Install that API again, or let Keelson take it out of the stored revision.";
  return [refusal(message, "unserved-kinds")];
}
