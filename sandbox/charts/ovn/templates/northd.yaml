{{- $labels := include "ovn.labels" (list $ "ovn-northd") }}
{{- $liveness := dig "ovn_northd" "northd" "liveness" dict .Values.pod.probes }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ovn-northd
  labels: {{ $labels }}
spec:
  replicas: {{ .Values.pod.replicas.ovn_northd }}
  selector: { matchLabels: {{ $labels }} }
  template:
    metadata: { labels: {{ $labels }} }
    spec:
      # As in the real chart, the rule names ovn_northd and so matches no pod: a new pod may start beside an old one.
      affinity: {{ include "ovn.apart" (list $ "ovn_northd") }}
      nodeSelector: {{ include "ovn.nodes" .Values.labels.ovn_northd }}
      containers:
        - name: northd
          image: {{ quote .Values.images.tags.ovn_northd }}
          {{- if $liveness.enabled }}
          livenessProbe: {{ merge (dict "exec" (dict "command" (list "true"))) $liveness.params | toJson }}
          {{- end }}
