// Does what the Tigera operator would, for as long as one of its pods is ready.
import { isDeepStrictEqual } from "node:util";
import type { Api, KubeObject } from "../api.ts";
import { isReady, reconciler } from "../cluster/controllers.ts";
import {
  calicoVersion,
  conditionsOf,
  ipPool,
  NAMESPACE,
  poolsWithDefaults,
  progressOf,
  workload,
} from "./tigera-objects.ts";

const OPERATOR = "/apis/operator.tigera.io/v1";
const INSTALLATION = `${OPERATOR}/installations/default`;
const STATUSES = `${OPERATOR}/tigerastatuses`;
const POOLS = "/apis/crd.projectcalico.org/v1/ippools";
const APPS = `/apis/apps/v1/namespaces/${NAMESPACE}`;
const FINALIZERS = ["operator.tigera.io/installation-controller", "tigera.io/operator-cleanup"];

/** Each TigeraStatus, with the resource that asks for it and the workloads that it reports on. */
const COMPONENTS = [
  { name: "calico", plural: "installations", workloads: ["calico-node", "calico-kube-controllers"] },
  { name: "apiserver", plural: "apiservers", workloads: ["calico-apiserver"] },
  { name: "goldmane", plural: "goldmanes", workloads: ["goldmane"] },
  { name: "whisker", plural: "whiskers", workloads: ["whisker"] },
];
type Component = (typeof COMPONENTS)[number];

const pathOf = (name: string) => `${APPS}/${name === "calico-node" ? "daemonsets" : "deployments"}/${name}`;

async function report(api: Api, name: string, conditions: KubeObject[]): Promise<void> {
  const object = { apiVersion: "operator.tigera.io/v1", kind: "TigeraStatus", metadata: { name } };
  await api.patch(`${STATUSES}/${name}`, { ...object, spec: {} }, "apply");
  await api.patch(`${STATUSES}/${name}/status`, { status: { conditions } });
}

async function dismantle(api: Api, { name, workloads }: Component): Promise<void> {
  for (const each of workloads) await api.remove(pathOf(each));
  await api.remove(`${STATUSES}/${name}`);
}

/** Gives the reason why the pools cannot be made as asked, if there is one. Pools outlive the Installation. */
async function syncPools(api: Api, wanted: KubeObject[]): Promise<string | undefined> {
  const live: KubeObject[] = (await api.get(POOLS))?.items ?? [];
  for (const pool of wanted) {
    const { spec } = live.find(({ metadata }) => metadata.name === pool.name) ?? { spec: pool };
    if (spec.cidr !== pool.cidr || spec.blockSize !== pool.blockSize)
      return `Error creating / updating IPPools: the CIDR and block size of ${pool.name} cannot be modified`;
    await api.patch(`${POOLS}/${pool.name}`, ipPool(pool), "apply");
  }
  for (const { metadata } of live)
    if (metadata.labels?.["app.kubernetes.io/managed-by"] && !wanted.some(({ name }) => name === metadata.name))
      await api.remove(`${POOLS}/${metadata.name}`);
  return undefined;
}

/** Gives the Installation with its finalizers and defaults. */
async function claim(api: Api, installation: KubeObject): Promise<KubeObject> {
  const { metadata, spec = {} } = installation;
  const ipPools = poolsWithDefaults(spec);
  if (metadata.finalizers && isDeepStrictEqual(spec.calicoNetwork?.ipPools, ipPools)) return installation;
  return api.patch(INSTALLATION, {
    metadata: { finalizers: FINALIZERS, resourceVersion: metadata.resourceVersion },
    spec: { variant: "Calico", cni: { type: "Calico", ipam: { type: "Calico" } }, calicoNetwork: { ipPools } },
  });
}

async function install(api: Api, { metadata, spec }: KubeObject, version: string, wanted: Map<Component, KubeObject>) {
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } };
  await api.patch(`/api/v1/namespaces/${NAMESPACE}`, namespace, "apply");
  const poolFault = await syncPools(api, spec.calicoNetwork.ipPools);
  await report(api, "ippools", conditionsOf(metadata.generation, undefined, poolFault));
  for (const [{ name, workloads }, resource] of wanted) {
    const running = await Promise.all(
      workloads.map((each) => api.patch(pathOf(each), workload(each, spec, version), "apply")),
    );
    const progress = running.map(progressOf).find(Boolean);
    const conditions = conditionsOf((name === "calico" ? metadata : resource.metadata).generation, progress);
    await report(api, name, conditions);
    if (name !== "calico") continue;
    // The Installation calls Available "Ready", and names its version only once that is available.
    const mirrored = conditions.map((each) => (each.type === "Available" ? { ...each, type: "Ready" } : each));
    const status = { conditions: mirrored, ...(!progress && { variant: "Calico", calicoVersion: version }) };
    await api.patch(`${INSTALLATION}/status`, { status });
  }
}

async function reconcile(api: Api, version: string): Promise<void> {
  const wanted = new Map<Component, KubeObject>();
  for (const component of COMPONENTS) {
    const resource = await api.get(`${OPERATOR}/${component.plural}/default`);
    if (resource) wanted.set(component, resource);
    else if (await api.get(`${STATUSES}/${component.name}`)) await dismantle(api, component);
  }
  const installation = [...wanted.values()].find(({ kind }) => kind === "Installation");
  if (!installation) return;
  if (!installation.metadata.deletionTimestamp) return install(api, await claim(api, installation), version, wanted);
  // The network goes last: the other components still need it to shut down.
  if (wanted.size > 1) return;
  for (const component of wanted.keys()) await dismantle(api, component);
  await api.remove(`${STATUSES}/ippools`);
  await api.patch(INSTALLATION, { metadata: { finalizers: null } });
}

export function runTigera(api: Api): void {
  let watching = false;
  const trigger = reconciler(async () => {
    const operator = [...operators.values()].filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp).at(-1);
    if (!operator) return;
    // Watching starts late, since a mirror of a kind that does not exist keeps asking for it.
    if (!watching) {
      watching = true;
      const collections = COMPONENTS.map(({ plural }) => `${OPERATOR}/${plural}`);
      for (const path of [...collections, `${APPS}/daemonsets`, `${APPS}/deployments`]) api.mirror(path, trigger);
    }
    await reconcile(api, calicoVersion(operator.spec.containers[0].image));
  });
  const operators = api.mirror(`/api/v1/pods?labelSelector=${encodeURIComponent("name=tigera-operator")}`, trigger);
}
