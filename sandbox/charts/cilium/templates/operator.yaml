{{- if .Values.operator.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cilium-operator
  namespace: {{ .Release.Namespace }}
  labels: { io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/part-of: cilium }
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: { io.cilium/app: operator, name: cilium-operator }
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: {{ eq (int .Values.operator.replicas) 1 | ternary "100%" "50%" }}
  template:
    metadata:
      labels: { io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/part-of: cilium }
      {{- if .Values.operator.rollOutPods }}
      annotations:
        cilium.io/cilium-configmap-checksum: {{ include "cilium.configChecksum" . }}
      {{- end }}
    spec:
      hostNetwork: true
      serviceAccountName: cilium-operator
      nodeSelector: {{ toJson .Values.operator.nodeSelector }}
      tolerations: {{ toJson .Values.operator.tolerations }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { io.cilium/app: operator }
      containers:
        - name: cilium-operator
          image: {{ include "cilium.image" (list . .Values.operator.image "-generic") }}
          env: {{ include "cilium.env" (list . .Values.operator.extraEnv) }}
{{- end }}
