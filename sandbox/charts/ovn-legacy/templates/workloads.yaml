{{- /* The part of a spec that all workloads share. Takes root, key (in the values), container and labels. */}}
{{- define "ovn.pods" }}
{{- $labels := merge (dict "release_group" .root.Release.Name "application" "ovn") .labels | toJson }}
{{- $nodes := get .root.Values.labels .key }}
  selector: { matchLabels: {{ $labels }} }
  template:
    metadata: { labels: {{ $labels }} }
    spec:
      nodeSelector: {{ dict $nodes.node_selector_key $nodes.node_selector_value | toJson }}
      containers:
        - name: {{ .container }}
          image: {{ get .root.Values.images.tags (trimSuffix "_gw" .key) | quote }}
{{- end }}

{{- range $type, $name := dict "hv" "ovn-controller" "gw" "ovn-controller-gw" }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  labels: { release_group: {{ $.Release.Name }}, application: ovn, component: ovn-controller, type: {{ $type }} }
spec:
  {{- $labels := dict "component" "ovn-controller" "type" $type }}
  {{- include "ovn.pods" (dict "root" $ "key" (replace "-" "_" $name) "container" "controller" "labels" $labels) }}
      hostNetwork: true
  {{- if eq $type "hv" }}
      # Real clusters keep hypervisors and gateways apart by their labels; a sandbox's gateways carry both.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - { key: {{ $.Values.labels.ovn_controller_gw.node_selector_key }}, operator: DoesNotExist }
  {{- end }}
{{- end }}

{{- range $key := list "ovn_ovsdb_nb" "ovn_ovsdb_sb" }}
{{- $name := replace "_" "-" $key }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: {{ $name }} }
spec:
  replicas: {{ get $.Values.pod.replicas $key }}
  podManagementPolicy: Parallel
  serviceName: {{ $name }}
  {{- include "ovn.pods" (dict "root" $ "key" $key "container" "ovsdb" "labels" (dict "component" $name)) }}
  {{- with get $.Values.volume $key }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], storageClassName: {{ .class_name }}, resources: { requests: { storage: {{ .size }} } } }
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: ovn-northd }
spec:
  replicas: {{ .Values.pod.replicas.ovn_northd }}
  {{- include "ovn.pods" (dict "root" $ "key" "ovn_northd" "container" "northd" "labels" (dict "component" "ovn-northd")) }}
