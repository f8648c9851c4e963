// The package server can be down, behind, or still loading a catalog, while OLM itself works.
import { setTimeout as sleep } from "node:timers/promises";
import type { ApiError, Client } from "../../kube/client.ts";
import { refText } from "../../kube/types.ts";
import { listPackages, type PackageManifest } from "../kinds.ts";
import type { ChosenCatalog } from "../rules/package-manifests.ts";

const POLL_MS = 1000;
/** It adds a new catalog's packages one by one. A list that has not grown for this long is taken for complete. */
const COMPLETE_AFTER_MS = 4000;

type Catalog = Pick<ChosenCatalog, "catalog" | "catalogNamespace">;
type Listing = Promise<PackageManifest[] | ApiError>;

/** Lets all the operators of a catalog share their requests. */
export class PackageServer {
  readonly #recent = new Map<string, { at: number; listing: Listing }>();

  list(client: Client, { catalog: name, catalogNamespace: namespace }: Catalog): Listing {
    const key = refText({ name, namespace });
    const last = this.#recent.get(key);
    if (last && Date.now() - last.at < POLL_MS) return last.listing;
    const next = { at: Number.POSITIVE_INFINITY, listing: listPackages(client, { name, namespace }) };
    const stamp = () => Object.assign(next, { at: Date.now() });
    next.listing.then(stamp, stamp);
    this.#recent.set(key, next);
    return next.listing;
  }

  /** The catalog's packages, once `wanted` is among them or the list is complete. Empty when there is no telling. */
  async listUntil(client: Client, catalog: Catalog, wanted: string, deadline: number): Promise<PackageManifest[]> {
    for (let count = -1, grewAt = 0; Date.now() < deadline; await sleep(POLL_MS / 4)) {
      const listed = await this.list(client, catalog);
      if (!Array.isArray(listed)) return [];
      if (listed.length !== count) [count, grewAt] = [listed.length, Date.now()];
      const found = listed.some(({ status }) => status.packageName === wanted);
      if (found || count === 0 || Date.now() - grewAt >= COMPLETE_AFTER_MS) return listed;
    }
    return [];
  }
}
