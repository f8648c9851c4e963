# yaml-language-server: $schema=../../schema/stack.schema.json
# Talos without kube-proxy: Cilium with BGP and the Gateway API, then Argo CD, which runs everything else.
config:
  kubernetes:context: admin@talos
  keelson:vars:
    router: 192.168.50.1
  keelson:cni:
    plugin: cilium
    preset: talos
    chart: { version: "1.20.0" }
    podCidr: 10.244.0.0/16
    valuesFiles: [examples/talos/cilium-values.yaml]
    # Cilium looks for the Gateway API when it starts, so its CRDs come before the network.
    dependsOn: [gateway-api]
  keelson:releases:
    # Your own chart of the Gateway API CRDs. A keelson:manifests entry with the release's YAML file does as well.
    gateway-api:
      namespace: kube-system
      chart: { name: "oci://registry.example.com/charts/gateway-api-crds", version: "1.6.1" }
    argocd:
      namespace: argocd
      chart: { repo: "https://argoproj.github.io/argo-helm", name: argo-cd, version: "9.4.17" }
      manage: bootstrap # from then on Argo CD manages itself
  keelson:manifests:
    bgp:
      files: [examples/talos/bgp.yaml]
