import { hash } from "node:crypto";
import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../addon/dynamic.ts";
import { sharedNamespace } from "../addon/namespace.ts";
import { toInputs } from "../addon/options.ts";
import { Scope } from "../addon/scope.ts";
import { type Finding, refusal } from "../base/findings.ts";
import { SecretText } from "../base/secrets.ts";
import { someLeaf } from "../base/values.ts";
import type { ManifestSource } from "../config/manifest-sources.ts";
import { parseArgs } from "../config/parse.ts";
import type { AddonArgs, GuardOf } from "../config/schema.ts";
import { refText } from "../kube/types.ts";
import { inventoryOf } from "./inventory.ts";
import { bulkAmong } from "./rules/bulk.ts";
import { applicable, impliedChecks, STAGES, stageOf } from "./rules/checks.ts";
import { type Manifest, type ManifestsSpec, manifestsSchema, type ReadyCheck, SECRET_METADATA } from "./schema.ts";

/** An entry of `keelson:manifests`. */
export interface ManifestsArgs extends AddonArgs<GuardOf<ManifestsSpec>> {
  /** Objects whose health does not count, such as `"Job/migrate"`. */
  waitExcept?: string[] | undefined;
  /** The namespace of objects that name none. It is created if it is missing. */
  namespace?: string | undefined;
  /** YAML or JSON files, directories and globs, relative to the project, and URLs with their checksum. */
  files?: ManifestSource[] | undefined;
  /** A directory with a kustomization.yaml, relative to the project. */
  kustomize?: string | undefined;
  /** Objects to apply. They may hold Outputs and secrets, except in their kind, name and namespace. */
  objects?: Manifest[] | undefined;
  /** Fields to set on objects that someone else creates. The objects are waited for, and never deleted. */
  patches?: Manifest[] | undefined;
  /** What must hold of any object before the component is ready: a `condition`, or a `jsonPath` with `equals`. */
  ready?: ReadyCheck[] | undefined;
}

const isNamespace = ({ apiVersion, kind }: Manifest): boolean => apiVersion === "v1" && kind === "Namespace";

/** Patches of two stacks must not withdraw each other's fields, and a manager's name has at most 128 characters. */
function patchManagerOf({ name, owner }: Scope): string {
  return `keelson/${name}/${hash("sha256", owner).slice(0, 8)}`;
}

function declareObjects(scope: Scope, objects: Manifest[], patches: Manifest[]): pulumi.Resource[] {
  const { namespaces = [], listed = [] } = Object.groupBy(objects, (it) => (isNamespace(it) ? "namespaces" : "listed"));
  const { declare } = inventoryOf(scope, {
    objects: listed,
    bulk: bulkAmong(listed),
    namespaces,
    patches: patches.map(applicable),
    patchManager: patchManagerOf(scope),
  });
  let earlier: pulumi.Resource[] = [];
  for (const stage of STAGES) {
    const members = objects.filter((object) => stageOf(object) === stage);
    if (members.length === 0) continue;
    if (stage === "custom") {
      const inputs = { objects: members };
      earlier = [new KeelsonResource(scope, "manifests", "Admission", scope.name, inputs, { dependsOn: earlier })];
    }
    const shared = members
      .filter(isNamespace)
      .map(({ metadata: { name, labels, annotations } }) => sharedNamespace(scope, name, labels, annotations));
    const own = members.filter((object) => !isNamespace(object));
    earlier = [...shared, ...declare(stage, own, earlier)];
  }
  return earlier;
}

function defaultNamespaceOf({ namespace: name, objects }: ManifestsSpec): Manifest[] {
  const needed = name && !objects.some((object) => isNamespace(object) && object.metadata.name === name);
  return needed ? [{ apiVersion: "v1", kind: "Namespace", metadata: { name } }] : [];
}

/** Written out in the config or not, a Secret's data is secret. */
function concealSecret(patch: Manifest): unknown {
  return patch.kind === "Secret" ? pulumi.secret(toInputs(patch)) : patch;
}

/** The provider takes only the data of a Secret for secret, whatever Pulumi tells it of the rest. */
function checkSecretMetadata({ apiVersion, kind, metadata }: Manifest): Finding[] {
  if (apiVersion !== "v1" || kind !== "Secret" || !someLeaf(metadata, (leaf) => leaf instanceof SecretText)) return [];
  const problem = `Secret ${refText(metadata)} has a secret in its labels or annotations, which would reach the state in clear.`;
  return [refusal(`${problem} Move it to stringData.`, SECRET_METADATA)];
}

/** Kubernetes objects, patches to objects of others, and the checks that make them ready. */
export class Manifests extends pulumi.ComponentResource {
  constructor(name: string, args: ManifestsArgs, opts?: pulumi.ComponentResourceOptions) {
    const key = `keelson:manifests.${name}`;
    const spec = parseArgs(manifestsSchema, args, key);
    super("keelson:index:Manifests", name, {}, opts);
    const scope = new Scope(this, { name, key, spec, opts });
    const objects = [...defaultNamespaceOf(spec), ...spec.objects].map(applicable);
    void scope.inspect(async (preflight) => preflight.report(...objects.flatMap(checkSecretMetadata)));
    let dependsOn = declareObjects(scope, objects, spec.patches);
    if (spec.patches.length > 0) {
      const inputs = { patches: spec.patches.map(applicable).map(concealSecret), manager: patchManagerOf(scope) };
      dependsOn = [new KeelsonResource(scope, "manifests", "Patches", name, inputs, { dependsOn })];
    }
    // Its diff reads the objects afresh after they were applied, so an edit is waited for like a first install.
    const checks = [...impliedChecks([...objects, ...spec.patches]), ...spec.ready];
    scope.readyWhen(new KeelsonResource(scope, "manifests", "Ready", name, { checks }, { dependsOn }));
    this.registerOutputs();
  }
}
