// A release's `patches`, applied by the real Kustomize. The preview and Helm's post-renderer both come through here.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { type Finding, refusal } from "../base/findings.ts";
import { isMap, masked, revealed, valueAt } from "../base/values.ts";
import { some } from "../base/words.ts";
import { ConfigError, formatFaults } from "../config/faults.ts";
import { kustomizeBuild } from "../config/kustomize.ts";
import { parseDocuments } from "../config/yaml/documents.ts";
import { groupOf } from "../kube/types.ts";
import { type ChartObject, objectsIn } from "./manifest.ts";
import { objectKey } from "./ownership.ts";
import type { Patch } from "./schema.ts";
import { removeTemporary, temporaryDirectory } from "./temporary.ts";

type Target = NonNullable<Patch["target"]>;

function bodyOf({ patch }: Patch, index: number): unknown {
  const plain: unknown = revealed(patch);
  return typeof plain === "string" ? parseDocuments(plain, `patches[${index}].patch`)[0] : plain;
}

/** Kustomize would look for a patch without a namespace in `default`. Here it finds the chart's object of that name. */
function targetOf(patch: Patch, index: number): Target {
  if (patch.target) return patch.target;
  const body = bodyOf(patch, index);
  const [kind, name, namespace] = [["kind"], ["metadata", "name"], ["metadata", "namespace"]].map((path) =>
    (valueAt(body, path) as string | undefined)?.replaceAll?.(".", "\\."),
  );
  if (kind && name) return { kind, name, namespace };
  throw new KeelsonError(`patches[${index}] names no object. Add a target, or kind and metadata.name to the patch.`);
}

function entryOf(patch: Patch, index: number): object {
  const body = bodyOf(patch, index);
  // Kustomize wants a kind and a name even where the target overrides them.
  const complete = isMap(body) && { kind: "Any", ...body, metadata: { name: "any", ...(body.metadata as object) } };
  return { target: targetOf(patch, index), patch: JSON.stringify(complete || body) };
}

export function applyPatches(objects: ChartObject[], patches: Patch[], namespace: string): ChartObject[] {
  if (patches.length === 0 || objects.length === 0) return objects;
  // A target must match whether or not a template spells out the release's namespace.
  const placed = objects.map((object) => ({
    ...object,
    metadata: { ...object.metadata, namespace: object.metadata.namespace || namespace },
  }));
  const unplaced = new Set(
    objects.filter(({ metadata }) => !metadata.namespace).map((one) => objectKey(one, namespace)),
  );
  const directory = temporaryDirectory();
  try {
    const kustomization = { resources: ["chart.yaml"], sortOptions: { order: "fifo" }, patches: patches.map(entryOf) };
    writeFileSync(join(directory, "kustomization.yaml"), JSON.stringify(kustomization));
    writeFileSync(join(directory, "chart.yaml"), placed.map((object) => `---\n${JSON.stringify(object)}\n`).join(""));
    const patched = objectsIn(parseDocuments(kustomizeBuild(".", directory), "Kustomize's output"));
    for (const object of patched) if (unplaced.has(objectKey(object, namespace))) delete object.metadata.namespace;
    return patched;
  } catch (error) {
    const text = error instanceof ConfigError ? formatFaults(error.faults).join("\n") : messageOf(error);
    const reason = text.replace(/Kustomize cannot build \.: (error: )?/i, "");
    throw new KeelsonError(`its patches cannot be applied: ${masked(reason, patches)}`);
  } finally {
    removeTemporary(directory);
  }
}

function matches(target: Target, object: ChartObject, home: string): boolean {
  const { apiVersion, kind, metadata } = object;
  const fits = (pattern: string | undefined, text: string) => !pattern || new RegExp(`^(?:${pattern})$`).test(text);
  return (
    fits(target.group, groupOf(apiVersion)) &&
    fits(target.version, apiVersion.replace(/.*\//, "")) &&
    fits(target.kind, kind) &&
    fits(target.name, metadata.name) &&
    fits(target.namespace, metadata.namespace || home)
  );
}

/** Kustomize passes over a target that matches nothing, which is mostly a typo or an object that the chart has renamed. */
export function judgeTargets(objects: ChartObject[], patches: Patch[], namespace: string): Finding[] {
  return patches.flatMap((patch, index) => {
    const target = targetOf(patch, index);
    if (objects.some((object) => matches(target, object, namespace))) return [];
    const alike = objects.filter((object) => matches({ kind: target.kind }, object, namespace));
    const choices = some((alike.length > 0 ? alike : objects).map(({ kind, metadata }) => `${kind} ${metadata.name}`));
    return [
      refusal(
        `patches[${index}] matches no object of the chart: ${JSON.stringify(target)}. Correct its target, or remove it. ` +
          `The chart renders ${choices}. Hooks and crds/ cannot be patched.`,
      ),
    ];
  });
}
