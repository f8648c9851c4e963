{{- range $part, $configMap := dict "relay" "hubble-relay-config" "ui" "hubble-ui-nginx" }}
{{- $values := index $.Values.hubble $part }}
{{- if and $.Values.hubble.enabled $values.enabled }}
{{- $config := pick $values "retryTimeout" | merge (dict "cluster" $.Values.cluster.name) | toJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $configMap }}
  namespace: {{ $.Release.Namespace }}
data:
  config: {{ $config | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hubble-{{ $part }}
  namespace: {{ $.Release.Namespace }}
  labels: { k8s-app: hubble-{{ $part }}, app.kubernetes.io/part-of: cilium }
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels: { k8s-app: hubble-{{ $part }} }
  template:
    metadata:
      labels: { k8s-app: hubble-{{ $part }}, app.kubernetes.io/part-of: cilium }
      {{- if $values.rollOutPods }}
      annotations:
        cilium.io/hubble-{{ $part }}-configmap-checksum: {{ sha256sum $config | quote }}
      {{- end }}
    spec:
      tolerations: {{ toJson $values.tolerations }}
      containers:
        - name: hubble-{{ $part }}
          image: quay.io/cilium/hubble-{{ $part }}:v{{ $.Chart.AppVersion }}
{{- end }}
{{- end }}
