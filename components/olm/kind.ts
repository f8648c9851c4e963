import { type Claim, claimOn, labelClaims, objectClaim, olmClaim, packageClaim } from "../addon/claims.ts";
import { defineKind } from "../addon/kind.ts";
import { manifests } from "../manifests/kind.ts";
import { OPERATOR_WORDING } from "./report.ts";
import { catalogSchema, LAYOUTS, type OperatorSpec, olmSchema, operatorSchema, subscriptionName } from "./schema.ts";

const apiVersion = "operators.coreos.com/v1alpha1";
const OLM = { type: "OLM" };

export const catalogs = defineKind({
  section: "catalogs",
  description: "OLM catalogs, by add-on name.",
  schema: catalogSchema,
  nameKey: "name",
  component: "Catalog",
  load: async () => (await import("./catalog.ts")).Catalog,
  holder: manifests.holder,
  freeFormKeys: ["podConfig"],
  chartKeys: [],
  claims(addon, { name = addon, namespace }) {
    const claimIn = (place?: string): Claim =>
      objectClaim({ apiVersion, kind: "CatalogSource", name, namespace: place }, [], "Give one another name");
    // Only the cluster tells where a catalog with no namespace goes, so it claims its name in each place that may be.
    const places = namespace ? [namespace] : LAYOUTS.map((layout) => layout.catalogNamespace);
    return [{ ...claimIn(namespace), subjects: places.flatMap((place) => claimIn(place).subjects) }];
  },
  provides: (addon, { name = addon, namespace }) => [{ type: "catalog", name, namespace }],
  needs: () => [OLM],
  survey: async (read) => (await import("./survey.ts")).surveyCatalogs(read),
});

function groupClaim(namespace: string, what: string, key: string, choice: string): Claim {
  const cure = `A namespace has one group: give both the same ${key}${what === "targets" ? ", or move one" : ""}`;
  const title = `the ${what} of the OperatorGroup in ${namespace}`;
  return { ...claimOn("group", { name: what, namespace }, [key], cure), title, choice };
}

function operatorClaims(addon: string, spec: OperatorSpec): Claim[] {
  const { namespace, package: name = addon, operatorGroup } = spec;
  const subscription = { apiVersion, kind: "Subscription", name: subscriptionName({ spec, package: name }), namespace };
  return [
    packageClaim(name, namespace, []),
    olmClaim(name, "v0"),
    objectClaim(subscription, ["subscription"], "Give one another subscription"),
    groupClaim(namespace, "targets", "targetNamespaces", [...new Set(spec.targetNamespaces)].sort().join()),
    ...(operatorGroup === undefined ? [] : [groupClaim(namespace, "name", "operatorGroup", operatorGroup)]),
    ...labelClaims(namespace, spec.namespaceLabels),
  ];
}

export const operators = defineKind({
  section: "operators",
  description: "Operators that OLM installs, by add-on name.",
  schema: operatorSchema,
  defaults: { key: "olm", schema: olmSchema.describe("Defaults for every operator, and the install of OLM itself.") },
  nameKey: "package",
  component: "Operator",
  load: async () => (await import("./operator.ts")).Operator,
  outputs: ({ csv, version, namespace }) => ({ csv, version, namespace }),
  holder: async () => (await import("./preflight/removal.ts")).OPERATOR_HOLDER,
  freeFormKeys: ["config"],
  chartKeys: [],
  claims: operatorClaims,
  needs: ({ catalog, catalogNamespace: namespace }) => [
    OLM,
    ...(catalog ? [catalog] : LAYOUTS.map((layout) => layout.catalog)).map((name) => ({
      type: "catalog",
      name,
      namespace,
    })),
  ],
  survey: async (read) => (await import("./survey.ts")).surveyOperators(read),
  outdated: async (name, spec, { cluster }) =>
    (await import("./outdated.ts")).outdatedOperator(name, spec, await cluster()),
  report: OPERATOR_WORDING,
});
