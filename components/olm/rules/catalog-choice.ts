import { type Finding, refusal, warning } from "../../base/findings.ts";
import { closest } from "../../config/suggest.ts";
import { refText } from "../../kube/types.ts";
import type { CatalogSource } from "../kinds.ts";
import { type CatalogSpec, LAYOUTS, type OperatorSpec } from "../schema.ts";
import type { Layout } from "./catalogs.ts";
import { GUARD } from "./decisions.ts";
import type { Intent } from "./intent.ts";
import type { ChosenCatalog } from "./package-manifests.ts";
import { connectionOf, isServing } from "./resolution.ts";

export type StackCatalog = Pick<CatalogSpec, "namespace" | "image">;

/** The catalogs of a cluster: those that it has, and by name those that the stack is about to give it. */
export interface Catalogs {
  layout: Layout | undefined;
  live: CatalogSource[];
  stack: ReadonlyMap<string, StackCatalog>;
}

function find({ live }: Catalogs, name: string, namespace: string | undefined): CatalogSource | undefined {
  return live.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace);
}

function stackCatalog({ stack, layout }: Catalogs, name: string, namespace: string): StackCatalog | undefined {
  const spec = stack.get(name);
  return spec && (spec.namespace ?? layout?.catalogNamespace) === namespace ? spec : undefined;
}

/** Undefined when the cluster has no known layout to take the defaults from. */
export function chooseCatalog(spec: OperatorSpec, catalogs: Catalogs): Omit<ChosenCatalog, "manifests"> | undefined {
  const layout = LAYOUTS.find((each) => each.catalogNamespace === spec.catalogNamespace) ?? catalogs.layout;
  const catalog = spec.catalog ?? layout?.catalog;
  if (catalog === undefined) return undefined;
  const local = !find(catalogs, catalog, layout?.catalogNamespace) && find(catalogs, catalog, spec.namespace);
  const catalogNamespace =
    spec.catalogNamespace ??
    catalogs.stack.get(catalog)?.namespace ??
    (local ? spec.namespace : layout?.catalogNamespace);
  if (catalogNamespace === undefined) return undefined;
  const live = find(catalogs, catalog, catalogNamespace);
  const wanted = stackCatalog(catalogs, catalog, catalogNamespace);
  const changing = live !== undefined && wanted !== undefined && live.spec.image !== wanted.image;
  return { catalog, catalogNamespace, changing, pending: changing || !live || !isServing(live) };
}

function inventory({ live }: Catalogs): string {
  const names = live.map(({ metadata }) => refText(metadata));
  return names.length > 0
    ? `The cluster's catalogs (namespace/name) are ${names.join(", ")}.`
    : "The cluster has no catalog.";
}

export function unknownLayout(catalogs: Catalogs, keys: string): string {
  const known = LAYOUTS.map((each) => each.catalogNamespace).join(", ");
  return `None of the usual catalog namespaces (${known}) exists here. Set ${keys}. ${inventory(catalogs)}`;
}

function sourceFault({ entry, source: { catalog, catalogNamespace } }: Intent, catalogs: Catalogs): string | undefined {
  const global = catalogs.layout?.catalogNamespace;
  const title = `CatalogSource ${catalogNamespace}/${catalog}`;
  if (!find(catalogs, catalog, catalogNamespace) && !stackCatalog(catalogs, catalog, catalogNamespace)) {
    const names = catalogs.live.map(({ metadata }) => metadata.name).filter((name) => name !== catalog);
    const meant = closest(catalog, names);
    const hint = meant === undefined ? "" : ` Did you mean "${meant}"?`;
    return `${title} does not exist.${hint} Set catalog and catalogNamespace, here or in keelson:olm, or add it to keelson:catalogs. ${inventory(catalogs)}`;
  }
  if (global === undefined || [global, entry.spec.namespace].includes(catalogNamespace)) return undefined;
  return `OLM does not see ${title} from ${entry.spec.namespace}. Put the catalog in that namespace, or in ${global}.`;
}

/** A catalog that is down only warns: on a new cluster all are, until the pod network is up. */
export function checkCatalogSource(intent: Intent, catalogs: Catalogs): Finding[] {
  const { entry, live, target, edit } = intent;
  const active = !live || target || edit;
  const fault = sourceFault(intent, catalogs);
  if (fault) return [active ? refusal(fault, GUARD.catalogCheck) : warning(fault)];
  if (!active) return [];
  const seen = [entry.spec.namespace, catalogs.layout?.catalogNamespace];
  return catalogs.live
    .filter(
      (each) => seen.includes(each.metadata.namespace) && !isServing(each) && !catalogs.stack.has(each.metadata.name),
    )
    .map((each) =>
      warning(
        `CatalogSource ${refText(each.metadata)} is ${connectionOf(each)}. OLM resolves nothing in ${entry.spec.namespace} until it is READY or deleted.`,
      ),
    );
}
