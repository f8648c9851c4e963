// What operators, catalogs and extensions need to know of an OLM that their own stack installs.
import type { Cluster } from "../../addon/cluster.ts";
import type { Manifest } from "../../manifests/schema.ts";

export type Major = "v0" | "v1";

export interface OlmInStack {
  /** The add-on's name, for `dependsOn`. */
  name: string;
  objects: Manifest[];
}

export function olmInstalls(cluster: Cluster): Map<Major, OlmInStack> {
  return cluster.shared("OLM installs", () => new Map());
}

export function olmInStack(cluster: Cluster, major: Major): OlmInStack | undefined {
  return olmInstalls(cluster).get(major);
}

const MISSING: Record<Major, { what: string; keys: string }> = {
  v0: {
    what: "Operator Lifecycle Manager: it does not serve operators.coreos.com/v1alpha1",
    keys: 'keelson:olm:\n    install: { version: "0.46.0" }',
  },
  v1: {
    what: "OLM v1: it does not serve olm.operatorframework.io/v1",
    keys: 'keelson:olmV1:\n    install: { version: "1.11.0", dependsOn: [cert-manager] }  # the add-on that installs cert-manager',
  },
};

/** The refusal for a cluster without OLM. */
export function noOlm(major: Major): string {
  const { what, keys } = MISSING[major];
  return `This cluster has no ${what}. Check that kubernetes:context names the right cluster. To install OLM, add these keys; the next preview prints their sha256:\n  ${keys}`;
}
