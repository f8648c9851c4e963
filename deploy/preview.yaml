# An account that can run `pulumi preview` and `keelson report`, and can change nothing.
# It reads every Secret, since Helm keeps its records in Secrets. See docs/fleets.md.
apiVersion: v1
kind: Namespace
metadata:
  name: keelson
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: preview
  namespace: keelson
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-preview
# No rule names "*": that would take in pods/exec and nodes/proxy, where a get runs commands.
rules:
  # The cluster's identity, its nodes and its address ranges.
  - apiGroups: [""]
    resources: [namespaces, nodes]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list]

  # Helm's records, and the health of what the releases run.
  - apiGroups: [""]
    resources: [secrets, configmaps, services, pods]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [daemonsets, statefulsets]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get]

  # Operators and catalogs.
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, installplans, clusterserviceversions, operatorgroups, catalogsources]
    verbs: [get, list, watch]
  - apiGroups: [packages.operators.coreos.com]
    resources: [packagemanifests]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [watch]

  # Extensions, and the content of their catalogs.
  - apiGroups: [olm.operatorframework.io]
    resources: [clusterextensions, clustercatalogs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:catalogd-service:443"]
    verbs: [get]

  # Calico.
  - apiGroups: [operator.tigera.io]
    resources: [installations, tigerastatuses, apiservers, goldmanes, whiskers]
    verbs: [get, list, watch]
  - apiGroups: [crd.projectcalico.org, projectcalico.org]
    resources: [ippools]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]

  # Which of a DaemonSet's pods are up to date.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [list]

  # Which objects would take a claim with them, and whether new objects fit a quota.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, resourcequotas]
    verbs: [list]

  # Whether an object of a chart or a manifest exists already, and is healthy. Add the other kinds that yours hold.
  - apiGroups: [""]
    resources: [serviceaccounts, persistentvolumeclaims, replicationcontrollers, resourcequotas]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, rolebindings, clusterroles, clusterrolebindings]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies, ingresses, ingressclasses]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-preview
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-preview }
subjects:
  - { kind: ServiceAccount, name: preview, namespace: keelson }
