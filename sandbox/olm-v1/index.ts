// A simulator of OLM v1, which drives real objects on a real API server. See docs/development/simulator.md.
import type { Api, KubeObject } from "../api.ts";
import { Images, loadDirs } from "../olm/catalog/images.ts";
import { followEdits } from "../olm/index.ts";
import { SERVED } from "../olm/knobs.ts";
import { holds, same } from "../olm/rules/objects.ts";
import { Lanes } from "../olm/runtime/lanes.ts";
import { until } from "../until.ts";
import { syncCatalog } from "./catalogs.ts";
import { syncExtension } from "./extensions.ts";
import { API_VERSION, DEFAULT_CATALOG, SYSTEM_NAMESPACE } from "./install.ts";
import { serveCatalogs } from "./server.ts";
import { createWorld, OWNER_LABEL, type World } from "./world.ts";

export { installOlmV1 } from "./install.ts";

interface RunOptions {
  /** File-based catalogs, which together are the content of the ClusterCatalog `main`. */
  catalogDirs: string[];
  /** Where the API server sends its traffic for the cluster. */
  socketPath: string;
  /** No simulator of OLM v0 is there to tell a test that its packages are published. */
  alone: boolean;
}

async function takeLayer(world: World, { metadata: { namespace, name } }: KubeObject, alone: boolean): Promise<void> {
  const layer = world.layers.get(namespace, name);
  world.images.setLayer(name, layer?.data);
  if (alone && layer && layer.metadata.annotations?.[SERVED] !== layer.data.revision)
    await world.layers.setMetadata(layer, { annotations: { [SERVED]: layer.data.revision } });
}

/** It does nothing until OLM's CRDs are there and its Deployments have pods. */
export async function runOlmV1(api: Api, { catalogDirs, socketPath, alone }: RunOptions): Promise<void> {
  const world = createWorld(api, new Images(loadDirs(catalogDirs)));
  const lanes = new Lanes();
  const catalog = (name: string) => lanes.add("catalogs", name, () => syncCatalog(world, name));
  const extension = (name: string) => lanes.add(`extension ${name}`, name, () => syncExtension(world, name));
  const allCatalogs = () => world.catalogs.all().map(({ metadata }) => catalog(metadata.name));
  const allExtensions = () => world.extensions.all().map(({ metadata }) => extension(metadata.name));

  function onInstalledObject(object: KubeObject, type: string, previous?: KubeObject): void {
    const facts = (each?: KubeObject) => [each?.metadata.generation, each?.metadata.ownerReferences];
    const owner = previous?.metadata.labels?.[OWNER_LABEL];
    if (owner && (type === "DELETED" || !same(facts(object), facts(previous)))) extension(owner);
  }

  world.extensions.onChange = ({ metadata }) => extension(metadata.name);
  world.catalogs.onChange = (object, type, previous) => {
    catalog(object.metadata.name);
    const content = object.status?.resolvedSource;
    if (type !== "MODIFIED" || !content || !same(content, previous?.status?.resolvedSource)) allExtensions();
  };
  world.layers.onChange = (layer) =>
    lanes.add("catalogs", `layer ${layer.metadata.name}`, async () => {
      await takeLayer(world, layer, alone);
      allCatalogs();
    });
  world.crds.onChange = onInstalledObject;
  world.deployments.onChange = (object, type, previous) => {
    if (object.metadata.namespace !== SYSTEM_NAMESPACE) return onInstalledObject(object, type, previous);
    allCatalogs();
    allExtensions();
  };
  followEdits(catalogDirs, () => {
    world.images.setBase(loadDirs(catalogDirs));
    allCatalogs();
  });
  await Promise.all([serveCatalogs(world, socketPath), ...world.collections.map(({ synced }) => synced)]);
}

/** Until the sandbox's own catalog can be read through the API server. */
export async function untilServing(api: Api): Promise<void> {
  const { name } = DEFAULT_CATALOG.metadata;
  await until("the ClusterCatalog", async () =>
    holds(await api.get(`/apis/${API_VERSION}/clustercatalogs/${name}`), "Serving"),
  );
  const endpoints = `/api/v1/namespaces/${SYSTEM_NAMESPACE}/endpoints/catalogd-service`;
  await until("catalogd's endpoints", async () => (await api.get(endpoints))?.subsets?.[0]?.addresses);
}
