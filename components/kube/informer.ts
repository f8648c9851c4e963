import type { IncomingMessage } from "node:http";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, type Client, typed } from "./client.ts";
import { queryKey, Store } from "./store.ts";
import type { Kind, KubeObject, Query } from "./types.ts";

/** Shorter than the transport's patience with silence, so that only a dead watch runs into that. */
const WATCH_SECONDS = 15;
const IDLE_MS = 30_000;
const RETRY_MS = 500;
/** The copy is out of date while it pauses. */
const LONGEST_PAUSE_MS = 5_000;

type Listener = () => void;

const running = new WeakMap<Client, Map<string, Informer<KubeObject>>>();

/**
 * A live copy of one query's objects: one list and one watch, however many waits read it. After any break it is
 * discarded, so the next read lists again and meets the error itself. It never keeps the process alive.
 */
export class Informer<T extends KubeObject> {
  readonly store: Promise<Store<T>>;
  readonly #listeners = new Map<string, Set<Listener>>();
  #lastUsed = Date.now();

  static for<T extends KubeObject>(client: Client, kind: Kind<T>, query: Query): Informer<T> {
    const informers = running.get(client) ?? new Map<string, Informer<KubeObject>>();
    running.set(client, informers);
    const key = queryKey(kind, query);
    const informer = informers.get(key) ?? new Informer<KubeObject>(client, kind, query, () => informers.delete(key));
    informers.set(key, informer);
    informer.#lastUsed = Date.now();
    return informer as Informer<T>;
  }

  private constructor(client: Client, kind: Kind<T>, query: Query, discard: () => void) {
    const listing = client.listing(kind, query);
    this.store = listing.then((listed) => new Store(listed?.items));
    this.store
      .then(async (store) => {
        let version = (await listing)?.resourceVersion;
        while (version && Date.now() - this.#lastUsed < IDLE_MS)
          version = await this.#follow(client, kind, query, store, version);
        // A kind that is not served yet is asked for again, but not in a tight loop.
        if (!(await listing)) await sleep(RETRY_MS, undefined, { ref: false });
      })
      .catch(() => undefined)
      .finally(discard);
  }

  /** Calls `listener` once, at the next change in the namespace, or anywhere when that is unset. */
  onNextChange(namespace: string | undefined, listener: Listener): void {
    const key = namespace ?? "";
    this.#listeners.set(key, (this.#listeners.get(key) ?? new Set()).add(listener));
  }

  /** Follows one watch to its end. Gives the version to go on from, or nothing when a new list is needed. */
  async #follow(
    client: Client,
    kind: Kind<T>,
    query: Query,
    store: Store<T>,
    from: string,
  ): Promise<string | undefined> {
    const started = Date.now();
    let pause = RETRY_MS;
    try {
      return await this.#apply(await client.watch(kind, query, from, WATCH_SECONDS), kind, store, from);
    } catch (error) {
      if (error instanceof ApiError) pause = Math.min(Math.max(pause, error.retryAfterMs), LONGEST_PAUSE_MS);
      return undefined;
    } finally {
      // Otherwise each of many waits would start a new list as soon as the last one's watch had failed.
      const left = pause - (Date.now() - started);
      if (left > 0) await sleep(left, undefined, { ref: false });
    }
  }

  async #apply(response: IncomingMessage, kind: Kind<T>, store: Store<T>, from: string): Promise<string | undefined> {
    response.socket.unref();
    let version = from;
    try {
      for await (const line of createInterface({ input: response, crlfDelay: Number.POSITIVE_INFINITY })) {
        const { type, object } = JSON.parse(line) as { type: string; object: T };
        if (type === "ERROR") return undefined;
        version = object.metadata.resourceVersion ?? version;
        if (type === "BOOKMARK") continue;
        if (type === "DELETED") store.delete(object);
        else store.set(typed(kind, object));
        this.#announce(object.metadata.namespace ?? "");
      }
    } finally {
      if (!response.complete) response.destroy();
    }
    return version;
  }

  #announce(namespace: string): void {
    for (const key of new Set([namespace, ""])) {
      const listeners = this.#listeners.get(key) ?? [];
      this.#listeners.delete(key);
      for (const listener of listeners) listener();
    }
  }
}
