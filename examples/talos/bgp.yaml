apiVersion: cilium.io/v2
kind: CiliumLoadBalancerIPPool
metadata:
  name: services
spec:
  blocks: [{ cidr: 192.168.60.0/24 }]
---
apiVersion: cilium.io/v2
kind: CiliumBGPAdvertisement
metadata:
  name: services
  labels: { advertise: bgp }
spec:
  advertisements:
    - advertisementType: Service
      service: { addresses: [LoadBalancerIP] }
      selector:
        matchExpressions: [{ key: bgp-opt-out, operator: DoesNotExist }]
---
apiVersion: cilium.io/v2
kind: CiliumBGPPeerConfig
metadata:
  name: router
spec:
  families:
    - afi: ipv4
      safi: unicast
      advertisements:
        matchLabels: { advertise: bgp }
---
apiVersion: cilium.io/v2
kind: CiliumBGPClusterConfig
metadata:
  name: cluster
spec:
  bgpInstances:
    - name: nodes
      localASN: 64513
      peers:
        - name: router
          peerASN: 64512
          peerAddress: ${vars.router}
          peerConfigRef: { name: router }
