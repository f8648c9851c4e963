// The manifests of a plausible bundle, for catalogs that only describe theirs.
import type { KubeObject } from "../../api.ts";

const INSTALL_MODES = ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"];

export interface Gvk {
  group: string;
  version: string;
  kind: string;
}

export interface Outline {
  package: string;
  name: string;
  version: string;
  owns?: (Gvk & { scope?: string })[];
  needs?: Gvk[];
  installModes?: string[];
  annotations?: Record<string, string>;
  image?: string;
  env?: KubeObject[];
  progressDeadlineSeconds?: number;
}

function pluralOf(kind: string): string {
  const singular = kind.toLowerCase();
  if (/(s|x|ch|sh)$/.test(singular)) return `${singular}es`;
  return /[^aeiou]y$/.test(singular) ? `${singular.slice(0, -1)}ies` : `${singular}s`;
}

const describe = ({ group, version, kind }: Gvk) => ({ name: `${pluralOf(kind)}.${group}`, kind, version });

function inventCrd(api: Gvk & { scope?: string }): KubeObject {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: describe(api).name },
    spec: {
      group: api.group,
      scope: api.scope ?? "Namespaced",
      names: { kind: api.kind, plural: pluralOf(api.kind) },
      versions: [{ name: api.version, served: true, storage: true, schema }],
    },
  };
}

/** A CSV with one Deployment, named after the package, and a CRD for each API that it owns. */
export function inventManifests(outline: Outline): KubeObject[] {
  const { owns = [], needs = [], installModes = INSTALL_MODES, progressDeadlineSeconds } = outline;
  const labels = { app: outline.package };
  const image = outline.image ?? `images.invalid/${outline.package}:${outline.version.replace("+", "-")}`;
  const template = { metadata: { labels }, spec: { containers: [{ name: "manager", image, env: outline.env }] } };
  const deployment = { replicas: 1, progressDeadlineSeconds, selector: { matchLabels: labels }, template };
  const csv = {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "ClusterServiceVersion",
    metadata: { name: outline.name, annotations: outline.annotations },
    spec: {
      displayName: outline.package,
      version: outline.version,
      installModes: INSTALL_MODES.map((type) => ({ type, supported: installModes.includes(type) })),
      install: { strategy: "deployment", spec: { deployments: [{ name: outline.package, spec: deployment }] } },
      customresourcedefinitions: { owned: owns.map(describe), required: needs.map(describe) },
    },
  };
  return [csv, ...owns.map(inventCrd)];
}
