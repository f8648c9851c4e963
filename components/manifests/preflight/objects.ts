import type { Preflight } from "../../addon/cluster.ts";
import { checkAnswers } from "../../addon/dry-run/findings.ts";
import type { Answer } from "../../addon/dry-run/request.ts";
import type { ObjectManifest } from "../../addon/object.ts";
import { lossesByScaling } from "../../addon/plan/data.ts";
import type { ObjectPlan } from "../../addon/plan/plan.ts";
import { PROVIDER_VERSION } from "../../addon/provider-version.ts";
import type { Scope } from "../../addon/scope.ts";
import { type Finding, notice, OTHER_STACK, refusal, UNKNOWN_FIELDS } from "../../base/findings.ts";
import { valueAt } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import { releaseHolding, releaseId } from "../../helm/ownership.ts";
import { readOwner } from "../../helm/records.ts";
import { readObject, resolveRefs } from "../../kube/lookup.ts";
import { type ObjectRef, titleOf } from "../../kube/types.ts";
import { describeBulk } from "../rules/bulk.ts";
import { fieldsLostByProvider } from "../rules/provider.ts";
import { describeReplacement } from "../rules/replacement.ts";
import type { InventoryInputs } from "../tasks/inventory.ts";
import { declareObjects, OBJECTS_HOLDER, objectsRecord } from "./removal.ts";
import { askAboutNamespaces, askAboutPatches, type Decision, decideWrites } from "./writes.ts";

export function refOfManifest({ apiVersion, kind, metadata: { name, namespace } }: ObjectManifest): ObjectRef {
  return { apiVersion, kind, name, namespace };
}

export interface Listed {
  objects: ObjectManifest[];
  /** Those that Keelson applies itself, unless the state has a resource for them. */
  bulk?: ReadonlySet<ObjectManifest>;
  /** These are shared with other add-ons, and never deleted. */
  namespaces?: ObjectManifest[];
  patches?: ObjectManifest[];
  /** What the field managers of the patches start with. */
  patchManager?: string;
  /** For objects whose namespace only the cluster knows. */
  locate?: (preflight: Preflight) => Promise<Pick<ObjectRef, "namespace">>;
}

interface Inspected {
  refs: ObjectRef[];
  decisions: Decision[];
  planned: InventoryInputs["planned"];
}

/** The plan has judged the releases of this stack. */
async function checkRelease(preflight: Preflight, scope: Scope, plan: ObjectPlan, ref: ObjectRef): Promise<Finding[]> {
  const live = await readObject(preflight, ref);
  const release = live && (await releaseHolding(preflight, live, ref));
  const id = release && releaseId(release);
  if (!release || plan.takesFrom(ref, scope.key, id) || plan.of(ref).some(({ after }) => after?.id === id)) return [];
  const stack = await readOwner(preflight, release);
  const message =
    `${titleOf(ref)} belongs to ${id}, and only one add-on may manage an object. ` +
    "Set it through that release's values, or list the fields under patches.";
  return [refusal(message, stack && stack !== scope.owner ? OTHER_STACK : undefined)];
}

function checkLostFields({ ref, object, unknownFields, droppedFields }: Answer): Finding[] {
  const lost = fieldsLostByProvider(object, PROVIDER_VERSION).filter(
    (field) => ![...unknownFields, ...droppedFields].includes(field),
  );
  const message =
    `${titleOf(ref)} sets ${some(lost)}, which Pulumi's Kubernetes provider ${PROVIDER_VERSION} does not know and ` +
    "would leave out. Upgrade @pulumi/kubernetes, or move that field to patches, which Keelson applies itself.";
  return lost.length > 0 ? [refusal(message, UNKNOWN_FIELDS)] : [];
}

function describe({ ref, replace, patch, losses }: Decision): Finding[] {
  // The plan speaks of a replacement that loses data.
  if (replace) return losses.length > 0 ? [] : [describeReplacement(ref, replace.fields)];
  const message = `${titleOf(ref)} changes its strategy in place, and loses its rollingUpdate settings.`;
  return patch ? [notice("object", message)] : [];
}

export async function inspectListed(preflight: Preflight, scope: Scope, listed: Listed): Promise<Inspected> {
  const { objects, namespaces = [], patches = [], patchManager, locate, bulk } = listed;
  const located = await locate?.(preflight);
  const refs = objects.map((object) => ({ ...refOfManifest(object), ...located }));
  const resolved = await resolveRefs(preflight.client, refs);
  const pairs = resolved.map((ref, index) => [ref, objects[index] as ObjectManifest] as const);
  const [decisions, ofNamespaces, ofPatches] = await Promise.all([
    decideWrites(preflight, scope, pairs, bulk),
    askAboutNamespaces(preflight, namespaces),
    askAboutPatches(preflight, scope, patches, patchManager),
  ]);
  const ofObjects = decisions.flatMap(({ answer }) => answer ?? []);
  const byPatches = await Promise.all(
    ofPatches.map(({ ref, result, object }) => lossesByScaling(preflight, ref, result ?? object)),
  );
  const losses = [...decisions.flatMap((decision) => decision.losses), ...byPatches.flat()];
  // An object whose spec is settled only after the inspections may or may not change, and brings nothing.
  const writes = [...ofNamespaces, ...ofObjects, ...ofPatches]
    .filter(({ outcome, object }) => outcome !== "unchanged" && !(valueAt(object, ["spec"]) instanceof Promise))
    .map(({ object }) => object);

  const former = await scope.cluster.formerHolder(OBJECTS_HOLDER, scope.key);
  const { key: addon, deletesData } = scope;
  const keep = scope.keep || (former?.keep ?? false);
  const record = objectsRecord(addon, { keep, deletesData, objects: former?.objects ?? [] });
  const plan = await preflight.plan([{ ...declareObjects(scope.owner, record, refs), losses, writes }]);

  // A patch comes after whatever else writes its object.
  const isWrittenFirst = ({ ref, object }: Answer): boolean =>
    plan.writes.some((other) => other !== object && other.kind === ref.kind && other.metadata.name === ref.name);
  const answers = [...ofNamespaces, ...ofObjects, ...ofPatches.filter((it) => !it.rejection || !isWrittenFirst(it))];
  preflight.report(
    ...(await Promise.all(resolved.map((ref) => checkRelease(preflight, scope, plan, ref)))).flat(),
    ...checkAnswers(answers, { plan, scope, unknownFields: "refuse", staged: true }),
    ...decisions.flatMap(({ answer, due }) => (answer && !due ? checkLostFields(answer) : [])),
    ...describeBulk(decisions.flatMap(({ answer, due, replace }) => (answer && due && !replace ? answer : []))),
    ...decisions.flatMap(describe),
  );
  const replace = decisions.flatMap(({ ref, replace }) => (replace ? [{ ref, uid: replace.uid }] : []));
  const patch = decisions.flatMap(({ ref, patch }) => (patch ? [{ ref, patch: JSON.stringify(patch) }] : []));
  const planned = replace.length + patch.length > 0 ? { replace, patch } : undefined;
  return { refs, decisions, planned };
}
