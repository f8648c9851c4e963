import { cpSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chartPath, miniaturePath, realCharts } from "./charts.ts";
import { GATEWAY, OLD_IMAGE } from "./ovn-objects.ts";
import { eventually, type Sandbox } from "./sandbox.ts";

const isReady = (pod) =>
  !pod.metadata.deletionTimestamp &&
  pod.status.conditions?.some(({ type, status }) => type === "Ready" && status === "True");

const controllersPath = (namespace: string) =>
  `/api/v1/namespaces/${namespace}/pods?labelSelector=component%3Dovn-controller`;

export const controllerPods = async (sandbox: Sandbox, namespace = "openstack") =>
  (await sandbox.api.get(controllersPath(namespace))).items;

/** Waits until there are exactly `count` controller pods, all ready and running `image`, and gives them. */
export const controllersOn = (sandbox: Sandbox, count: number, image: string, namespace = "openstack") =>
  eventually(async () => {
    const pods = await controllerPods(sandbox, namespace);
    return pods.length === count && pods.every((pod) => isReady(pod) && pod.spec.containers[0].image === image) && pods;
  });

/**
 * Follows every change of the controller pods, and keeps the worst moments: how many of the nodes that had a controller
 * were without a ready one, and how many ran on one node. A pod runs until it is gone, and is not ready once deleted.
 */
export async function watchControllers(sandbox: Sandbox, namespace = "openstack") {
  const worst = { nodesWithout: 0, onOneNode: 0 };
  let nodes: string[] | undefined;
  const pods = sandbox.api.mirror(controllersPath(namespace), () => {
    if (!nodes) return;
    const byNode = Map.groupBy(pods.values(), (pod) => pod.spec.nodeName);
    const without = nodes.filter((name) => !byNode.get(name)?.some(isReady));
    const counts = [...byNode.values()].map((each) => each.filter(({ status }) => status.phase === "Running").length);
    worst.nodesWithout = Math.max(worst.nodesWithout, without.length);
    worst.onOneNode = Math.max(worst.onOneNode, ...counts);
  });
  await pods.synced;
  nodes = [...pods.values()].map((pod) => pod.spec.nodeName);
  return {
    /** Stops once the watch has caught up with the cluster. */
    async stop() {
      const versions = (list) => String([...list].map(({ metadata }) => metadata.resourceVersion).sort());
      await eventually(async () => versions(await controllerPods(sandbox, namespace)) === versions(pods.values()));
      pods.stop();
      return worst;
    },
  };
}

const PARTS = ["ovn_ovsdb_nb", "ovn_ovsdb_sb", "ovn_northd"];
const forEach = (keys: string[], value: unknown) => Object.fromEntries(keys.map((key) => [key, value]));

export const ovnImages = (image: string) => ({ images: { tags: forEach([...PARTS, "ovn_controller"], image) } });

/** What the Ansible role gave to Helm in the days of the oldest chart. */
export const LEGACY_VALUES = {
  ...ovnImages(OLD_IMAGE),
  labels: forEach(PARTS, { node_selector_key: GATEWAY, node_selector_value: "enabled" }),
  volume: forEach(PARTS.slice(0, 2), { size: "20Gi" }),
  pod: { replicas: forEach(PARTS, 3) },
};

export async function helmInstallOvn(sandbox: Sandbox, chart: string, values: object, namespace = "openstack") {
  const file = join(mkdtempSync(join(sandbox.dir, "ovn-")), "values.json");
  writeFileSync(file, JSON.stringify(values));
  await sandbox.helm("upgrade", "--install", "ovn", chart, "-n", namespace, "--create-namespace", "-f", file);
}

/** Installs the oldest chart as the playbook did, with every node but the gateways a hypervisor. Gives the pods. */
export async function installLegacyOvn(sandbox: Sandbox, namespace = "openstack") {
  const nodes = await sandbox.get("node");
  for (const { metadata } of nodes.filter((each) => !each.metadata.labels[GATEWAY])) {
    await sandbox.patch("node", metadata.name, undefined, {
      metadata: { labels: { "openstack-compute-node": "enabled" } },
    });
  }
  await helmInstallOvn(sandbox, chartPath("ovn-legacy"), LEGACY_VALUES, namespace);
  return controllersOn(sandbox, nodes.length, OLD_IMAGE, namespace);
}

/** The generation in between: one DaemonSet, still called ovn-controller. KEELSON_CHARTS may hold it as ovn-middle. */
export function middleChart(sandbox: Sandbox) {
  if (realCharts && existsSync(chartPath("ovn-middle"))) return chartPath("ovn-middle");
  const chart = mkdtempSync(join(sandbox.dir, "ovn-middle-"));
  cpSync(miniaturePath("ovn"), chart, { recursive: true });
  const edit = (file, from, to) =>
    writeFileSync(join(chart, file), readFileSync(join(chart, file), "utf8").replace(from, to));
  edit("templates/controller.yaml", /\$name := .* }}/, '$name := "ovn-controller" }}');
  edit("Chart.yaml", "1.1.0", "0.1.15");
  return chart;
}

/** What would show that something was touched: the UID and generation of every workload and pod of the namespace. */
export async function fingerprint(sandbox: Sandbox, namespace = "openstack") {
  const kinds = ["daemonset", "statefulset", "deployment", "pod"];
  const objects = (await Promise.all(kinds.map((kind) => sandbox.get(kind, undefined, namespace)))).flat();
  return objects.map(({ metadata }) => `${metadata.name} ${metadata.uid} ${metadata.generation}`);
}

/** Waits until Helm's workloads have all their pods, so that a fingerprint stays as it is. */
export const settled = (sandbox: Sandbox, pods: number, namespace = "openstack") =>
  eventually(async () => (await sandbox.get("pod", undefined, namespace)).filter(isReady).length === pods);
