# Every key here is one that Calico's own chart reads.
installation: { enabled: true }
apiServer: { enabled: true }
goldmane: { enabled: true }
whisker: { enabled: true }
tigeraOperator: { registry: quay.io, image: tigera/operator, version: v1.38.6 }
tolerations: [{ effect: NoExecute, operator: Exists }, { effect: NoSchedule, operator: Exists }]
