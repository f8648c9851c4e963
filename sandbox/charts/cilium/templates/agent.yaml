{{- if .Values.agent }}
{{- $image := include "cilium.image" (list . .Values.image "") }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium
  namespace: {{ .Release.Namespace }}
  labels: { k8s-app: cilium, app.kubernetes.io/part-of: cilium }
spec:
  selector:
    matchLabels: { k8s-app: cilium }
  updateStrategy: {{ toJson .Values.updateStrategy }}
  template:
    metadata:
      labels: { k8s-app: cilium, app.kubernetes.io/part-of: cilium }
      annotations:
        kubectl.kubernetes.io/default-container: cilium-agent
        {{- if .Values.rollOutCiliumPods }}
        cilium.io/cilium-configmap-checksum: {{ include "cilium.configChecksum" . }}
        {{- end }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ $key }}: {{ $value | quote }}
        {{- end }}
    spec:
      hostNetwork: true
      serviceAccountName: cilium
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      initContainers:
        {{- if .Values.cgroup.autoMount.enabled }}
        - name: mount-cgroup
          image: {{ $image }}
        {{- end }}
        - name: clean-cilium-state
          image: {{ $image }}
          securityContext:
            capabilities: { add: {{ toJson .Values.securityContext.capabilities.cleanCiliumState }} }
      containers:
        - name: cilium-agent
          image: {{ $image }}
          {{- with .Values.resources }}
          resources: {{ toJson . }}
          {{- end }}
          env: {{ include "cilium.env" (list . .Values.extraEnv) }}
          securityContext:
            capabilities: { add: {{ toJson .Values.securityContext.capabilities.ciliumAgent }} }
{{- end }}
