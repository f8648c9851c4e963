// Recordings of real OLM: what was done, every change that followed, and the state in which it came to rest.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { KubeObject } from "../../sandbox/api.ts";

const ROOT = join(import.meta.dirname, "../fixtures/olm");
export const recordedCatalogDir = join(ROOT, "catalog");
export const imageCatalogDir = join(ROOT, "images/catalog");
export const recordedManifestFile = join(ROOT, "packagemanifest.json");

/** An object as recorded: kind, name, and some of namespace, labels, annotations, owners, deleting, spec and status. */
export type View = KubeObject;

export interface Step {
  action: KubeObject;
  events: (View & { ms: number; type: "ADDED" | "MODIFIED" | "DELETED" })[];
  settled: View[];
  others: { deployments?: Record<string, string>; unpackJobs?: Record<string, string> };
}

export interface Scenario {
  name: string;
  description: string;
  namespace: string;
  alsoWatched?: string[];
  alone?: boolean;
  steps: Step[];
}

export interface Moment {
  /** The index of the step, and the time since its action. */
  step: number;
  ms: number;
  /** Whether nothing more happened until the next action. */
  settled: boolean;
  /** Every OperatorGroup, Subscription, InstallPlan and CSV, shaped as the API server gives them. */
  objects: KubeObject[];
}

/** Those in `images` ran on bundles that a Job unpacks, and on a slow catalog. */
export function loadScenarios(set: "" | "images" = ""): Scenario[] {
  const dir = join(ROOT, set, "scenarios");
  return readdirSync(dir)
    .sort()
    .map((file) => JSON.parse(readFileSync(join(dir, file), "utf8")));
}

function mergePatch(target, patch) {
  if (patch === null || typeof patch !== "object" || Array.isArray(patch)) return patch;
  const merged = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete merged[key];
    else merged[key] = mergePatch(merged[key], value);
  }
  return merged;
}

/** The recorder left out a Subscription's catalog, so it is taken from the action that made it. */
function catalogOf(scenario: Scenario, name: string) {
  const applied = scenario.steps.flatMap(({ action }) => action.objects ?? []);
  const { spec } = applied.find(({ kind, metadata }) => kind === "Subscription" && metadata.name === name) ?? {};
  return {
    source: spec?.source ?? "redhat-operators",
    sourceNamespace: spec?.sourceNamespace ?? "openshift-marketplace",
  };
}

export function toObject(scenario: Scenario, view: View): KubeObject {
  const { kind, name, namespace = scenario.namespace, labels, annotations, owners, deleting, spec, status, uid } = view;
  const catalog = kind === "Subscription" && catalogOf(scenario, name);
  return JSON.parse(
    JSON.stringify({
      apiVersion: `operators.coreos.com/${kind === "OperatorGroup" ? "v1" : "v1alpha1"}`,
      kind,
      metadata: {
        name,
        namespace,
        uid,
        labels,
        annotations,
        ownerReferences: owners?.map((owner) => ({ kind: "Subscription", name: owner })),
        deletionTimestamp: deleting ? "2026-01-01T00:00:00Z" : undefined,
      },
      spec: { ...catalog, ...spec },
      status,
    }),
  );
}

/** The cluster after each event of a scenario, in order. A step without events gives one moment. */
export function momentsOf(scenario: Scenario): Moment[] {
  const views = new Map<string, View>();
  const moments: Moment[] = [];
  const objects = () => [...views.values()].map((view) => toObject(scenario, view));
  for (const [step, { events }] of scenario.steps.entries()) {
    if (events.length === 0) moments.push({ step, ms: 0, settled: true, objects: objects() });
    for (const [index, { ms, type, ...change }] of events.entries()) {
      const key = `${change.kind}/${change.namespace}/${change.name}`;
      if (type === "DELETED") views.delete(key);
      else if (type === "ADDED") views.set(key, { ...change, uid: `uid-${step}-${index}` });
      else views.set(key, mergePatch(views.get(key), change));
      moments.push({ step, ms, settled: index === events.length - 1, objects: objects() });
    }
  }
  return moments;
}
