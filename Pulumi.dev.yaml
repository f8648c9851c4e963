encryptionsalt: v1:On2ilA2HdnM=:v1:6rw3xGRVCnNNjss0:EDRBzJYQ+RSh6Avy8NpO2xjQJo6/WQ==
# yaml-language-server: $schema=schema/stack.schema.json
# The stack that `npm start` brings up. Only the sandbox has this context, so it cannot reach a real cluster.
config:
  kubernetes:context: keelson-sandbox
  keelson:cni:
    plugin: cilium
    podCidr: 10.244.0.0/16
    chart: { path: sandbox/charts/cilium }
  keelson:ovn:
    chart: { path: sandbox/charts/ovn }
  keelson:operators:
    sextant:
      namespace: sextant
      targetNamespaces: [sextant]
      version: "1.1.0" # pinned: 1.2.0 and 1.3.0 wait until you raise it
    lighthouse:
      namespace: openshift-operators
    ballast:
      namespace: ballast-system
      namespaceLabels: { openshift.io/cluster-monitoring: "true" }
