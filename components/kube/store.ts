import { hasLabels, type Kind, type KubeObject, type Query, type Ref } from "./types.ts";

/** Objects of one kind, indexed by namespace so that a query costs no more than its answer. */
export class Store<T extends KubeObject> {
  readonly #namespaces = new Map<string, Map<string, T>>();

  constructor(objects: T[] = []) {
    for (const object of objects) this.set(object);
  }

  set(object: T): void {
    const { namespace = "", name } = object.metadata;
    this.#namespaces.set(namespace, (this.#namespaces.get(namespace) ?? new Map()).set(name, object));
  }

  delete({ metadata }: T): void {
    this.#namespaces.get(metadata.namespace ?? "")?.delete(metadata.name);
  }

  get(kind: Kind, { namespace = "", name }: Ref): T | undefined {
    return this.#namespaces.get(kind.namespaced ? namespace : "")?.get(name);
  }

  list(kind: Kind, { namespace, labels }: Query): T[] {
    const groups = kind.namespaced && namespace ? [this.#namespaces.get(namespace)] : [...this.#namespaces.values()];
    return groups.flatMap((group) => [...(group?.values() ?? [])]).filter((object) => hasLabels(object, labels));
  }
}

/** The query that the server is asked, so as to answer `query` and as many others as the kind allows. */
export function sharedQuery(kind: Kind, query: Query): Query {
  return kind.watch === "cluster" && !query.fields ? {} : query;
}

export function queryKey(kind: Kind, { namespace, labels, fields }: Query): string {
  return JSON.stringify([kind.apiVersion, kind.plural, kind.selector, kind.metadataOnly, namespace, labels, fields]);
}
