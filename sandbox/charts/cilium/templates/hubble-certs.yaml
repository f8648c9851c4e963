{{- $tls := .Values.hubble.tls }}
{{- if and .Values.agent .Values.hubble.enabled $tls.enabled $tls.auto.enabled (eq $tls.auto.method "helm") }}
{{- /* Like the real chart, an upgrade keeps the authority and the server's certificate while their Secrets exist. */}}
{{- $authority := "" }}
{{- with lookup "v1" "Secret" .Release.Namespace "cilium-ca" }}
{{- $authority = buildCustomCert (index .data "ca.crt") (index .data "ca.key") }}
{{- else }}
{{- $authority = genCA "Cilium CA" 1095 }}
{{- end }}
{{- $server := (lookup "v1" "Secret" .Release.Namespace "hubble-server-certs").data | default dict }}
{{- if not (and (index $server "tls.crt") (index $server "tls.key")) }}
{{- $name := printf "*.%s.hubble-grpc.cilium.io" .Values.cluster.name }}
{{- $signed := genSignedCert $name nil (list $name) (int $tls.auto.certValidityDuration) $authority }}
{{- $server = dict "tls.crt" (b64enc $signed.Cert) "tls.key" (b64enc $signed.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: cilium-ca
  namespace: {{ .Release.Namespace }}
  labels: { cilium.io/helm-template-non-idempotent: "true" }
data:
  ca.crt: {{ b64enc $authority.Cert }}
  ca.key: {{ b64enc $authority.Key }}
---
apiVersion: v1
kind: Secret
metadata:
  name: hubble-server-certs
  namespace: {{ .Release.Namespace }}
  labels: { cilium.io/helm-template-non-idempotent: "true" }
type: kubernetes.io/tls
data:
  ca.crt: {{ b64enc $authority.Cert }}
  tls.crt: {{ index $server "tls.crt" }}
  tls.key: {{ index $server "tls.key" }}
{{- end }}
