encryptionsalt: v1:On2ilA2HdnM=:v1:6rw3xGRVCnNNjss0:EDRBzJYQ+RSh6Avy8NpO2xjQJo6/WQ==
# yaml-language-server: $schema=schema/stack.schema.json
# The stack that `npm start -- --real` brings up. Only the sandbox has this context, so it cannot reach a real cluster.
config:
  kubernetes:context: keelson-sandbox
  keelson:cni:
    plugin: flannel
    backend: host-gw # cannot cross a router: with --subnets 2, use vxlan
    podCidr: 10.244.0.0/16
    chart: { path: sandbox/nodes/flannel-chart } # a link to flannel's own chart, which the command makes
  keelson:manifests:
    hello:
      files: [sandbox/nodes/hello.yaml]
