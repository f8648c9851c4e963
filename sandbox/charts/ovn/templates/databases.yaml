{{- range $side, $port := dict "nb" 6641 "sb" 6642 }}
{{- $name := printf "ovn-ovsdb-%s" $side }}
{{- $key := replace "-" "_" $name }}
{{- $labels := include "ovn.labels" (list $ $name) }}
{{- $volume := get $.Values.volume $key }}
---
apiVersion: v1
kind: Service
metadata: { name: {{ $name }} }
spec:
  selector: {{ $labels }}
  ports: [{ name: ovsdb, port: {{ $port }} }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  serviceName: {{ $name }}
  podManagementPolicy: Parallel
  replicas: {{ get $.Values.pod.replicas $key }}
  selector: { matchLabels: {{ $labels }} }
  template:
    metadata: { labels: {{ $labels }} }
    spec:
      affinity: {{ include "ovn.apart" (list $ $name) }}
      nodeSelector: {{ include "ovn.nodes" (get $.Values.labels $key) }}
      containers: [{ name: ovsdb, image: {{ get $.Values.images.tags $key | quote }} }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        storageClassName: {{ $volume.class_name }}
        resources: { requests: { storage: {{ $volume.size }} } }
{{- end }}
