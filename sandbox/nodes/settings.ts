// A real node's /etc.
import { randomBytes } from "node:crypto";
import type { Settings } from "../options.ts";
import { dnsAddress, type NodePlace, REGISTRY_PORT, ROUTER } from "./layout.ts";

/** Pulls from these go to the sandbox's registry. containerd 1.7 and later take `_default` for all others. */
const MIRRORED = ["_default", "docker.io", "ghcr.io", "quay.io", "registry.k8s.io", "registry.example.com"];

// A user namespace may not manage cgroups, AppArmor or the OOM killer. The native snapshotter works on any file system.
const CONTAINERD = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "registry.k8s.io/pause:3.10"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
disable_hugetlb_controller = true
containerd.snapshotter = "native"
cni = { bin_dir = "/opt/cni/bin", conf_dir = "/etc/cni/net.d" }
registry.config_path = "/etc/containerd/certs.d"
`;

const kubelet = (settings: Settings) => ({
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  featureGates: { KubeletInUserNamespace: true },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  localStorageCapacityIsolation: false,
  evictionHard: { "memory.available": "0%" },
  imageGCHighThresholdPercent: 100,
  makeIPTablesUtilChains: false,
  // Nothing outside the sandbox can reach a kubelet.
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  clusterDNS: [dnsAddress(settings)],
  clusterDomain: "cluster.local",
  nodeStatusUpdateFrequency: "2s",
  nodeLeaseDurationSeconds: 20,
});

const kubeProxy = ({ podCidrs }: Settings) => ({
  apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
  kind: "KubeProxyConfiguration",
  clientConnection: { kubeconfig: "/etc/kubeconfig" },
  mode: "nftables",
  clusterCIDR: podCidrs.join(","),
  // Zero leaves the machine's settings alone.
  conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
  oomScoreAdj: 0,
});

/** The files by their paths. `kubeconfig` is the text of one for use outside the nodes. */
export function etcOf({ name, addresses }: NodePlace, settings: Settings, kubeconfig: string): Record<string, string> {
  const mirror = `server = "http://${ROUTER}:${REGISTRY_PORT}"\n[host]\n`;
  return {
    passwd: "root:x:0:0::/:/opt/bin/sh\n",
    group: "root:x:0:\n",
    hosts: `127.0.0.1 localhost\n${addresses[0]} ${name}\n`,
    "resolv.conf": "nameserver 127.0.0.1\n",
    "machine-id": `${randomBytes(16).toString("hex")}\n`,
    "os-release": 'PRETTY_NAME="Keelson sandbox"\n',
    "crictl.yaml": "runtime-endpoint: unix:///run/containerd/containerd.sock\n",
    kubeconfig: kubeconfig.replace("//localhost:", `//${ROUTER}:`),
    "kubelet.json": JSON.stringify(kubelet(settings)),
    "kube-proxy.json": JSON.stringify(kubeProxy(settings)),
    "containerd/config.toml": CONTAINERD,
    ...Object.fromEntries(MIRRORED.map((host) => [`containerd/certs.d/${host}/hosts.toml`, mirror])),
  };
}
