# These arrived with Calico 3.30.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: goldmanes.operator.tigera.io }
spec:
  group: operator.tigera.io
  scope: Cluster
  names: { kind: Goldmane, plural: goldmanes }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: whiskers.operator.tigera.io }
spec:
  group: operator.tigera.io
  scope: Cluster
  names: { kind: Whisker, plural: whiskers }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
