apiVersion: v1
kind: ConfigMap
metadata:
  name: cilium-config
  namespace: {{ .Release.Namespace }}
data:
  cluster-name: {{ .Values.cluster.name | quote }}
  debug: {{ .Values.debug.enabled | quote }}
  enable-ipv4: {{ .Values.ipv4.enabled | quote }}
  enable-ipv6: {{ .Values.ipv6.enabled | quote }}
  enable-hubble: {{ .Values.hubble.enabled | quote }}
  enable-l7-proxy: {{ .Values.l7Proxy | quote }}
  routing-mode: {{ .Values.routingMode | default "tunnel" | quote }}
  tunnel-protocol: {{ .Values.tunnelProtocol | default "vxlan" | quote }}
  kube-proxy-replacement: {{ .Values.kubeProxyReplacement | quote }}
  cgroup-root: {{ .Values.cgroup.hostRoot | quote }}
  cni-exclusive: {{ .Values.cni.exclusive | quote }}
  ipam: {{ .Values.ipam.mode | quote }}
  {{- range $family := list "4" "6" }}
  {{- if and (eq $.Values.ipam.mode "cluster-pool") (index $.Values (print "ipv" $family)).enabled }}
  cluster-pool-ipv{{ $family }}-cidr: {{ index $.Values.ipam.operator (printf "clusterPoolIPv%sPodCIDRList" $family) | join " " | quote }}
  cluster-pool-ipv{{ $family }}-mask-size: {{ index $.Values.ipam.operator (printf "clusterPoolIPv%sMaskSize" $family) | quote }}
  {{- end }}
  {{- end }}
  {{- $optional := dict
    "cni-chaining-mode" .Values.cni.chainingMode
    "tunnel-port" .Values.tunnelPort
    "ipv4-native-routing-cidr" .Values.ipv4NativeRoutingCIDR
    "enable-bpf-masquerade" .Values.bpf.masquerade
    "enable-host-legacy-routing" .Values.bpf.hostLegacyRouting
    "enable-bgp-control-plane" .Values.bgpControlPlane.enabled
    "enable-gateway-api" .Values.gatewayAPI.enabled }}
  {{- range $key, $value := merge $optional .Values.extraConfig }}
  {{- if $value }}
  {{ $key }}: {{ $value | quote }}
  {{- end }}
  {{- end }}
