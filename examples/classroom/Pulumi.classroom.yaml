# yaml-language-server: $schema=../../schema/stack.schema.json
# A training cluster on OpenShift 4.16: catalogs of its own, and MetalLB held at the version that the course was written for.
config:
  kubernetes:context: classroom
  keelson:vars:
    release: v4.16
  # These take the place of OpenShift's own, so set disableAllDefaultSources on the OperatorHub first.
  keelson:catalogs:
    redhat-operators:
      image: registry.redhat.io/redhat/redhat-operator-index:${vars.release}
    certified-operators:
      image: registry.redhat.io/redhat/certified-operator-index:${vars.release}
    community-operators:
      image: registry.redhat.io/redhat/community-operator-index:${vars.release}
  keelson:operators:
    metallb:
      package: metallb-operator
      namespace: metallb-system
      catalog: redhat-operators
      channel: stable
      csv: metallb-operator.v4.16.0-202507221936
  keelson:manifests:
    speakers:
      dependsOn: [metallb]
      objects:
        - apiVersion: metallb.io/v1beta1
          kind: MetalLB
          metadata: { name: metallb, namespace: metallb-system }
      ready:
        - { kind: MetalLB, name: metallb, namespace: metallb-system, condition: Available }
    addresses:
      dependsOn: [speakers]
      objects:
        - apiVersion: metallb.io/v1beta1
          kind: IPAddressPool
          metadata: { name: classroom, namespace: metallb-system }
          spec: { addresses: [192.168.50.20-192.168.50.29] }
        - apiVersion: metallb.io/v1beta1
          kind: L2Advertisement
          metadata: { name: classroom, namespace: metallb-system }
          spec: { ipAddressPools: [classroom] }
