release_group: null
images:
  pull_policy: IfNotPresent
  tags:
    ovn_ovsdb_nb: registry.example.com/ovn:v24.03.2
    ovn_ovsdb_sb: registry.example.com/ovn:v24.03.2
    ovn_northd: registry.example.com/ovn:v24.03.2
    ovn_controller: registry.example.com/ovn:v24.03.2
    ovn_controller_kubectl: registry.example.com/kubectl:1
    dep_check: registry.example.com/entrypoint:1
    vector: registry.example.com/vector:1
    ovn_logging_parser: registry.example.com/neutron:1
    ovn_bgp_agent: registry.example.com/ovn-bgp-agent:1
labels:
  ovn_ovsdb_nb: { node_selector_key: openstack-network-node, node_selector_value: enabled }
  ovn_ovsdb_sb: { node_selector_key: openstack-network-node, node_selector_value: enabled }
  ovn_northd: { node_selector_key: openstack-network-node, node_selector_value: enabled }
  ovn_controller: { node_selector_key: openvswitch, node_selector_value: enabled }
  ovn_controller_gw: { node_selector_key: l3-agent, node_selector_value: enabled }
  ovn_bgp_agent: { node_selector_key: openvswitch, node_selector_value: enabled }
volume:
  ovn_ovsdb_nb: { class_name: general, size: 5Gi }
  ovn_ovsdb_sb: { class_name: general, size: 5Gi }
conf:
  ovn_bridge_mappings: external:br-ex
pod:
  replicas: { ovn_ovsdb_nb: 1, ovn_ovsdb_sb: 1, ovn_northd: 1 }
  affinity:
    anti:
      type: { default: preferredDuringSchedulingIgnoredDuringExecution }
      topologyKey: { default: kubernetes.io/hostname }
  probes:
    # The sandbox's pods become ready after this many seconds.
    ovn_controller: { controller: { readiness: { params: { initialDelaySeconds: 0 } } } }
  sidecars: { vector: false, ovn_logging_parser: false }
manifests:
  daemonset_ovn_controller: true
  daemonset_ovn_bgp_agent: true
