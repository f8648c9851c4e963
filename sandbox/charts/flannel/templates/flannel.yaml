{{- $flannel := .Values.flannel }}
{{- $backend := dict "Type" $flannel.backend }}
{{- if eq $flannel.backend "vxlan" }}
{{- range $key, $value := dict "Port" $flannel.backendPort "VNI" $flannel.vni "MTU" $flannel.mtu "DirectRouting" $flannel.directRouting }}
{{- if $value }}{{ $_ := set $backend $key $value }}{{ end }}
{{- end }}
{{- end }}
{{- $network := dict "Backend" $backend }}
{{- with .Values.podCidr }}{{ $_ := set $network "Network" . }}{{ else }}{{ $_ := set $network "EnableIPv4" false }}{{ end }}
{{- with .Values.podCidrv6 }}{{ $_ := merge $network (dict "IPv6Network" . "EnableIPv6" true) }}{{ end }}
{{- if $flannel.enableNFTables }}{{ $_ := set $network "EnableNFTables" true }}{{ end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flannel
  namespace: {{ .Release.Namespace }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kube-flannel-cfg
  namespace: {{ .Release.Namespace }}
  labels: { tier: node, app: flannel }
data:
  cni-conf.json: {{ $flannel.cniConf | quote }}
  net-conf.json: {{ toPrettyJson $network | quote }}
---
# As in the real chart, nothing here changes with the ConfigMap, so Helm alone restarts no pod for it.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-flannel-ds
  namespace: {{ .Release.Namespace }}
  labels: { tier: node, app: flannel }
spec:
  selector:
    matchLabels: { app: flannel }
  template:
    metadata:
      labels: { tier: node, app: flannel }
    spec:
      hostNetwork: true
      serviceAccountName: flannel
      nodeSelector: {{ toJson $flannel.nodeSelector }}
      tolerations: {{ toJson $flannel.tolerations }}
      containers:
        - name: kube-flannel
          image: {{ $flannel.image.repository }}:{{ $flannel.image.tag | default .Chart.AppVersion }}
          command: {{ prepend $flannel.args "/opt/bin/flanneld" | toJson }}
