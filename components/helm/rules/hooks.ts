// Helm's hooks: which run, in what order, and what a chart's pods need before they can be waited for.
import { isMap, mapLeaves, valueAt } from "../../base/values.ts";
import { workloadKind } from "../../kube/kinds.ts";
import type { ObjectRef } from "../../kube/types.ts";
import type { ChartObject } from "../manifest.ts";
import { refOf } from "../ownership.ts";

function listed({ metadata }: ChartObject, annotation: string): string[] {
  return String(metadata.annotations?.[annotation] ?? "")
    .split(",")
    .map((word) => word.trim().toLowerCase())
    .filter(Boolean);
}

export const eventsOf = (hook: ChartObject): string[] => listed(hook, "helm.sh/hook");

/** Helm deletes no CRD, whatever its policy. */
export function isDeletedOn(hook: ChartObject, policy: string): boolean {
  const policies = listed(hook, "helm.sh/hook-delete-policy");
  return (
    hook.kind !== "CustomResourceDefinition" &&
    (policies.length > 0 ? policies : ["before-hook-creation"]).includes(policy)
  );
}

/** In Helm's order: by weight, then by name. */
export function hooksFor(hooks: ChartObject[], event: string): ChartObject[] {
  const weightOf = (hook: ChartObject): number => Number(listed(hook, "helm.sh/hook-weight")[0]) || 0;
  const byName = ({ metadata: a }: ChartObject, { metadata: b }: ChartObject) =>
    Number(a.name > b.name) - Number(a.name < b.name);
  return hooks
    .filter((hook) => eventsOf(hook).includes(event))
    .sort((a, b) => weightOf(a) - weightOf(b) || byName(a, b));
}

const REFERENCE = /(?:^|\.)(secret|configMap|persistentVolumeClaim)(?:Ref|KeyRef)?\.(?:name|secretName|claimName)$/;

/** The Secrets, ConfigMaps and claims without which these workloads' pods cannot start. */
export function neededByPods(objects: ChartObject[], namespace: string): ObjectRef[] {
  const needed: ObjectRef[] = [];
  for (const workload of objects.filter(workloadKind)) {
    const spec = valueAt(workload, ["spec", "template", "spec"]);
    mapLeaves(spec, (name, path) => {
      const [, word] = REFERENCE.exec(path.join(".")) ?? [];
      const reference = valueAt(spec, path.slice(0, -1));
      if (!word || !isMap(reference) || reference.optional === true) return;
      const kind = word.replace(/^./, (first) => first.toUpperCase());
      needed.push({ ...refOf(workload, namespace), apiVersion: "v1", kind, name: String(name) });
    });
  }
  return needed;
}
