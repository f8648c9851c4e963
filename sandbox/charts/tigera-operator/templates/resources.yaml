{{- $kinds := dict "installation" "Installation" "apiServer" "APIServer" }}
{{- if semverCompare ">=3.30.0-0" .Chart.Version }}
{{- $kinds = merge $kinds (dict "goldmane" "Goldmane" "whisker" "Whisker") }}
{{- end }}
{{- range $key, $kind := $kinds }}
{{- $values := index $.Values $key }}
{{- if $values.enabled }}
---
apiVersion: operator.tigera.io/v1
kind: {{ $kind }}
metadata:
  name: default
spec: {{ omit $values "enabled" | toJson }}
{{- end }}
{{- end }}
