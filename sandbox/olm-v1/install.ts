// What an installation of OLM v1 leaves on a cluster: two CRDs, two Deployments, catalogd's Service and a catalog.
import type { Api, KubeObject } from "../api.ts";
import { establish, readCrds } from "../olm/install.ts";
import { DEFAULT_IMAGE } from "../olm/knobs.ts";
import { apply } from "../olm/runtime/collection.ts";

export const GROUP = "olm.operatorframework.io";
export const API_VERSION = `${GROUP}/v1`;
export const SYSTEM_NAMESPACE = "olmv1-system";
export const CATALOGD = "catalogd-controller-manager";
export const OPERATOR_CONTROLLER = "operator-controller-controller-manager";
export const CATALOGD_PORT = 8443;

const text = { type: "string" };
const open = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const object = (properties: object, required: string[] = []) => ({ type: "object", properties, required });
const immutable = (key: string) => ({
  ...text,
  maxLength: 253,
  "x-kubernetes-validations": [{ rule: "self == oldSelf", message: `${key} is immutable` }],
});

function minimalCrd(kind: string, spec: object, columns: Record<string, string>): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const version = {
    name: "v1",
    served: true,
    storage: true,
    subresources: { status: {} },
    schema: { openAPIV3Schema: object({ spec, status: open }) },
    additionalPrinterColumns: Object.entries(columns).map(([name, jsonPath]) => ({ name, jsonPath, ...text })),
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${GROUP}` },
    spec: { group: GROUP, scope: "Cluster", names: { kind, plural }, versions: [version] },
  };
}

const catalogSpec = object({
  availabilityMode: { ...text, default: "Available" },
  priority: { type: "integer", default: 0 },
  source: object({
    type: text,
    image: object({ ref: { ...text, pattern: "/.*:" }, pollIntervalMinutes: { type: "integer" } }),
  }),
});

const packageSource = object({
  packageName: immutable("packageName"),
  channels: { type: "array", items: text },
  version: { ...text, pattern: "^[^a-z]|^v[0-9]" },
  selector: open,
  upgradeConstraintPolicy: { ...text, default: "CatalogProvided" },
});

const extensionSpec = object(
  {
    namespace: immutable("namespace"),
    serviceAccount: object({ name: immutable("name") }),
    source: object({ sourceType: text, catalog: packageSource }),
    install: open,
  },
  ["namespace", "source"],
);

const MINIMAL_CRDS = [
  minimalCrd("ClusterCatalog", catalogSpec, { Serving: '.status.conditions[?(@.type=="Serving")].status' }),
  minimalCrd("ClusterExtension", extensionSpec, {
    Version: ".status.install.bundle.version",
    Progress: '.status.conditions[?(@.type=="Progressing")].reason',
  }),
];

function deployment(name: string): KubeObject {
  const labels = { app: name };
  const pod = {
    containers: [{ name: "manager", image: `images.invalid/${name}:1` }],
    tolerations: [{ operator: "Exists" }],
  };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace: SYSTEM_NAMESPACE },
    spec: { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  };
}

const WORKLOADS: KubeObject[] = [
  { apiVersion: "v1", kind: "Namespace", metadata: { name: SYSTEM_NAMESPACE } },
  deployment(CATALOGD),
  deployment(OPERATOR_CONTROLLER),
  {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "catalogd-service", namespace: SYSTEM_NAMESPACE },
    spec: { selector: { app: CATALOGD }, ports: [{ name: "https", port: 443, targetPort: CATALOGD_PORT }] },
  },
];

export const DEFAULT_CATALOG: KubeObject = {
  apiVersion: API_VERSION,
  kind: "ClusterCatalog",
  metadata: { name: "main" },
  spec: { source: { type: "Image", image: { ref: DEFAULT_IMAGE } } },
};

/** A stand-in for a release's manifest. The simulator starts to work once these are on the cluster. */
export const olmV1Manifests = (): KubeObject[] => structuredClone([...MINIMAL_CRDS, ...WORKLOADS]);

/** `crdDir` holds OLM's own CRDs, to use in place of the minimal ones. */
export async function installOlmV1(api: Api, crdDir?: string): Promise<void> {
  await Promise.all((crdDir ? readCrds(crdDir) : MINIMAL_CRDS).map((crd) => establish(api, crd)));
  for (const each of [...WORKLOADS, DEFAULT_CATALOG]) await apply(api, `${each.kind.toLowerCase()}s`, each);
}
