{{- if .Values.manifests.daemonset_ovn_bgp_agent }}
{{- $labels := include "ovn.labels" (list $ "ovn-bgp-agent") }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ovn-bgp-agent
  labels: {{ $labels }}
spec:
  selector: { matchLabels: {{ $labels }} }
  template:
    metadata: { labels: {{ $labels }} }
    spec:
      hostNetwork: true
      nodeSelector: {{ include "ovn.nodes" .Values.labels.ovn_bgp_agent }}
      containers: [{ name: ovn-bgp-agent, image: {{ quote .Values.images.tags.ovn_bgp_agent }} }]
{{- end }}
