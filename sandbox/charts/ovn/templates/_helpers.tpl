{{/* Takes (list $ component). These labels go into selectors too. */}}
{{- define "ovn.labels" -}}
{{- $root := first . -}}
{{- $component := last . -}}
{{- $group := $root.Values.release_group | default $root.Release.Name -}}
{{- $options := $root.Values.pod.labels | default dict -}}
{{- $labels := dict "release_group" $group "application" "ovn" "component" $component -}}
{{- if dig "include_app_kubernetes_io" true $options -}}
{{- $_ := set $labels "app.kubernetes.io/name" "ovn" -}}
{{- $_ = set $labels "app.kubernetes.io/component" $component -}}
{{- $_ = set $labels "app.kubernetes.io/instance" $group -}}
{{- end -}}
{{- merge $labels (dig $component dict $options) (dig "default" dict $options) | toJson -}}
{{- end -}}

{{/* Takes one entry of .Values.labels. */}}
{{- define "ovn.nodes" -}}
{{- dict .node_selector_key .node_selector_value | toJson -}}
{{- end -}}

{{/* Takes (list $ component). */}}
{{- define "ovn.apart" -}}
{{- $anti := (first .).Values.pod.affinity.anti -}}
{{- $term := dict "topologyKey" $anti.topologyKey.default "labelSelector" (dict "matchLabels" (include "ovn.labels" . | fromJson)) -}}
{{- $rule := ternary $term (dict "weight" 10 "podAffinityTerm" $term) (hasPrefix "required" $anti.type.default) -}}
{{- dict "podAntiAffinity" (dict $anti.type.default (list $rule)) | toJson -}}
{{- end -}}
