# Optional, after preview.yaml: lets the API server validate a preview's objects. Needs Kubernetes 1.30.
# RBAC cannot tell a dry run from a write, so a policy refuses this account every request that is not a dry run.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: keelson-preview-dry-runs
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"] }
  matchConditions:
    - name: preview-account
      expression: request.userInfo.username == "system:serviceaccount:keelson:preview"
  validations:
    - expression: has(request.dryRun) && request.dryRun
      message: The preview account may only send dry runs.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: keelson-preview-dry-runs
spec:
  policyName: keelson-preview-dry-runs
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: keelson-preview-dry-runs
# Add the other kinds that your manifests hold or patch. Never add "*", admissionregistration.k8s.io or the group of
# an aggregated API: admission policies do not cover them, so the account could really write there.
rules:
  - apiGroups: [""]
    resources: [namespaces, configmaps, secrets, services, serviceaccounts]
    verbs: [create, patch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [create, patch]
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions, catalogsources]
    verbs: [create, patch]
  - apiGroups: [olm.operatorframework.io]
    resources: [clustercatalogs]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: keelson-preview-dry-runs
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: keelson-preview-dry-runs }
subjects:
  - { kind: ServiceAccount, name: preview, namespace: keelson }
