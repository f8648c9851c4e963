import { valueAt } from "../base/values.ts";
import { groupKindOf } from "../kube/types.ts";

/** Kubernetes' own kinds without a namespace, by API group. */
const CLUSTER_SCOPED: Record<string, string[]> = {
  "": ["Namespace", "Node", "PersistentVolume"],
  "admissionregistration.k8s.io": [
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
  ],
  "apiextensions.k8s.io": ["CustomResourceDefinition"],
  "apiregistration.k8s.io": ["APIService"],
  "certificates.k8s.io": ["CertificateSigningRequest", "ClusterTrustBundle"],
  "flowcontrol.apiserver.k8s.io": ["FlowSchema", "PriorityLevelConfiguration"],
  "networking.k8s.io": ["IngressClass", "IPAddress", "ServiceCIDR"],
  "node.k8s.io": ["RuntimeClass"],
  "rbac.authorization.k8s.io": ["ClusterRole", "ClusterRoleBinding"],
  "resource.k8s.io": ["DeviceClass", "ResourceSlice"],
  "scheduling.k8s.io": ["PriorityClass"],
  "storage.k8s.io": ["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"],
};

interface Named {
  apiVersion: string;
  kind: string;
  metadata: { namespace?: string | undefined };
  spec?: unknown;
}

interface Listed {
  namespace?: string | undefined;
  objects: Named[];
  patches: Named[];
  ready: { apiVersion?: string | undefined; kind: string; namespace?: string | undefined }[];
}

/**
 * Gives the add-on's `namespace` to all that names none. A cluster-scoped kind that another add-on defines gets it
 * too, since its CRD may not exist yet: the API server then ignores it.
 */
export function withDefaultNamespace<Spec extends Listed>(spec: Spec): Spec {
  const { namespace } = spec;
  if (namespace === undefined) return spec;
  const defined = spec.objects
    .filter((object) => object.kind === "CustomResourceDefinition" && valueAt(object.spec, ["scope"]) === "Cluster")
    .map((crd) => `${valueAt(crd.spec, ["names", "kind"])}.${valueAt(crd.spec, ["group"])}`);
  const builtIn = Object.entries(CLUSTER_SCOPED).flatMap(([group, kinds]) =>
    kinds.map((kind) => (group ? `${kind}.${group}` : kind)),
  );
  const unscoped = new Set([...builtIn, ...defined]);
  const isUnscoped = ({ apiVersion, kind }: Listed["ready"][number]): boolean =>
    apiVersion
      ? unscoped.has(groupKindOf({ apiVersion, kind }))
      : [...unscoped].some((one) => one.split(".")[0] === kind);
  const placed = (object: Named): Named =>
    object.metadata.namespace || isUnscoped(object)
      ? object
      : { ...object, metadata: { ...object.metadata, namespace } };
  return {
    ...spec,
    objects: spec.objects.map(placed),
    patches: spec.patches.map(placed),
    ready: spec.ready.map((check) => (check.namespace || isUnscoped(check) ? check : { ...check, namespace })),
  };
}
