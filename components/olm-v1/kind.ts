import { type Claim, labelClaims, objectClaim, olmClaim } from "../addon/claims.ts";
import { defineKind, type TaskStep } from "../addon/kind.ts";
import { type Finding, notice } from "../base/findings.ts";
import { manifests } from "../manifests/kind.ts";
import { CLUSTER_CATALOG, CLUSTER_EXTENSION, refTo } from "./kinds.ts";
import { wantedOf } from "./rules/extension.ts";
import { clusterCatalogSchema, type ExtensionKeys, extensionSchema } from "./schema.ts";

const OLM = { type: "OLM v1" };

export const clusterCatalogs = defineKind({
  section: "clusterCatalogs",
  description: "OLM v1 catalogs, by add-on name.",
  schema: clusterCatalogSchema,
  nameKey: "name",
  component: "ClusterCatalog",
  load: async () => (await import("./catalog.ts")).ClusterCatalog,
  holder: manifests.holder,
  freeFormKeys: [],
  chartKeys: [],
  claims: (addon, { name = addon }) => [
    objectClaim(refTo(CLUSTER_CATALOG, { metadata: { name } }), [], "Give one another name"),
  ],
  // The one with no name is for extensions that name no catalog.
  provides: (addon, { name = addon }) => [{ type: "ClusterCatalog", name }, { type: "ClusterCatalog" }],
  needs: () => [OLM],
  survey: async (read) => (await import("./survey.ts")).surveyCatalogs(read),
});

function extensionClaims(addon: string, spec: ExtensionKeys): Claim[] {
  const { name, package: packageName } = wantedOf(addon, spec);
  return [
    objectClaim(refTo(CLUSTER_EXTENSION, { metadata: { name } }), [], "Keep one of the two"),
    olmClaim(packageName),
    ...labelClaims(spec.namespace, spec.namespaceLabels),
  ];
}

/** The preflight tells of an uninstall, and knows better: the extension may be gone, or handed over. */
function describeRemoval({ op, inputs, retained }: TaskStep): Finding[] {
  const title = `ClusterExtension ${inputs.name}`;
  return op === "delete" && retained ? [notice("keep", `${title} keeps running.`, { about: [title] })] : [];
}

export const extensions = defineKind({
  section: "extensions",
  description: "Operators that OLM v1 installs, by add-on name.",
  schema: extensionSchema,
  nameKey: "name",
  component: "Extension",
  load: async () => (await import("./extension.ts")).Extension,
  outputs: ({ bundle, version, namespace }) => ({ bundle, version, namespace }),
  holder: async () => (await import("./preflight/removal.ts")).EXTENSION_HOLDER,
  freeFormKeys: [],
  chartKeys: [],
  claims: extensionClaims,
  needs: ({ catalog }) => [OLM, { type: "ClusterCatalog", name: catalog }],
  survey: async (read) => (await import("./survey.ts")).surveyExtensions(read),
  outdated: async (addon, spec, { cluster }) =>
    (await import("./survey.ts")).versionsOf(await cluster(), wantedOf(addon, spec)),
  report: { tasks: { ExtensionOwner: describeRemoval } },
});
