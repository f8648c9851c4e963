import type { Client } from "./client.ts";
import { queryKey, Store, sharedQuery } from "./store.ts";
import type { Kind, KubeObject, Query, Ref } from "./types.ts";
import type { View } from "./view.ts";

/** Reads each thing once, so that the inspections of many add-ons share their requests and see one state. */
export class Snapshot implements View {
  readonly client: Client;
  readonly #answers = new Map<string, Promise<unknown>>();

  constructor(client: Client) {
    this.client = client;
  }

  async get<T extends KubeObject>(kind: Kind<T>, ref: Ref): Promise<T | undefined> {
    if (kind.watch === "cluster") return (await this.#store(kind)).get(kind, ref);
    return this.#once(`${queryKey(kind, { namespace: ref.namespace })}/${ref.name}`, () => this.client.get(kind, ref));
  }

  async list<T extends KubeObject>(kind: Kind<T>, query: Query = {}): Promise<T[]> {
    if (sharedQuery(kind, query) !== query) return (await this.#store(kind)).list(kind, query);
    // Not through a Store: an aggregated API may list two objects of one name.
    return [...(await this.#once(`list ${queryKey(kind, query)}`, () => this.client.list(kind, query)))];
  }

  #store<T extends KubeObject>(kind: Kind<T>): Promise<Store<T>> {
    return this.#once(queryKey(kind, {}), async () => new Store(await this.client.list(kind)));
  }

  #once<T>(key: string, ask: () => Promise<T>): Promise<T> {
    if (!this.#answers.has(key)) this.#answers.set(key, ask());
    return this.#answers.get(key) as Promise<T>;
  }
}
