// CatalogSources: a registry pod for each, and the connection to it. No address is ever dialled.
import type { KubeObject } from "../../api.ts";
import { DEFAULT_IMAGE, SERVED } from "../knobs.ts";
import { hash, holds, MANAGED, ownerReferenceTo, same, timestamp } from "../rules/objects.ts";
import { CATALOG_LABEL, type Sync, type World } from "../runtime/world.ts";

/** After an image change the old pod answers for this long, so READY is still about the old image. */
const GRACE_MS = 1000;

export const addressOf = ({ metadata, spec }: KubeObject): string =>
  (!spec.image && spec.address) || `${metadata.name}.${metadata.namespace}.svc:50051`;

/** The pod of an image that nobody published never gets ready. */
function registryPod(world: World, source: KubeObject): KubeObject {
  const { name, namespace, uid } = source.metadata;
  const { image, secrets } = source.spec;
  const content = world.images.get(image);
  const env = [{ name: "READY_AFTER", value: content ? (content.readyAfter ?? "0") : "never" }];
  const imagePullSecrets = secrets?.map((name: string) => ({ name }));
  const spec = { containers: [{ name: "registry-server", image, env }], imagePullSecrets };
  const labels = { ...MANAGED, [CATALOG_LABEL]: name };
  const ownerReferences = [ownerReferenceTo(source)];
  return { metadata: { name: `${name}-${hash([uid, spec]).slice(0, 5)}`, namespace, labels, ownerReferences }, spec };
}

async function keepOnlyPod(world: World, namespace: string, name: string, wanted?: KubeObject) {
  const pods = world.registryPods.in(namespace).filter(({ metadata }) => metadata.labels[CATALOG_LABEL] === name);
  const current = pods.find(({ metadata }) => metadata.name === wanted?.metadata.name);
  for (const pod of pods) if (pod !== current && !pod.metadata.deletionTimestamp) await world.registryPods.remove(pod);
  return current ?? (wanted && (await world.registryPods.create(wanted)));
}

async function report(world: World, source: KubeObject, lastObservedState: string, pod?: KubeObject): Promise<void> {
  const { name: serviceName, namespace: serviceNamespace, creationTimestamp } = source.metadata;
  const before = source.status?.connectionState;
  const lastConnect = before?.lastObservedState === lastObservedState ? before.lastConnect : timestamp();
  const createdAt = pod?.metadata.creationTimestamp ?? creationTimestamp;
  const status = {
    connectionState: { address: addressOf(source), lastObservedState, lastConnect },
    registryService: source.spec.image && { protocol: "grpc", serviceName, serviceNamespace, port: "50051", createdAt },
  };
  if (!same(status, source.status)) await world.sources.setStatus(source, status);
}

export const syncCatalog: Sync = async (world, namespace, name) => {
  const source = world.sources.get(namespace, name);
  const image = source?.spec.image;
  // The sandbox's own catalog needs no pod, so that it also works on a cluster without nodes.
  const builtIn = image === DEFAULT_IMAGE && name === world.layout.catalog;
  const pod = await keepOnlyPod(
    world,
    namespace,
    name,
    source && image && !builtIn ? registryPod(world, source) : undefined,
  );
  if (!source) return;
  const { uid } = source.metadata;
  const podName = pod?.metadata.name ?? "";
  const connection = world.connections.get(uid);
  if (connection && (connection.pod !== podName || connection.image !== image)) {
    connection.outdatedAt ??= Date.now();
    const leftMs = connection.outdatedAt + GRACE_MS - Date.now();
    if (leftMs <= 0) world.connections.delete(uid);
    await report(world, source, leftMs > 0 ? "READY" : "CONNECTING", pod);
    return Math.max(leftMs, 0);
  }
  if (builtIn || holds(pod, "Ready")) {
    world.connections.set(uid, { image, pod: podName });
    await report(world, source, "READY", pod);
  } else {
    world.connections.delete(uid);
    await report(world, source, source.status ? "TRANSIENT_FAILURE" : "CONNECTING", pod);
  }
};

/** Takes up a published layer, and tells its publisher so, or what is wrong with it. */
export async function loadLayer(world: World, namespace: string, name: string): Promise<void> {
  const layer = world.layers.get(namespace, name);
  let receipt = layer?.data?.revision ?? "";
  try {
    world.images.setLayer(`${namespace}/${name}`, layer?.data);
  } catch (error) {
    receipt += `\n${(error as Error).message}`;
  }
  if (layer && layer.metadata.annotations?.[SERVED] !== receipt)
    await world.layers.setMetadata(layer, { annotations: { [SERVED]: receipt } });
}
