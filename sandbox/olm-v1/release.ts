// An extension's Helm release: what an install, an upgrade and a reconcile do to its objects.
import { type Api, ApiError, type KubeObject } from "../api.ts";
import { same } from "../olm/rules/objects.ts";
import { pathOf } from "../olm/runtime/collection.ts";
import { API_VERSION, GROUP, SYSTEM_NAMESPACE } from "./install.ts";
import { Failure, type Installed } from "./resolver.ts";
import { OWNER_LABEL } from "./world.ts";

/** One Secret stands for all of Helm's revisions. */
export interface Release {
  /** The bundle of the last revision that succeeded. */
  installed?: Installed & { image: string };
  /** Those of that revision, or else of the last that failed. */
  objects: KubeObject[];
  /** The UID of the extension for which the last revision succeeded. */
  deployedFor?: string | undefined;
}

interface Located {
  object: KubeObject;
  path: string;
  namespace: string | undefined;
  live: KubeObject | undefined;
}

const POLICY = "helm.sh/resource-policy";
const MANAGED_BY = "app.kubernetes.io/managed-by";
const DRY_RUN = "failed to get release state using server-side dry-run";

const isKept = (object?: KubeObject): boolean => object?.metadata.annotations?.[POLICY] === "keep";
const idOf = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata.name}`;
const secretName = ({ metadata }: KubeObject): string => `sh.helm.release.v1.${metadata.name}.v1`;
const secretPath = (extension: KubeObject) => `/api/v1/namespaces/${SYSTEM_NAMESPACE}/secrets/${secretName(extension)}`;
const apply = (api: Api, path: string, object: KubeObject) =>
  api.patch(`${path}?fieldManager=operator-controller`, object, "apply");

function ownerReference({ metadata: { name, uid } }: KubeObject): KubeObject {
  return { apiVersion: API_VERSION, kind: "ClusterExtension", name, uid, controller: true, blockOwnerDeletion: true };
}

function releaseAnnotations({ metadata, spec }: KubeObject): Record<string, string> {
  return { "meta.helm.sh/release-name": metadata.name, "meta.helm.sh/release-namespace": spec.namespace };
}

export async function readRelease(api: Api, extension: KubeObject): Promise<Release> {
  const secret = await api.get(secretPath(extension));
  const [owner = extension.metadata] = secret?.metadata.ownerReferences ?? [];
  // That of an earlier extension is about to be collected.
  return secret && owner.uid === extension.metadata.uid ? JSON.parse(atob(secret.data.release)) : { objects: [] };
}

function writeRelease(api: Api, extension: KubeObject, release: Release): Promise<unknown> {
  const labels = { owner: "operator-controller", name: extension.metadata.name };
  const metadata = { name: secretName(extension), labels, ownerReferences: [ownerReference(extension)] };
  const data = { release: btoa(JSON.stringify(release)) };
  return apply(api, secretPath(extension), { apiVersion: "v1", kind: "Secret", metadata, data });
}

const resources = new Map<string, KubeObject>();

async function locate(api: Api, extension: KubeObject, object: KubeObject): Promise<Located> {
  const { apiVersion, kind, metadata } = object;
  const resource =
    resources.get(kind) ??
    (await api.get(apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`))?.resources.find(
      (each: KubeObject) => each.kind === kind && !each.name.includes("/"),
    );
  if (!resource) {
    const missing = `resource mapping not found for name: "${metadata.name}": no matches for kind "${kind}" in version "${apiVersion}"`;
    throw new Failure(`${DRY_RUN}: error while running post render on files: ${missing}`);
  }
  resources.set(kind, resource);
  const namespace = resource.namespaced ? extension.spec.namespace : undefined;
  const path = pathOf({ apiVersion, plural: resource.name }, namespace, metadata.name);
  return { object, path, namespace, live: await api.get(path) };
}

function bearsMarks(extension: KubeObject, live: KubeObject | undefined): boolean {
  const { labels, annotations } = live?.metadata ?? {};
  const marks = Object.entries(releaseAnnotations(extension));
  return labels?.[MANAGED_BY] === "Helm" && marks.every(([key, value]) => annotations?.[key] === value);
}

function checkCrd({ object, live }: Located): void {
  const fieldsOf = (crd?: KubeObject) =>
    Object.keys(crd?.spec.versions[0].schema.openAPIV3Schema.properties?.spec?.properties ?? {});
  const removed =
    object.kind === "CustomResourceDefinition" && fieldsOf(live).find((field) => !fieldsOf(object).includes(field));
  if (!removed) return;
  const changes = `removed field : v1.^.spec.${removed}\nv1: ^.spec.${removed}: type: type changed : "string" -> ""`;
  throw new Failure(`validating upgrade for CRD "${object.metadata.name}": existingFieldRemoval: ${changes}`);
}

/** Gives the API server's refusal, if there is one. Only Helm itself writes its marks: a reconcile does not. */
async function write(api: Api, extension: KubeObject, { object, path, namespace, live }: Located, byHelm: boolean) {
  const own = ownerReference(extension);
  const earlier = (live?.metadata.ownerReferences ?? []).filter(
    ({ kind, uid }: KubeObject) => kind === own.kind && uid !== own.uid,
  );
  const marked = byHelm || bearsMarks(extension, live);
  const labels = {
    [`${GROUP}/owner-kind`]: own.kind,
    [OWNER_LABEL]: own.name,
    ...(marked && { [MANAGED_BY]: "Helm" }),
  };
  const metadata = {
    ...object.metadata,
    namespace,
    labels: { ...object.metadata.labels, ...labels },
    annotations: { ...object.metadata.annotations, ...(marked && releaseAnnotations(extension)) },
    ownerReferences: isKept(object) ? undefined : [...earlier, own],
  };
  try {
    await apply(api, path, { ...object, metadata });
  } catch (error) {
    if (!(error instanceof ApiError) || error.status >= 500) throw error;
    const what = live ? `cannot patch "${metadata.name}" with kind ${object.kind}` : "failed to create resource";
    return `${what}: ${error.message.replace(/^\w+ \S+: \d+ /, "")}`;
  }
}

async function upgrade(api: Api, extension: KubeObject, release: Release, next: Release, located: Located[]) {
  const held = new Set(release.objects.map(idOf));
  const foreign = located.find(({ object, live }) => live && !held.has(idOf(object)) && !bearsMarks(extension, live));
  if (foreign) {
    const { object, namespace = "" } = foreign;
    const exists = `${object.kind} '${object.metadata.name}' already exists in namespace '${namespace}'`;
    throw new Failure(`${DRY_RUN}: ${exists} and cannot be managed by operator-controller`);
  }
  if (extension.spec.install?.preflight?.crdUpgradeSafety?.enforcement !== "None") located.forEach(checkCrd);

  // Helm goes on past an object that is refused, and rolls nothing back.
  const refusals = [];
  for (const each of located) refusals.push(await write(api, extension, each, true));
  const refusal = refusals.find(Boolean);
  if (refusal) {
    await writeRelease(
      api,
      extension,
      release.installed ? { ...release, deployedFor: undefined } : { objects: next.objects },
    );
    throw new Failure(refusal);
  }
  const staying = new Set(next.objects.map(idOf));
  for (const dropped of release.objects.filter((each) => !staying.has(idOf(each)))) {
    const { path, live } = await locate(api, extension, dropped);
    if (!isKept(live)) await api.remove(path);
  }
  await writeRelease(api, extension, { ...next, deployedFor: extension.metadata.uid });
}

/** Makes the cluster hold `next`. Throws a Failure when it cannot. */
export async function applyRelease(api: Api, extension: KubeObject, release: Release, next: Release): Promise<void> {
  const located = await Promise.all(next.objects.map((object) => locate(api, extension, object)));
  const isUnchanged =
    release.deployedFor === extension.metadata.uid &&
    same([release.installed, release.objects], [next.installed, next.objects]);
  if (!isUnchanged) return upgrade(api, extension, release, next, located);
  for (const each of located) {
    const refusal = await write(api, extension, each, false);
    if (refusal) throw new Failure(refusal);
  }
}
