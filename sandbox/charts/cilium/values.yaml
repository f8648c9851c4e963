# Every key here is one that Cilium's own chart reads, with a default to the same effect, image tags aside:
# those follow appVersion, so that a copy with another version runs other images.
agent: true
image: { repository: quay.io/cilium/cilium, tag: "", override: null }
rollOutCiliumPods: false
extraEnv: []
extraConfig: {}
podAnnotations: {}
nodeSelector: { kubernetes.io/os: linux }
tolerations: [{ operator: Exists }]
affinity: {}
resources: {}
cni: { chainingMode: null, exclusive: true }
updateStrategy: { type: RollingUpdate, rollingUpdate: { maxUnavailable: 2 } }
securityContext:
  capabilities:
    ciliumAgent: [CHOWN, KILL, NET_ADMIN, NET_RAW, IPC_LOCK, SYS_MODULE, SYS_ADMIN, SYS_RESOURCE, DAC_OVERRIDE, FOWNER, SETGID, SETUID, SYSLOG]
    cleanCiliumState: [NET_ADMIN, SYS_MODULE, SYS_ADMIN, SYS_RESOURCE]
cgroup: { autoMount: { enabled: true }, hostRoot: /run/cilium/cgroupv2 }

cluster: { name: default }
debug: { enabled: false }
ipv4: { enabled: true }
ipv6: { enabled: false }
routingMode: ""
tunnelProtocol: ""
tunnelPort: 0
ipv4NativeRoutingCIDR: ""
kubeProxyReplacement: "false"
k8sServiceHost: ""
k8sServicePort: ""
bpf: { masquerade: null, hostLegacyRouting: null }
bgpControlPlane: { enabled: false }
gatewayAPI: { enabled: false }
ipam:
  mode: cluster-pool
  operator:
    clusterPoolIPv4PodCIDRList: [10.0.0.0/8]
    clusterPoolIPv4MaskSize: 24
    clusterPoolIPv6PodCIDRList: ["fd00::/104"]
    clusterPoolIPv6MaskSize: 120

l7Proxy: true
envoy:
  enabled: null
  rollOutPods: false
  connectTimeoutSeconds: 2

operator:
  enabled: true
  replicas: 2
  rollOutPods: false
  image: { repository: quay.io/cilium/operator, tag: "", override: null }
  extraEnv: []
  nodeSelector: { kubernetes.io/os: linux }
  tolerations:
    - { key: node-role.kubernetes.io/control-plane, operator: Exists }
    - { key: node.kubernetes.io/not-ready, operator: Exists }
    - { key: node.cilium.io/agent-not-ready, operator: Exists }

hubble:
  enabled: true
  tls:
    enabled: true
    auto: { enabled: true, method: helm, certValidityDuration: 365 }
  relay: { enabled: false, replicas: 1, rollOutPods: false, tolerations: [], retryTimeout: null }
  ui: { enabled: false, replicas: 1, rollOutPods: false, tolerations: [] }
