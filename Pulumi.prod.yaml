# yaml-language-server: $schema=schema/stack.schema.json
# A real environment: kubeadm with upstream OLM. Copy it, and put in your own context and addresses.
config:
  kubernetes:context: prod-admin@prod
  keelson:cni:
    plugin: calico
    podCidr: 10.20.0.0/16
    chart: { version: v3.29.3 }
  keelson:operators:
    cert-manager:
      namespace: operators
      channel: stable
      version: "1.16.5" # a pin: upgrades wait until this line changes
  keelson:releases:
    ingress:
      namespace: ingress
      chart: { repo: "https://haproxytech.github.io/helm-charts", name: kubernetes-ingress, version: "1.44.0" }
      values:
        controller:
          service:
            nodePorts: { http: 31080, https: 31443 }
  keelson:manifests:
    issuer:
      dependsOn: [cert-manager]
      objects:
        - apiVersion: cert-manager.io/v1
          kind: ClusterIssuer
          metadata: { name: internal }
          spec: { selfSigned: {} }
      ready:
        - { kind: ClusterIssuer, name: internal, condition: Ready }
