// The objects that operator-controller makes of a bundle.
import type { KubeObject } from "../api.ts";
import type { Bundle } from "../olm/catalog/model.ts";
import { hash } from "../olm/rules/objects.ts";
import { Failure } from "./resolver.ts";

const RBAC = "rbac.authorization.k8s.io";
/** Helm's order. Other kinds come last. */
const ORDER = [
  "ServiceAccount",
  "Secret",
  "ConfigMap",
  "CustomResourceDefinition",
  "ClusterRole",
  "ClusterRoleBinding",
  "Service",
  "Deployment",
];

/** An operator serves all namespaces, so its namespaced permissions become cluster-wide too. */
function rbacOf({ metadata, spec }: KubeObject, namespace: string): KubeObject[] {
  const { permissions = [], clusterPermissions = [] } = spec.install.spec;
  const all: KubeObject[] = [...permissions, ...clusterPermissions];
  const accounts = new Set(all.map(({ serviceAccountName }) => serviceAccountName));
  const grants = all.flatMap(({ serviceAccountName: account, rules }, index) => {
    const name = `${metadata.name}-${account}-${hash([index, rules]).slice(0, 10)}`;
    const binding = {
      subjects: [{ kind: "ServiceAccount", name: account, namespace }],
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
    };
    return [
      { apiVersion: `${RBAC}/v1`, kind: "ClusterRole", metadata: { name }, rules },
      { apiVersion: `${RBAC}/v1`, kind: "ClusterRoleBinding", metadata: { name }, ...binding },
    ];
  });
  return [
    ...[...accounts].map((name) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } })),
    ...grants,
  ];
}

function deploymentsOf({ metadata, spec }: KubeObject, namespace: string): KubeObject[] {
  return spec.install.spec.deployments.map(({ name, spec: own }: KubeObject) => {
    const annotations = { ...metadata.annotations, "olm.operatorNamespace": namespace, "olm.targetNamespaces": "" };
    const template = { ...own.template, metadata: { ...own.template.metadata, annotations } };
    return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec: { ...own, template } };
  });
}

function certificatesOf({ spec }: KubeObject): KubeObject[] {
  const served = new Set<string>(spec.webhookdefinitions?.map(({ deploymentName }: KubeObject) => deploymentName));
  return [...served].map((name) => ({
    apiVersion: "cert-manager.io/v1",
    kind: "Certificate",
    metadata: { name: `${name}-service-cert` },
  }));
}

export function render({ csv, manifests }: Bundle, namespace: string): KubeObject[] {
  if (!csv.spec.installModes.some(({ type, supported }: KubeObject) => supported && type === "AllNamespaces"))
    throw new Failure("unsupported bundle: bundle does not support AllNamespaces install mode");
  const rank = ({ kind }: KubeObject) => (ORDER.includes(kind) ? ORDER.indexOf(kind) : ORDER.length);
  const generated = [...rbacOf(csv, namespace), ...deploymentsOf(csv, namespace), ...certificatesOf(csv)];
  return [...manifests.filter((each) => each !== csv), ...generated].sort((a, b) => rank(a) - rank(b));
}
