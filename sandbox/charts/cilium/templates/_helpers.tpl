{{/* Takes (list $ imageValues suffix). */}}
{{- define "cilium.image" -}}
{{- $image := index . 1 -}}
{{- $tag := $image.tag | default (printf "v%s" (index . 0).Chart.AppVersion) -}}
{{- $image.override | default (printf "%s%s:%s" $image.repository (index . 2) $tag) | quote -}}
{{- end }}

{{/* The API server's address for pods that cannot use its Service, followed by the given variables. Takes (list $ env). */}}
{{- define "cilium.env" -}}
{{- $values := (index . 0).Values -}}
{{- $env := list -}}
{{- if $values.k8sServiceHost -}}
{{- $env = append $env (dict "name" "KUBERNETES_SERVICE_HOST" "value" $values.k8sServiceHost) -}}
{{- $env = append $env (dict "name" "KUBERNETES_SERVICE_PORT" "value" (toString $values.k8sServicePort)) -}}
{{- end -}}
{{- concat $env (index . 1) | default list | toJson -}}
{{- end }}

{{- define "cilium.configChecksum" -}}
{{- include (print .Template.BasePath "/config.yaml") . | sha256sum | quote -}}
{{- end }}
