{{- if .Values.manifests.daemonset_ovn_controller }}
{{- $labels := include "ovn.labels" (list $ "ovn-controller") }}
{{- $images := .Values.images.tags }}
{{- /* Each entry of overrides.ovn_controller.labels, written key::value, gets a DaemonSet of its own. */}}
{{- $overrides := dig "ovn_controller" "labels" dict (.Values.overrides | default dict) | keys | sortAlpha }}
apiVersion: v1
kind: ServiceAccount
metadata: { name: ovn-controller }
{{- range $variant := prepend $overrides "default" }}
{{- $name := printf "ovn-controller-%s" (ternary "default" (sha256sum $variant | trunc 16) (eq $variant "default")) }}
---
apiVersion: v1
kind: Secret
metadata: { name: {{ $name }}-etc }
data: { conf: {{ toJson $.Values.conf | b64enc }} }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  selector: { matchLabels: {{ $labels }} }
  template:
    metadata:
      labels: {{ $labels }}
      annotations: { configmap-etc-hash: {{ toJson $.Values.conf | sha256sum | quote }} }
    spec:
      serviceAccountName: ovn-controller
      hostNetwork: true
      nodeSelector: {{ include "ovn.nodes" $.Values.labels.ovn_controller }}
      {{- if $overrides }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  {{- range $overrides }}
                  - key: {{ splitList "::" . | first | quote }}
                    operator: {{ ternary "In" "NotIn" (eq . $variant) }}
                    values: [{{ splitList "::" . | last | quote }}]
                  {{- end }}
      {{- end }}
      initContainers:
        - { name: init, image: {{ quote $images.dep_check }} }
        - name: get-gw-enabled
          image: {{ quote $images.ovn_controller_kubectl }}
          args: [{{ quote $.Values.labels.ovn_controller_gw.node_selector_key }}]
        - { name: controller-init, image: {{ quote $images.ovn_controller }} }
      containers:
        - name: controller
          image: {{ quote $images.ovn_controller }}
          imagePullPolicy: {{ $.Values.images.pull_policy }}
          env:
            - name: READY_AFTER
              value: {{ quote $.Values.pod.probes.ovn_controller.controller.readiness.params.initialDelaySeconds }}
        {{- if $.Values.pod.sidecars.vector }}
        - { name: vector, image: {{ quote $images.vector }} }
        {{- end }}
        {{- if $.Values.pod.sidecars.ovn_logging_parser }}
        - { name: log-parser, image: {{ quote $images.ovn_logging_parser }} }
        {{- end }}
      volumes:
        - { name: ovn-etc, secret: { secretName: {{ $name }}-etc } }
        {{- if $.Values.pod.sidecars.ovn_logging_parser }}
        - { name: neutron-etc, secret: { secretName: neutron-etc } }
        {{- end }}
{{- end }}
{{- end }}
