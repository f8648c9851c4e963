import { KeelsonError } from "../../base/errors.ts";
import type { Values } from "../../base/values.ts";
import { suggest } from "../../config/suggest.ts";
import { type ClusterCatalog, type ClusterExtension, selectedCatalog } from "../kinds.ts";
import type { Wanted } from "./extension.ts";

/** What OpenShift and upstream's installer bring. */
const USUAL = ["openshift-redhat-operators", "operatorhubio"];

export const isPlatforms = (name: string): boolean => name.startsWith("openshift-") || USUAL.includes(name);

/** `names` are the cluster's catalogs, and those that the stack is about to add. */
export function chooseCatalog(
  wanted: Pick<Wanted, "catalog">,
  live: ClusterExtension | undefined,
  names: string[],
): string {
  const only = names.length === 1 ? names[0] : undefined;
  const chosen = wanted.catalog ?? selectedCatalog(live) ?? USUAL.find((name) => names.includes(name)) ?? only;
  if (chosen) return chosen;
  throw new KeelsonError(
    names.length > 0
      ? `Set catalog to one of the cluster's ClusterCatalogs: ${names.join(", ")}.`
      : "The cluster has no ClusterCatalog. Add one under keelson:clusterCatalogs.",
  );
}

export const noSuchCatalog = (name: string, names: string[]): string =>
  `There is no ClusterCatalog "${name}". ${suggest(name, names, "ClusterCatalogs")} To add one, list it under keelson:clusterCatalogs.`;

/** The keys of a stack file's entry that give this catalog. */
export function catalogKeys({ spec }: ClusterCatalog): Values {
  const { ref: image, pollIntervalMinutes: minutes } = spec.source.image ?? {};
  return { image, ...(minutes && { pollInterval: `${minutes}m` }), ...(spec.priority && { priority: spec.priority }) };
}
