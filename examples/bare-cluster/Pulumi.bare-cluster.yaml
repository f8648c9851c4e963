# yaml-language-server: $schema=../../schema/stack.schema.json
# From a cluster with no pod network and no OLM to a PostgreSQL database, in one `pulumi up`.
config:
  kubernetes:context: bare
  keelson:cni:
    plugin: flannel
    backend: vxlan
    podCidr: 10.244.0.0/16
    chart: { version: "v0.28.9" }
  keelson:olm:
    install:
      version: "0.46.0"
      # The first preview is refused, and prints the sha256 line that goes here.
  keelson:operators:
    # From operatorhubio-catalog, which comes with OLM. Operators wait for OLM without being told to.
    cloudnative-pg:
      namespace: cnpg-system
      channel: stable-v1
  keelson:manifests:
    database:
      dependsOn: [cloudnative-pg]
      namespace: shop
      objects:
        # Its volume needs a default StorageClass.
        - apiVersion: postgresql.cnpg.io/v1
          kind: Cluster
          metadata: { name: shop }
          spec: { instances: 1, storage: { size: 1Gi } }
      ready:
        - { apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: shop, condition: Ready }
