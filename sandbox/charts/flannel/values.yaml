# Every key here is one that flannel's own chart reads. The image's tag follows appVersion.
podCidr: 10.244.0.0/16
podCidrv6: ""
flannel:
  image: { repository: ghcr.io/flannel-io/flannel, tag: "" }
  args: [--ip-masq, --kube-subnet-mgr]
  backend: vxlan
  enableNFTables: false
  cniConf: '{"name": "cbr0", "cniVersion": "0.3.1", "plugins": [{"type": "flannel"}]}'
  nodeSelector: {}
  tolerations: [{ effect: NoExecute, operator: Exists }, { effect: NoSchedule, operator: Exists }]
