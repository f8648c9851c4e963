// All objects of one kind, by namespace, kept current by a watch and by the simulator's own writes.
import { type Api, type KubeObject, keyOf, type Mirror, type OnChange } from "../../api.ts";

export interface Kind {
  apiVersion: string;
  kind: string;
  plural: string;
  labelSelector?: string;
}

/** Runs a write when its turn has come. */
export type Gate = <T>(namespace: string, write: () => Promise<T>) => Promise<T>;

const versionOf = (object?: KubeObject): number => Number(object?.metadata.resourceVersion ?? 0);

export const pathOf = ({ apiVersion, plural }: Omit<Kind, "kind">, namespace?: string, name?: string): string =>
  [apiVersion === "v1" ? "/api" : "/apis", apiVersion, namespace && `namespaces/${namespace}`, plural, name]
    .filter(Boolean)
    .join("/");

/** A server-side apply that goes past any Collection. */
export function apply(api: Api, plural: string, object: KubeObject): Promise<KubeObject> {
  const { namespace, name } = object.metadata;
  return api.patch(pathOf({ apiVersion: object.apiVersion, plural }, namespace, name), object, "apply");
}

export class Collection {
  onChange: OnChange = () => {};
  readonly #api: Api;
  readonly #kind: Kind;
  readonly #gate: Gate;
  readonly #mirror: Mirror;
  readonly #namespaces = new Map<string, Map<string, KubeObject>>();
  /** The UIDs of objects that we removed, until the watch has caught up with that. */
  readonly #removed = new Set<string>();
  #watchedVersion = 0;

  constructor(api: Api, kind: Kind, gate: Gate) {
    this.#api = api;
    this.#kind = kind;
    this.#gate = gate;
    this.#mirror = api.mirror(this.#listPath(), (object, type, previous) => {
      this.#watchedVersion = Math.max(this.#watchedVersion, versionOf(object));
      if (type === "DELETED") {
        this.#forget(object);
        this.#removed.delete(object.metadata.uid);
      } else this.#keep(object);
      this.onChange(object, type, previous);
    });
  }

  get synced(): Promise<void> {
    return this.#mirror.synced;
  }

  stop(): void {
    this.#mirror.stop();
  }

  /** Cluster-wide objects are in the namespace "". */
  get(namespace: string, name: string): KubeObject | undefined {
    return this.#namespaces.get(namespace)?.get(name);
  }

  in(namespace: string): KubeObject[] {
    const objects = [...(this.#namespaces.get(namespace)?.values() ?? [])];
    return objects.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  }

  all(): KubeObject[] {
    return [...this.#namespaces.values()].flatMap((objects) => [...objects.values()]);
  }

  create(object: KubeObject): Promise<KubeObject> {
    return this.#write(object, () =>
      this.#api.create(pathOf(this.#kind, object.metadata.namespace), this.#typed(object)),
    );
  }

  /** Fails with a conflict if the object has a resource version, and has changed since. */
  replace(object: KubeObject): Promise<KubeObject> {
    return this.#write(object, (path) => this.#api.replace(path, this.#typed(object)));
  }

  /** Fails with a conflict if the object has changed since it was read. */
  setStatus(object: KubeObject, status: KubeObject): Promise<KubeObject> {
    return this.#write(object, (path) => this.#api.replace(`${path}/status`, { ...object, status }));
  }

  /** Sets the status whatever has changed since. */
  forceStatus(object: KubeObject, value: KubeObject): Promise<KubeObject> {
    const sameObject = { op: "test", path: "/metadata/uid", value: object.metadata.uid };
    const patch = [sameObject, { op: "add", path: "/status", value }];
    return this.#write(object, (path) => this.#api.patch(`${path}/status`, patch, "json"));
  }

  /** A merge patch, which fails with a conflict if the object has changed since it was read. */
  setMetadata(object: KubeObject, changes: KubeObject): Promise<KubeObject> {
    const metadata = { ...changes, resourceVersion: object.metadata.resourceVersion };
    return this.#write(object, (path) => this.#api.patch(path, { metadata }));
  }

  async remove(object: KubeObject): Promise<void> {
    const { namespace = "", name, uid, finalizers } = object.metadata;
    await this.#gate(namespace, () =>
      this.#api.remove(pathOf(this.#kind, namespace, name), { preconditions: { uid } }),
    );
    if (!finalizers?.length) this.#markRemoved(object);
  }

  /** What the server says that a namespace holds. */
  async list(namespace: string): Promise<KubeObject[]> {
    const items: KubeObject[] = (await this.#api.get(this.#listPath(namespace)))?.items ?? [];
    return items.map((item) => this.#typed(item));
  }

  /** Whether the watch has delivered exactly this listing, and nothing has been written since. */
  hasSeen(namespace: string, items: KubeObject[]): boolean {
    const isSeen = (item: KubeObject) =>
      [this.get(namespace, item.metadata.name), this.#mirror.get(keyOf(item))].every(
        (ours) => versionOf(ours) === versionOf(item),
      );
    return this.#removed.size === 0 && items.length === this.in(namespace).length && items.every(isSeen);
  }

  #listPath(namespace?: string): string {
    const { labelSelector } = this.#kind;
    return pathOf(this.#kind, namespace) + (labelSelector ? `?labelSelector=${encodeURIComponent(labelSelector)}` : "");
  }

  #typed(object: KubeObject): KubeObject {
    return { apiVersion: this.#kind.apiVersion, kind: this.#kind.kind, ...object };
  }

  async #write({ metadata }: KubeObject, send: (path: string) => Promise<KubeObject>): Promise<KubeObject> {
    const { namespace = "", name } = metadata;
    const stored = await this.#gate(namespace, () => send(pathOf(this.#kind, namespace, name)));
    if (stored.metadata.deletionTimestamp && !stored.metadata.finalizers?.length) this.#markRemoved(stored);
    // The watch may be ahead of this answer, and even have seen the object go.
    else if (versionOf(stored) > this.#watchedVersion) this.#keep(stored);
    return stored;
  }

  #keep(object: KubeObject): void {
    const { namespace = "", name, uid } = object.metadata;
    if (this.#removed.has(uid) || versionOf(this.get(namespace, name)) > versionOf(object)) return;
    this.#namespaces.set(namespace, (this.#namespaces.get(namespace) ?? new Map()).set(name, object));
  }

  #markRemoved(object: KubeObject): void {
    if (this.#forget(object)) this.#removed.add(object.metadata.uid);
  }

  #forget({ metadata: { namespace = "", name, uid } }: KubeObject): boolean {
    return this.get(namespace, name)?.metadata.uid === uid && !!this.#namespaces.get(namespace)?.delete(name);
  }
}
