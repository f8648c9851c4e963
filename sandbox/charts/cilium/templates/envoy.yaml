{{- if and .Values.l7Proxy (ne (toString .Values.envoy.enabled) "false") }}
{{- $bootstrap := dict "connectTimeout" (printf "%vs" .Values.envoy.connectTimeoutSeconds) | toJson }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: cilium-envoy-config
  namespace: {{ .Release.Namespace }}
data:
  bootstrap-config.json: {{ $bootstrap | quote }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium-envoy
  namespace: {{ .Release.Namespace }}
  labels: { k8s-app: cilium-envoy, app.kubernetes.io/part-of: cilium }
spec:
  selector:
    matchLabels: { k8s-app: cilium-envoy }
  updateStrategy: { type: RollingUpdate, rollingUpdate: { maxUnavailable: 2 } }
  template:
    metadata:
      labels: { k8s-app: cilium-envoy, app.kubernetes.io/part-of: cilium }
      {{- if .Values.envoy.rollOutPods }}
      annotations:
        cilium.io/cilium-envoy-configmap-checksum: {{ sha256sum $bootstrap | quote }}
      {{- end }}
    spec:
      hostNetwork: true
      serviceAccountName: cilium-envoy
      tolerations: [{ operator: Exists }]
      containers:
        - name: cilium-envoy
          image: quay.io/cilium/cilium-envoy:v{{ .Chart.AppVersion }}
{{- end }}
