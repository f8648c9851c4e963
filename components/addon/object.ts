import type * as k8s from "@pulumi/kubernetes";
import { getVersion } from "@pulumi/kubernetes/utilities.js";
import * as pulumi from "@pulumi/pulumi";
import { notice, refusal, warning } from "../base/findings.ts";
import type { Values } from "../base/values.ts";
import { withoutNulls } from "../base/values.ts";
import { servedKind } from "../kube/lookup.ts";
import { type Kind, type KubeObject, type Ref, refText } from "../kube/types.ts";
import {
  ADDON_ANNOTATION,
  BULK_MANAGER,
  checkOwner,
  OWNER_ANNOTATION,
  RESOURCE_ANNOTATION,
  secretsAnnotation,
  wasAppliedInBulk,
} from "./annotations.ts";
import type { Preflight } from "./cluster.ts";
import { upserts } from "./connection.ts";
import { INSTANCE_ANNOTATION, instanceOf, PROVIDER_ANNOTATIONS, recreateWhenMissing } from "./instance.ts";
import { toInputs } from "./options.ts";
import type { Scope } from "./scope.ts";
import { hideOutputs } from "./secret-outputs.ts";

export interface ObjectManifest {
  apiVersion: string;
  kind: string;
  metadata: Ref & { labels?: Values | undefined; annotations?: Values | Promise<Values> | undefined };
  [field: string]: unknown;
}

/** What an inspection has found that the provider would get wrong by itself. */
export interface Handling {
  /** The live object has been deleted by the time that this one is declared. */
  replaced?: boolean;
  /** The provider's dry run would be rejected for want of something that the run does first. */
  skipsPreview?: boolean;
  /** The provider compares with its old inputs, so it would replace a claim for stating the class that it has. */
  ignoreChanges?: string[] | undefined;
  /** Mean the same as the manifest's, and keep the provider from updating, replacing or restarting anything in vain. */
  fields?: Values;
}

export interface ObjectOptions {
  dependsOn?: pulumi.ResourceOptions["dependsOn"];
  /** The resource's name. Default: the object's `namespace/name`. */
  identity?: string;
  /** Overrides the name or namespace with what the cluster shows. It is asked inside the object's own inspection. */
  locate?: (preflight: Preflight) => Promise<Partial<Ref> | undefined>;
  deletedWith?: pulumi.Resource;
  /** How to read the kind, where one list serves many objects. Default: by discovery, one request an object. */
  kind?: Kind;
  /** Never delete it. */
  retain?: boolean;
  handling?: Promise<Handling | undefined>;
  /** Its inspection, if that has been made already. */
  inspected?: Promise<Located | undefined>;
}

interface Located {
  ref: Ref;
  live: KubeObject | undefined;
}

export interface ManagedObject {
  resource: pulumi.CustomResource;
  name: pulumi.Output<string>;
  uid: pulumi.Output<string>;
  generation: pulumi.Output<number>;
}

/** One class for every kind: the SDK's own classes drop fields that are newer than the SDK. */
class KubernetesObject extends pulumi.CustomResource {
  declare readonly metadata: pulumi.Output<k8s.types.output.meta.v1.ObjectMeta>;
}

function typeToken(apiVersion: string, kind: string): string {
  return `kubernetes:${apiVersion === "v1" ? "core/v1" : apiVersion}:${kind}`;
}

function resourceName(scope: Scope, { metadata }: ObjectManifest, { identity }: ObjectOptions): string {
  return scope.childName(identity ?? refText(metadata));
}

async function findLive(
  preflight: Preflight,
  manifest: ObjectManifest,
  ref: Ref,
  given?: Kind,
): Promise<KubeObject | undefined> {
  const kind = given ?? (await servedKind(preflight.client, manifest));
  if (kind?.namespaced && !ref.namespace) {
    preflight.report(refusal(`${manifest.kind} ${ref.name} has no namespace. Set metadata.namespace.`));
    return undefined;
  }
  return kind && preflight.get(given ?? { ...kind, metadataOnly: true }, ref);
}

/** A provider that does not upsert would fail on an object that exists, halfway through the run. */
async function canAdopt(
  { cluster }: Scope,
  live: KubeObject,
  manifest: ObjectManifest,
  name: string,
): Promise<boolean> {
  if (await upserts(cluster.provider)) return true;
  const former = formerSelf(live) ?? { apiVersion: manifest.apiVersion, name };
  return typeof (await cluster.formerUrn(typeToken(former.apiVersion, manifest.kind), former.name)) === "string";
}

function formerSelf(live: KubeObject | undefined): { apiVersion: string; name: string } | undefined {
  const [, apiVersion, name] = /^(\S+) (.+)$/.exec(live?.metadata.annotations?.[RESOURCE_ANNOTATION] ?? "") ?? [];
  return apiVersion && name ? { apiVersion, name } : undefined;
}

/** Whose the live object is. With `inBulk`, Keelson applies it, and what the provider can do does not matter. */
export async function inspectObject(
  preflight: Preflight,
  scope: Scope,
  manifest: ObjectManifest,
  options: ObjectOptions & { inBulk?: boolean },
): Promise<Located> {
  const located = await options.locate?.(preflight);
  const { name, namespace } = manifest.metadata;
  const ref = { name: located?.name ?? name, namespace: located?.namespace ?? namespace };
  const live = await findLive(preflight, manifest, ref, options.kind);
  const title = `${manifest.kind} ${refText(ref)}`;
  const owner = live?.metadata.annotations?.[OWNER_ANNOTATION];
  preflight.report(...checkOwner(title, owner, scope.owner));
  if (owner && owner !== scope.owner && !live?.metadata.annotations?.[ADDON_ANNOTATION]) {
    const cure = "Before you destroy that stack, take the object out of its config and run `pulumi up` there.";
    preflight.report(warning(`An earlier Keelson wrote ${owner}, whose destroy would still delete ${title}. ${cure}`));
  }
  if (live && owner === undefined)
    preflight.report(notice("adopt", `${title} exists and is adopted.`, { about: [title] }));
  if (live && !options.inBulk && !(await canAdopt(scope, live, manifest, resourceName(scope, manifest, options)))) {
    preflight.report(
      refusal(`${title} exists, and this provider cannot adopt it. Set upsertExistingObjects: true on the provider.`),
    );
  }
  return { live, ref };
}

function aliasFormerSelf(
  scope: Scope,
  found: Promise<{ live: KubeObject | undefined } | undefined>,
  kind: string,
): pulumi.ResourceTransform {
  return async ({ props, opts }) => {
    const former = formerSelf((await found)?.live);
    if (!former) return undefined;
    const alias = await scope.cluster.formerUrn(typeToken(former.apiVersion, kind), former.name);
    return { props, opts: { ...opts, aliases: [...(opts.aliases ?? []), alias] } };
  };
}

function ignoreChanges(handling: ObjectOptions["handling"]): pulumi.ResourceTransform {
  return async ({ props, opts }) => {
    const fields = (await handling)?.ignoreChanges;
    return fields ? { props, opts: { ...opts, ignoreChanges: fields } } : undefined;
  };
}

/** The provider makes no dry run of an object that holds an unknown value. */
function previewAnnotation(handling: Handling | undefined): Values {
  return handling?.skipsPreview && pulumi.runtime.isDryRun() ? { [INSTANCE_ANNOTATION]: pulumi.unknown } : {};
}

/** An ordinary object that is adopted when it exists, refused when it is another stack's, and restored when it is gone. */
export function managedObject(scope: Scope, manifest: ObjectManifest, options: ObjectOptions = {}): ManagedObject {
  const { apiVersion, kind } = manifest;
  const name = resourceName(scope, manifest, options);
  const self = `${apiVersion} ${name}`;
  const inspected =
    options.inspected ?? scope.inspect((preflight) => inspectObject(preflight, scope, manifest, options));
  const found = Promise.all([inspected, options.handling]).then(([seen, handling]) =>
    seen && handling?.replaced ? { ...seen, live: undefined } : seen,
  );
  const metadata = found.then(async (seen) => ({
    ...manifest.metadata,
    ...seen?.ref,
    annotations: {
      ...PROVIDER_ANNOTATIONS,
      // Only the manager that set a field can remove it by an apply.
      ...(wasAppliedInBulk(seen?.live) && { "pulumi.com/patchFieldManager": BULK_MANAGER }),
      ...(await manifest.metadata.annotations),
      ...secretsAnnotation(kind, await manifest.spec),
      ...instanceOf(seen?.live).annotation,
      ...previewAnnotation(await options.handling),
      [OWNER_ANNOTATION]: scope.owner,
      [ADDON_ANNOTATION]: scope.key,
      [RESOURCE_ANNOTATION]: self,
    },
  }));
  const { apiVersion: _version, kind: _kind, metadata: _metadata, ...stated } = manifest;
  // Providers before 4.30 drop a null, and later ones send it, which the API server may reject.
  async function fieldOf(key: string): Promise<unknown> {
    const { fields } = (await options.handling) ?? {};
    return fields && !(stated[key] instanceof Promise) ? fields[key] : (withoutNulls(await stated[key]) ?? undefined);
  }
  const fields = Object.keys(stated).map((key) => [key, fieldOf(key)]);
  const props = toInputs<Values>({ apiVersion, kind, metadata, ...Object.fromEntries(fields) });
  const isSecret = apiVersion === "v1" && kind === "Secret";
  for (const field of isSecret ? ["data", "stringData"] : []) props[field] &&= pulumi.secret(props[field]);
  const resource = new KubernetesObject(
    typeToken(apiVersion, kind),
    name,
    props,
    scope.options({
      dependsOn: options.dependsOn,
      deletedWith: options.deletedWith,
      retainOnDelete: scope.keep || options.retain === true,
      version: getVersion(),
      transforms: [
        recreateWhenMissing(found),
        aliasFormerSelf(scope, inspected, kind),
        ignoreChanges(options.handling),
        hideOutputs(manifest, found),
      ],
    }),
  );
  // Only these three leave, and they are no secret even where a label or an annotation is.
  const live = pulumi.unsecret(resource.metadata);
  return { resource, name: live.name, uid: live.uid, generation: live.generation };
}
