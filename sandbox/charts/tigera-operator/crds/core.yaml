---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: installations.operator.tigera.io }
spec:
  group: operator.tigera.io
  scope: Cluster
  names: { kind: Installation, plural: installations }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: apiservers.operator.tigera.io }
spec:
  group: operator.tigera.io
  scope: Cluster
  names: { kind: APIServer, plural: apiservers }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: tigerastatuses.operator.tigera.io }
spec:
  group: operator.tigera.io
  scope: Cluster
  names: { kind: TigeraStatus, plural: tigerastatuses }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: ippools.crd.projectcalico.org }
spec:
  group: crd.projectcalico.org
  scope: Cluster
  names: { kind: IPPool, plural: ippools }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
