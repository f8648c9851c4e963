# yaml-language-server: $schema=../../schema/stack.schema.json
# The network of an OpenStack cloud: Cilium for the pods, and OVN beside it for the tenants.
# Copy the cloud's vendored charts to charts/ and use `chart: { path: charts/ovn }` to install those instead.
config:
  kubernetes:context: atmosphere
  keelson:cni:
    plugin: cilium
    chart: { version: "1.14.8" }
    ipam: cluster-pool
    podCidr: 10.0.0.0/8
    # The pool is the one that such clouds were built with, and it cannot change. It holds their service range.
    allow: [cidr-overlap]
    values:
      tunnelProtocol: geneve
      tunnelPort: 6082 # OVN has Geneve's usual port
      hubble: { enabled: false }
      operator:
        nodeSelector: { openstack-control-plane: enabled }
  keelson:ovn:
    chart: { version: "1.1.0" }
    # Keelson's defaults are this platform's: three databases of 20Gi each, spread over the control plane.
    # Once Neutron has made the Secret that the log parser mounts, set this to true.
    values:
      pod:
        sidecars: { ovn_logging_parser: false }
