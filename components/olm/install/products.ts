// All that differs between installing OLM v0 and OLM v1.
import type { Manifest } from "../../manifests/schema.ts";
import type { Major } from "./in-stack.ts";

export const CHANGE_VERSION = "change-version";

export interface Product {
  major: Major;
  title: string;
  section: string;
  /** The add-on's name. */
  name: string;
  component: string;
  example: string;
  releases: string;
  assets: string[];
  optionalAssets?: string[];
  /** The Deployments and CRDs without which a set of manifests is not this product. */
  controllers: [string, ...string[]];
  crds: string[];
  catalogKind: string;
}

export const PRODUCTS: Record<Major, Product> = {
  v0: {
    major: "v0",
    title: "OLM",
    section: "olm.install",
    name: "olm",
    component: "Olm",
    example: "0.46.0",
    releases: "https://github.com/operator-framework/operator-lifecycle-manager/releases/download",
    assets: ["crds.yaml", "olm.yaml"],
    controllers: ["olm-operator", "catalog-operator"],
    crds: ["subscriptions.operators.coreos.com", "clusterserviceversions.operators.coreos.com"],
    catalogKind: "CatalogSource",
  },
  v1: {
    major: "v1",
    title: "OLM v1",
    section: "olmV1.install",
    name: "olm-v1",
    component: "OlmV1",
    example: "1.11.0",
    releases: "https://github.com/operator-framework/operator-controller/releases/download",
    assets: ["operator-controller.yaml"],
    optionalAssets: ["default-catalogs.yaml"],
    controllers: ["operator-controller-controller-manager", "catalogd-controller-manager"],
    crds: ["clusterextensions.olm.operatorframework.io", "clustercatalogs.olm.operatorframework.io"],
    catalogKind: "ClusterCatalog",
  },
};

export function findObject(objects: Manifest[], kind: string, name: string): Manifest | undefined {
  return objects.find((each) => each.kind === kind && each.metadata.name === name);
}
