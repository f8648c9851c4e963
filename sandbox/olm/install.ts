// Puts on a cluster what an installation of OLM leaves there: CRDs, namespaces, a catalog and a global group.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import type { Api, KubeObject } from "../api.ts";
import { until } from "../until.ts";
import { DEFAULT_IMAGE } from "./knobs.ts";
import { type LayoutName, layoutNamed } from "./layout.ts";
import { holds } from "./rules/objects.ts";
import { apply } from "./runtime/collection.ts";

const GROUP = "operators.coreos.com";

interface InstallOptions {
  /** A directory with OLM's own CRDs, to use in place of the minimal ones. */
  crdDir?: string;
  layout?: LayoutName;
}

function minimalCrd(kind: string, version: string, shortNames: string[], columns: object, required: string[] = []) {
  const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const spec = { ...open, required, properties: Object.fromEntries(required.map((key) => [key, { type: "string" }])) };
  const plural = `${kind.toLowerCase()}s`;
  const served = {
    name: version,
    served: true,
    storage: true,
    subresources: { status: {} },
    schema: { openAPIV3Schema: { type: "object", properties: { spec, status: open } } },
    additionalPrinterColumns: Object.entries(columns).map(([name, jsonPath]) => ({ name, jsonPath, type: "string" })),
  };
  const scope = kind === "OLMConfig" ? "Cluster" : "Namespaced";
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${GROUP}` },
    spec: { group: GROUP, scope, names: { kind, plural, shortNames, categories: ["olm"] }, versions: [served] },
  };
}

export const MINIMAL_CRDS = [
  minimalCrd("CatalogSource", "v1alpha1", ["catsrc"], { State: ".status.connectionState.lastObservedState" }, [
    "sourceType",
  ]),
  minimalCrd("ClusterServiceVersion", "v1alpha1", ["csv", "csvs"], {
    Version: ".spec.version",
    Replaces: ".spec.replaces",
    Phase: ".status.phase",
  }),
  minimalCrd("InstallPlan", "v1alpha1", ["ip"], {
    CSV: ".spec.clusterServiceVersionNames[0]",
    Approval: ".spec.approval",
    Approved: ".spec.approved",
  }),
  minimalCrd("OLMConfig", "v1", [], {}),
  minimalCrd("OperatorGroup", "v1", ["og"], {}),
  minimalCrd(
    "Subscription",
    "v1alpha1",
    ["sub", "subs"],
    { Package: ".spec.name", Source: ".spec.source", Channel: ".spec.channel" },
    ["name", "source", "sourceNamespace"],
  ),
];

/** Descriptions are most of these files, and would only slow the API server down. */
export function readCrds(dir: string): KubeObject[] {
  const withoutProse = (key: unknown, value: unknown) =>
    key === "description" && typeof value === "string" ? undefined : value;
  return readdirSync(dir)
    .filter((file) => /\.ya?ml$/.test(file))
    .map((file) => parse(readFileSync(join(dir, file), "utf8"), withoutProse));
}

export async function establish(api: Api, crd: KubeObject): Promise<void> {
  const { name } = (await apply(api, "customresourcedefinitions", crd)).metadata;
  const path = `/apis/${crd.apiVersion}/customresourcedefinitions/${name}`;
  await until(`the CRD ${name}`, async () => holds(await api.get(path), "Established"));
}

export async function installOlm(api: Api, { crdDir, layout = "openshift" }: InstallOptions = {}): Promise<void> {
  const { catalog, catalogNamespace, operatorNamespace } = layoutNamed(layout);
  await Promise.all((crdDir ? readCrds(crdDir) : MINIMAL_CRDS).map((crd) => establish(api, crd)));
  for (const name of [catalogNamespace, operatorNamespace])
    await apply(api, "namespaces", { apiVersion: "v1", kind: "Namespace", metadata: { name } });
  await Promise.all([
    apply(api, "olmconfigs", { apiVersion: `${GROUP}/v1`, kind: "OLMConfig", metadata: { name: "cluster" } }),
    apply(api, "operatorgroups", {
      apiVersion: `${GROUP}/v1`,
      kind: "OperatorGroup",
      metadata: { name: "global-operators", namespace: operatorNamespace },
      spec: {},
    }),
    apply(api, "catalogsources", {
      apiVersion: `${GROUP}/v1alpha1`,
      kind: "CatalogSource",
      metadata: { name: catalog, namespace: catalogNamespace },
      spec: { sourceType: "grpc", image: DEFAULT_IMAGE, displayName: "Sandbox operators", publisher: "Keelson" },
    }),
  ]);
}
