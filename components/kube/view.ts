import type { Client } from "./client.ts";
import { Informer } from "./informer.ts";
import { type Store, sharedQuery } from "./store.ts";
import type { Kind, KubeObject, Query, Reader, Ref } from "./types.ts";

/** What a task reads through. `client` is for discovery and dry runs, which no watch covers. */
export interface View extends Reader {
  readonly client: Client;
  /** What a wait has seen so far. A single look has none. */
  readonly memory?: Map<string, unknown>;
}

function viewOf(client: Client, isWatched: (kind: Kind) => boolean, onChange?: () => void): View {
  function storeOf<T extends KubeObject>(kind: Kind<T>, asked: Query, namespace?: string): Promise<Store<T>> {
    const informer = Informer.for(client, kind, asked);
    if (onChange) informer.onNextChange(kind.namespaced ? namespace : undefined, onChange);
    return informer.store;
  }
  return {
    client,
    async get<T extends KubeObject>(kind: Kind<T>, ref: Ref): Promise<T | undefined> {
      if (!isWatched(kind)) return client.get(kind, ref);
      const asked = kind.watch === "cluster" ? {} : { namespace: ref.namespace, fields: { "metadata.name": ref.name } };
      return (await storeOf(kind, asked, ref.namespace)).get(kind, ref);
    },
    async list<T extends KubeObject>(kind: Kind<T>, query: Query = {}): Promise<T[]> {
      if (!isWatched(kind)) return client.list(kind, query);
      return (await storeOf(kind, sharedQuery(kind, query), query.namespace)).list(kind, query);
    },
  };
}

/** Every read is a request. */
export function freshView(client: Client): View {
  return viewOf(client, () => false);
}

/** Reads come from watches, and `onChange` is called when something that was read may have changed. */
export function watchedView(client: Client, onChange: () => void): View {
  return viewOf(client, (kind) => kind.watch !== "never", onChange);
}

/** For one look: only kinds that many tasks share are worth a watch. */
export function sharedWatchView(client: Client): View {
  return viewOf(client, (kind) => kind.watch === "cluster");
}
