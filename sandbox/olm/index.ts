// A simulator of Operator Lifecycle Manager v0, which drives real objects on a real API server. See docs/development/simulator.md.
import { watch } from "node:fs";
import type { Api, KubeObject } from "../api.ts";
import { until } from "../until.ts";
import { Images, loadDirs } from "./catalog/images.ts";
import { LAYOUTS, type Layout, type LayoutName, layoutNamed } from "./layout.ts";
import { servePackages } from "./packages/server.ts";
import { Lanes } from "./runtime/lanes.ts";
import { createWorld } from "./runtime/world.ts";
import { lanesOf, startControllers } from "./triggers.ts";

export { installOlm } from "./install.ts";

const EDIT_SETTLES_MS = 200;

export interface RunOptions {
  /** File-based catalogs, which together are the content of the sandbox's own CatalogSource. Edits count at once. */
  catalogDirs: string[];
  /** As slow as real OLM. Otherwise as fast as it can. */
  pace?: boolean;
  /** By default the one that is installed. */
  layout?: LayoutName;
}

export interface Simulator {
  /** The namespace's OLM objects and Deployments, read afresh, if it has seen them all and has nothing more to do. */
  atRest(namespace: string): Promise<KubeObject[] | undefined>;
  stop(): void;
}

async function installedLayout(api: Api): Promise<Layout> {
  for (const layout of Object.values(LAYOUTS))
    if (await api.get(`/api/v1/namespaces/${layout.catalogNamespace}`)) return layout;
  throw new Error("OLM's namespaces are missing: call installOlm before runOlm.");
}

export function followEdits(dirs: string[], reload: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const attempt = () => {
    try {
      reload();
    } catch (error) {
      console.error(`${(error as Error).message}\nIts earlier content stays in use.`);
    }
  };
  const watchers = dirs.map((dir) =>
    watch(dir, { recursive: true, persistent: false }, () => {
      clearTimeout(timer);
      timer = setTimeout(attempt, EDIT_SETTLES_MS).unref();
    }).on("error", console.error),
  );
  return () => {
    for (const watcher of watchers) watcher.close();
  };
}

export async function runOlm(api: Api, { catalogDirs, pace = false, layout }: RunOptions): Promise<Simulator> {
  const images = new Images(loadDirs(catalogDirs));
  const world = createWorld(api, images, layout ? layoutNamed(layout) : await installedLayout(api), pace);
  await Promise.all(world.collections.map(({ synced }) => synced));
  const lanes = new Lanes();
  const contentChanged = startControllers(world, lanes);
  const stopFollowing = followEdits(catalogDirs, () => {
    images.setBase(loadDirs(catalogDirs));
    contentChanged();
  });
  const stopServing = await servePackages(world);
  await until("the catalogs", () => !lanes.isBusy(lanesOf("").catalogs));
  const namespaced = [world.sources, world.groups, world.subscriptions, world.plans, world.csvs, world.deployments];
  return {
    async atRest(namespace) {
      const hasWork = () => Object.values(lanesOf(namespace)).some((lane) => lanes.isBusy(lane));
      if (hasWork()) return undefined;
      const lists = await Promise.all(namespaced.map((collection) => collection.list(namespace)));
      const upToDate = namespaced.every((collection, index) => collection.hasSeen(namespace, lists[index] ?? []));
      return upToDate && !hasWork() ? lists.flat() : undefined;
    },
    stop() {
      lanes.stop();
      stopFollowing();
      stopServing();
      for (const collection of world.collections) collection.stop();
    },
  };
}

const CONTROLLERS = ["olm-operator", "catalog-operator"];

/** For a cluster without OLM: starts the simulator once someone has installed OLM's CRDs and its controllers run. */
export async function awaitOlm(api: Api, options: RunOptions): Promise<Simulator> {
  const { catalogNamespace } = LAYOUTS.upstream;
  const { promise, resolve } = Promise.withResolvers<void>();
  const running = new Set<string>();
  const deployments = api.mirror(`/apis/apps/v1/namespaces/${catalogNamespace}/deployments`, ({ metadata, status }) => {
    if (status?.availableReplicas > 0) running.add(metadata.name);
    if (CONTROLLERS.every((name) => running.has(name))) resolve();
  });
  await promise;
  deployments.stop();
  await until("OLM's CRDs", () => api.get("/apis/operators.coreos.com/v1alpha1/subscriptions"));
  return runOlm(api, { ...options, layout: "upstream" });
}
