apiVersion: v1
kind: Namespace
metadata:
  name: cilium-secrets
{{- range list "cilium" "cilium-envoy" "cilium-operator" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ . }}
  namespace: {{ $.Release.Namespace }}
{{- end }}
