// Pulumi writes its whole state twice for each resource, and stores each object three times. So Keelson applies the
// objects of a large manifest itself, in bulk, and the cluster remembers what was applied.
import { hash } from "node:crypto";
import { ADDON_ANNOTATION, DIGEST_ANNOTATION, OWNER_ANNOTATION } from "../../addon/annotations.ts";
import { changesBetween, isSecret, restartsPods, type StatedObject, shortPath } from "../../addon/dry-run/changes.ts";
import { mergedInto } from "../../addon/dry-run/merge.ts";
import type { Answer } from "../../addon/dry-run/request.ts";
import { holdsData } from "../../addon/plan/data.ts";
import { CRD_KIND } from "../../addon/plan/fates.ts";
import { type Finding, notice } from "../../base/findings.ts";
import { isDeferred, SecretText } from "../../base/secrets.ts";
import { someLeaf, valueAt, withoutNulls } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import { groupKindOf, isEditedByHand, type KubeObject, titleOf } from "../../kube/types.ts";

const LARGE = { objects: 50, characters: 250_000 };
const FIELDS_SHOWN = 8;

/** What is secret, not known yet, addressed to the provider or may hold data stays a resource of its own. */
function mayGoInBulk(object: StatedObject): boolean {
  const annotations = Object.keys(valueAt(object, ["metadata", "annotations"]) ?? {});
  const mayHoldData = object.kind === "StatefulSet" || (holdsData(object) && groupKindOf(object) !== CRD_KIND);
  return (
    !isSecret(object) &&
    !mayHoldData &&
    !annotations.some((key) => key.startsWith("pulumi.com/")) &&
    !someLeaf(object, (leaf) => isDeferred(leaf) || leaf instanceof SecretText)
  );
}

/** None, unless they are many or large. */
export function bulkAmong<T extends StatedObject>(objects: T[]): Set<T> {
  const plain = objects.filter(mayGoInBulk);
  const isLarge = plain.length > LARGE.objects || JSON.stringify(plain).length > LARGE.characters;
  return new Set(isLarge ? plain : []);
}

/** The object as it is applied: marked with its holder, and with a digest of all that. */
export function markedForBulk(object: StatedObject, holder: { owner: string; key: string }): StatedObject {
  const annotated = (source: StatedObject, more: object): StatedObject => {
    const annotations = { ...(valueAt(source, ["metadata", "annotations"]) as object), ...more };
    return { ...source, metadata: { ...source.metadata, annotations } as StatedObject["metadata"] };
  };
  const held = annotated(withoutNulls(object), { [OWNER_ANNOTATION]: holder.owner, [ADDON_ANNOTATION]: holder.key });
  return annotated(held, { [DIGEST_ANNOTATION]: hash("sha256", JSON.stringify(held)).slice(0, 16) });
}

const digestOf = (object: unknown): unknown => valueAt(object, ["metadata", "annotations", DIGEST_ANNOTATION]);

/** Whether the server need not be asked. What a controller has changed it would change again, so that is left alone. */
export function isAsMarked(marked: StatedObject, live: KubeObject | undefined): boolean {
  if (!live || digestOf(live) !== digestOf(marked) || isEditedByHand(live)) return false;
  return changesBetween(live, mergedInto({ object: marked, live }, true)).every(({ before }) => before !== undefined);
}

function describeChange(answer: Answer): Finding[] {
  const { ref, object, live, changes, asked } = answer;
  const title = titleOf(ref);
  const paths = changes.map(({ path }) => path).filter((path) => !path.startsWith('metadata.annotations["keelson/'));
  // An account that may not dry-run cannot tell which fields would be removed.
  if (paths.length === 0) return asked || !digestOf(live) ? [] : [notice("object", `${title} changes.`)];
  const fields = some(paths.map(shortPath), FIELDS_SHOWN);
  return [
    digestOf(live) === digestOf(object)
      ? notice("drift", `${title} was edited outside Keelson. The config's values return: ${fields}.`)
      : notice("object", `${title} changes: ${fields}.`),
    ...(restartsPods(answer) ? [notice("restart", `${title} restarts its pods.`)] : []),
  ];
}

/** What Pulumi's steps would show, were these objects resources. */
export function describeBulk(answers: Answer[]): Finding[] {
  const created = answers.filter(({ live }) => !live).map(({ ref }) => titleOf(ref));
  return [
    ...(created.length > 0 ? [notice("object", ["These are created:", ...created].join("\n  "))] : []),
    ...answers.filter(({ live }) => live).flatMap(describeChange),
  ];
}
