// Templates for the charts of the tests of a release's lifecycle.
import { stringify } from "yaml";

/** A Job that fails within seconds while `.Values.hookFails` is set. */
export const hookJob = (name, events) => `apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-${name}
  annotations: { helm.sh/hook: "${events}" }
spec:
  activeDeadlineSeconds: {{ if .Values.hookFails }}1{{ else }}600{{ end }}
  template:
    spec:
      restartPolicy: Never
      containers: [{ name: main, image: "images.invalid/{{ if .Values.hookFails }}unpullable{{ else }}hook{{ end }}:1" }]
`;

/** A hook that `READY_GATE` admits only while the Deployment `gate` in its namespace has a ready pod. */
export const GATED_HOOK = `apiVersion: v1
kind: ConfigMap
metadata:
  name: after-pods
  labels: { needs: gate }
  annotations: { helm.sh/hook: post-install }
`;

export const READY_GATE = [
  {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingAdmissionPolicy",
    metadata: { name: "needs-gate" },
    spec: {
      paramKind: { apiVersion: "apps/v1", kind: "Deployment" },
      matchConstraints: {
        objectSelector: { matchLabels: { needs: "gate" } },
        resourceRules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }],
      },
      validations: [{ expression: "has(params.status.readyReplicas)", message: "gate is not ready yet" }],
    },
  },
  {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingAdmissionPolicyBinding",
    metadata: { name: "needs-gate" },
    spec: {
      policyName: "needs-gate",
      validationActions: ["Deny"],
      paramRef: { name: "gate", parameterNotFoundAction: "Deny" },
    },
  },
];

export const LOAD_BALANCER = `apiVersion: v1
kind: Service
metadata: { name: "{{ .Release.Name }}" }
spec: { type: LoadBalancer, ports: [{ port: 80 }] }
`;

/** A ConfigMap that exists only with `.Values.extra`, and a key of another. */
export const EXTRAS = `apiVersion: v1
kind: ConfigMap
metadata: { name: "{{ .Release.Name }}-keys" }
data: { always: "1"{{ if .Values.extra }}, extra: "1"{{ end }} }
---
{{- if .Values.extra }}
apiVersion: v1
kind: ConfigMap
metadata: { name: "{{ .Release.Name }}-extra" }
{{- end }}
`;

export const box = (spec) =>
  stringify({ apiVersion: "example.com/v1", kind: "Box", metadata: { name: "first" }, spec });
