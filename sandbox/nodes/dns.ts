// CoreDNS, laid out as kubeadm does it. It forwards nothing, since there is nowhere to forward to.
import type { Api } from "../api.ts";
import type { Settings } from "../options.ts";
import { dnsAddress } from "./layout.ts";

const COREFILE = `.:53 {
    errors
    ready
    kubernetes cluster.local in-addr.arpa ip6.arpa
}
`;

export async function installDns(api: Api, settings: Settings): Promise<void> {
  const labels = { "k8s-app": "kube-dns" };
  const metadata = { name: "coredns" };
  const [core, rbac] = ["/api/v1/namespaces/kube-system", "/apis/rbac.authorization.k8s.io/v1"];
  const resources = ["endpoints", "endpointslices", "services", "pods", "namespaces"];
  await api.create(`${core}/serviceaccounts`, { metadata });
  await api.create(`${rbac}/clusterroles`, {
    metadata,
    rules: [{ apiGroups: ["", "discovery.k8s.io"], resources, verbs: ["list", "watch"] }],
  });
  await api.create(`${rbac}/clusterrolebindings`, {
    metadata,
    roleRef: { kind: "ClusterRole", ...metadata },
    subjects: [{ kind: "ServiceAccount", namespace: "kube-system", ...metadata }],
  });
  await api.create(`${core}/configmaps`, { metadata, data: { Corefile: COREFILE } });
  await api.create(`${core}/services`, {
    metadata: { name: "kube-dns", labels },
    spec: {
      selector: labels,
      clusterIP: dnsAddress(settings),
      ipFamilyPolicy: "PreferDualStack",
      ports: ["UDP", "TCP"].map((protocol) => ({ name: protocol.toLowerCase(), protocol, port: 53 })),
    },
  });
  const container = {
    name: "coredns",
    image: "registry.k8s.io/coredns/coredns:v1.8.4",
    args: ["-conf", "/etc/coredns/Corefile"],
    volumeMounts: [{ name: "config", mountPath: "/etc/coredns" }],
    readinessProbe: { httpGet: { path: "/ready", port: 8181 }, periodSeconds: 2, timeoutSeconds: 5 },
  };
  await api.create("/apis/apps/v1/namespaces/kube-system/deployments", {
    metadata: { ...metadata, labels },
    spec: {
      replicas: 2,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          serviceAccountName: "coredns",
          dnsPolicy: "Default",
          tolerations: [{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }],
          containers: [container],
          volumes: [{ name: "config", configMap: metadata }],
        },
      },
    },
  });
}
