// The two things that a real cluster has and kwok does not: pods that need a network, and a volume provisioner.
import type { Api, KubeObject } from "../api.ts";
import { PROVISIONER } from "./objects.ts";
import { AWAITS_NETWORK } from "./stages.ts";

const AGENT_SELECTORS = ["k8s-app in (cilium,calico-node)", "app=flannel"];
const VOLUMES = "/api/v1/persistentvolumes";

export const isReady = (object: KubeObject): boolean =>
  object.status?.conditions?.some(({ type, status }: KubeObject) => type === "Ready" && status === "True") ?? false;

/** Runs `reconcile` soon after the returned function is called, one run at a time, and again after a failure. */
export function reconciler(reconcile: () => Promise<void>): () => void {
  let queued = false;
  let last = Promise.resolve();
  return function trigger() {
    if (queued) return;
    queued = true;
    last = last.then(() => {
      queued = false;
      return reconcile().catch(() => void setTimeout(trigger, 500));
    });
  };
}

/** Lets the DNS pods start once a CNI agent is ready. */
export function runPodNetwork(api: Api): void {
  const trigger = reconciler(async () => {
    const held = [...dnsPods.values()].filter((pod) => pod.metadata.annotations?.[AWAITS_NETWORK]);
    if (held.length === 0 || !agents.some((pods) => [...pods.values()].some(isReady))) return;
    for (const { metadata } of held) {
      const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
      await api.patch(path, { metadata: { annotations: { [AWAITS_NETWORK]: null } } });
    }
  });
  const pods = (selector: string) => api.mirror(`/api/v1/pods?labelSelector=${encodeURIComponent(selector)}`, trigger);
  const dnsPods = pods("k8s-app=kube-dns");
  const agents = AGENT_SELECTORS.map(pods);
}

const volumeFor = ({ metadata: { name, namespace, uid }, spec }: KubeObject) => ({
  metadata: { name: `pvc-${uid}`, labels: { [PROVISIONER]: "true" } },
  spec: {
    claimRef: { apiVersion: "v1", kind: "PersistentVolumeClaim", name, namespace, uid },
    capacity: spec.resources.requests,
    accessModes: spec.accessModes,
    volumeMode: spec.volumeMode,
    storageClassName: spec.storageClassName,
    hostPath: { path: `/var/lib/volumes/${uid}`, type: "DirectoryOrCreate" },
  },
});

/** Gives each claim of the default class a volume, and takes it away with the claim. */
export function runProvisioner(api: Api): void {
  const trigger = reconciler(async () => {
    for (const claim of claims.values()) {
      const ours = claim.metadata.annotations?.["volume.kubernetes.io/storage-provisioner"] === PROVISIONER;
      if (ours && !volumes.has(`pvc-${claim.metadata.uid}`)) await api.create(VOLUMES, volumeFor(claim));
    }
    for (const [name, volume] of volumes)
      if (volume.status.phase === "Released") await api.remove(`${VOLUMES}/${name}`);
  });
  const claims = api.mirror("/api/v1/persistentvolumeclaims", trigger);
  const volumes = api.mirror(`${VOLUMES}?labelSelector=${encodeURIComponent(PROVISIONER)}`, trigger);
}
