import semver from "semver";
import { type Finding, notice, refusal, warning } from "../../base/findings.ts";
import { valueAt } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import { hasLabels, type KubeObject, refText, titleOf } from "../../kube/types.ts";
import { impliedChecks } from "../../manifests/rules/checks.ts";
import type { Manifest, ReadyCheck } from "../../manifests/schema.ts";
import { CHANGE_VERSION, findObject, type Product } from "./products.ts";

export const PACKAGE_SERVER = { kind: "ClusterServiceVersion", name: "packageserver" };
export const PACKAGES_API = {
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  name: "v1.packages.operators.coreos.com",
};

/** What must hold beside the CatalogSources, which have a wait of their own. */
export function readyChecks(objects: Manifest[]): ReadyCheck[] {
  const server = findObject(objects, PACKAGE_SERVER.kind, PACKAGE_SERVER.name);
  const place = { name: PACKAGE_SERVER.name, namespace: server?.metadata.namespace };
  const serverChecks = server && [
    { apiVersion: server.apiVersion, kind: server.kind, ...place, jsonPath: ".status.phase", equals: "Succeeded" },
    { apiVersion: "apps/v1", kind: "Deployment", ...place },
    { ...PACKAGES_API, condition: "Available" },
  ];
  const catalogs = objects
    .filter(({ kind }) => kind === "ClusterCatalog")
    .map(({ apiVersion, kind, metadata: { name } }) => ({ apiVersion, kind, name, condition: "Serving" }));
  return [...impliedChecks(objects), ...(serverChecks ?? []), ...catalogs];
}

/** The objects that tell which OLM this is, in the manifests or on the cluster. */
export interface Installation {
  controller: unknown;
  packageServer: unknown;
}

function imageOf({ controller }: Installation): string {
  return String(valueAt(controller, ["spec", "template", "spec", "containers", 0, "image"]));
}

/** OLM v0 names its image by digest, and its version on the package server's CSV. */
export function versionOf(installation: Installation): string | undefined {
  const tag = /:v?([^:@/]+)(@.*)?$/.exec(imageOf(installation))?.[1];
  const stated = valueAt(installation.packageServer, ["spec", "version"]);
  return semver.valid(tag) ?? semver.valid(String(stated)) ?? undefined;
}

/** `adopting`: what runs is not this stack's yet. */
export function checkVersion(
  { title, major }: Product,
  live: Installation,
  wanted: Installation,
  adopting: boolean,
): Finding[] {
  const [from, to] = [versionOf(live), versionOf(wanted)];
  if (from && to ? from === to : imageOf(live) === imageOf(wanted)) return [];
  const move = `from ${from ?? imageOf(live)} to ${to ?? imageOf(wanted)}`;
  const cure = from
    ? `Set version: "${from}", or give that release's files.`
    : "Give the files of the release that runs.";
  if (adopting) return [refusal(`Adopting ${title} would also move it ${move}. ${cure}`, CHANGE_VERSION)];
  if (from && to && semver.lt(to, from))
    return [refusal(`${title} would be downgraded ${move}, which it does not support. ${cure}`, CHANGE_VERSION)];
  const unsupported = warning(
    "Upstream does not support upgrading OLM in place. Try this one on another cluster first.",
  );
  return [
    notice("restart", `${title} moves ${move}. Operators keep running.`),
    ...(major === "v0" ? [unsupported] : []),
  ];
}

/** OLM v1 asks for control-plane nodes, which a managed cluster does not show. */
export function checkNodes(objects: Manifest[], nodes: KubeObject[]): Finding[] {
  return objects.flatMap((object) => {
    const selector = valueAt(object, ["spec", "template", "spec", "nodeSelector"]) as
      | Record<string, string>
      | undefined;
    if (!selector || nodes.length === 0 || nodes.some((node) => hasLabels(node, selector))) return [];
    const labels = Object.entries(selector).map((pair) => pair.join("="));
    return refusal(
      `Deployment ${refText(object.metadata)} runs only on nodes labelled ${labels.join(" and ")}, and the cluster has none. Label a node, or give files with another nodeSelector.`,
    );
  });
}

export function inUseText({ title }: Product, users: KubeObject[]): string {
  const names = some(users.map(({ kind = "", metadata }) => titleOf({ ...metadata, kind })));
  return `${title} is not removed, since it still manages ${names}. Remove those first, or put it back with onRemove: keep, run pulumi up, and remove it again.`;
}
