images:
  tags:
    ovn_ovsdb_nb: registry.example.com/ovn-central:v23.09.0
    ovn_ovsdb_sb: registry.example.com/ovn-central:v23.09.0
    ovn_northd: registry.example.com/ovn-central:v23.09.0
    ovn_controller: registry.example.com/ovn-host:v23.09.0
# Unlike the real chart's, these defaults match the labels of a sandbox's nodes.
labels:
  ovn_ovsdb_nb: { node_selector_key: openstack-control-plane, node_selector_value: enabled }
  ovn_ovsdb_sb: { node_selector_key: openstack-control-plane, node_selector_value: enabled }
  ovn_northd: { node_selector_key: openstack-control-plane, node_selector_value: enabled }
  ovn_controller: { node_selector_key: openvswitch, node_selector_value: enabled }
  ovn_controller_gw: { node_selector_key: openstack-control-plane, node_selector_value: enabled }
volume:
  ovn_ovsdb_nb: { class_name: general, size: 20Gi }
  ovn_ovsdb_sb: { class_name: general, size: 20Gi }
pod:
  replicas: { ovn_ovsdb_nb: 1, ovn_ovsdb_sb: 1, ovn_northd: 1 }
