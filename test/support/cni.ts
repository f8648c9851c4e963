// Clusters as Helm, Argo CD and manifests leave them, and charts in other versions.
import { cpSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, parseAllDocuments, stringify } from "yaml";
import { decodeRecord, encodeRecord } from "../../components/helm/records.ts";
import { chartPath, miniaturePath } from "./charts.ts";
import { eventually, type Sandbox } from "./sandbox.ts";

export const chartVersion = (name: string): string =>
  parse(readFileSync(join(chartPath(name), "Chart.yaml"), "utf8")).version;

function editYaml(file: string, edit: (document) => void) {
  const document = parse(readFileSync(file, "utf8"));
  edit(document);
  writeFileSync(file, stringify(document));
}

/** A copy of a chart that calls itself another version. */
export function chartAt(sandbox: Sandbox, source: string, version: string): string {
  const dir = join(mkdtempSync(join(sandbox.dir, "chart-")), source.split("/").at(-1));
  cpSync(source, dir, { recursive: true });
  editYaml(join(dir, "Chart.yaml"), (chart) => Object.assign(chart, { version, appVersion: version }));
  return dir;
}

/** The miniature Calico chart as 3.29 was laid out, with fewer CRDs, or as 3.32, with them in a chart beside it. */
export function calicoChartAt(sandbox: Sandbox, version: "v3.29.3" | "v3.32.1"): string {
  const dir = chartAt(sandbox, miniaturePath("tigera-operator"), version);
  editYaml(join(dir, "values.yaml"), ({ tigeraOperator }) => {
    tigeraOperator.version = { "v3.29.3": "v1.36.7", "v3.32.1": "v1.42.3" }[version];
  });
  if (version === "v3.29.3") rmSync(join(dir, "crds/observability.yaml"));
  else {
    const name = "crd.projectcalico.org.v1";
    mkdirSync(join(dir, "..", name));
    renameSync(join(dir, "crds"), join(dir, "..", name, "templates"));
    writeFileSync(join(dir, "..", name, "Chart.yaml"), stringify({ apiVersion: "v2", name, version }));
  }
  return dir;
}

export const objectsIn = (yaml: string) =>
  parseAllDocuments(yaml, { version: "1.1", uniqueKeys: false })
    .map((document) => document.toJS())
    .filter(Boolean);

const namespace = (name: string) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } });

async function render(sandbox: Sandbox, chart: string, namespace: string, ...sets: string[]) {
  const flags = ["--include-crds", "--no-hooks", "--namespace", namespace, ...sets.flatMap((set) => ["--set", set])];
  return objectsIn(await sandbox.helm("template", "manifest", chart, ...flags));
}

/** flannel without Helm. Like the project's own manifest, it has its flags in `args`, where the chart does not. */
export async function applyFlannelManifest(sandbox: Sandbox, ...extraFlags: string[]) {
  const objects = await render(sandbox, chartPath("flannel"), "kube-flannel", "flannel.backend=host-gw");
  const [container] = objects.find(({ kind }) => kind === "DaemonSet").spec.template.spec.containers;
  container.args = [...container.command.splice(1), ...extraFlags];
  await sandbox.apply([namespace("kube-flannel"), ...objects]);
  await rolledOut(sandbox, "kube-flannel-ds", "kube-flannel");
}

/** Calico without Helm: the operator, then the sample Installation and APIServer. */
export async function applyCalicoManifests(sandbox: Sandbox, chart: string, cidr: string) {
  const resource = (kind: string, spec: object) => ({
    apiVersion: "operator.tigera.io/v1",
    kind,
    metadata: { name: "default" },
    spec,
  });
  const operator = await render(sandbox, chart, "tigera-operator");
  const pool = { name: "default-ipv4-ippool", cidr, blockSize: 26, encapsulation: "VXLANCrossSubnet" };
  await sandbox.apply([
    namespace("tigera-operator"),
    ...operator.filter(({ apiVersion }) => !apiVersion.startsWith("operator.tigera.io")),
    resource("Installation", { calicoNetwork: { ipPools: [pool] } }),
    resource("APIServer", {}),
  ]);
  await eventually(async () => Boolean((await sandbox.get("installation", "default")).status?.calicoVersion));
}

/** Makes Argo CD a field manager of the Hubble Secret, which it creates if need be. Gives the Secret's UID. */
export async function argoApplies(sandbox: Sandbox, namespace = "kube-system", manager = "argocd-controller") {
  const name = "hubble-server-certs";
  const path = await sandbox.path("secret", name, namespace);
  if (!(await sandbox.api.get(path))) {
    const data = { "tls.crt": "", "tls.key": btoa("marker-key") };
    await sandbox.apply({
      apiVersion: "v1",
      kind: "Secret",
      type: "kubernetes.io/tls",
      metadata: { name, namespace },
      data,
    });
  }
  const labels = { [`example.com/${manager}`]: "cilium" };
  return (await sandbox.api.patch(`${path}?fieldManager=${manager}`, { metadata: { labels } })).metadata.uid;
}

export function rolledOut(sandbox: Sandbox, name: string, namespace: string) {
  return eventually(async () => {
    const { metadata, status } = await sandbox.get("daemonset", name, namespace);
    const nodes = status.desiredNumberScheduled;
    const counts = [status.updatedNumberScheduled, status.numberAvailable];
    return status.observedGeneration === metadata.generation && nodes > 0 && counts.every((count) => count === nodes);
  });
}

/** The UIDs of a namespace's pods whose names match, to tell what restarted. */
export async function podUids(sandbox: Sandbox, namespace: string, names = /./): Promise<string[]> {
  const pods = await sandbox.get("pod", undefined, namespace);
  return pods.flatMap(({ metadata }) => (names.test(metadata.name) ? metadata.uid : [])).sort();
}

/** What a node's death leaves: its pods are not ready, and no kubelet ever confirms that one has stopped. */
export async function loseNode(sandbox: Sandbox, name: string) {
  const taints = ["NoSchedule", "NoExecute"].map((effect) => ({ key: "node.kubernetes.io/unreachable", effect }));
  const report = (status: string) => ({ status: { conditions: [{ type: "Ready", status }] } });
  const pods = (await sandbox.get("pod")).filter(({ spec }) => spec.nodeName === name);
  for (const { metadata } of pods) {
    await sandbox.patch("pod", metadata.name, metadata.namespace, {
      metadata: { finalizers: ["example.com/kubelet"] },
    });
    await sandbox.patch("pod", `${metadata.name}/status`, metadata.namespace, report("False"));
  }
  await sandbox.patch("node", `${name}/status`, undefined, report("Unknown"));
  await sandbox.patch("node", name, undefined, { spec: { taints } });
}

/** Brings a lost node back, with new pods. */
export async function restoreNode(sandbox: Sandbox, name: string) {
  await sandbox.patch("node", `${name}/status`, undefined, {
    status: { conditions: [{ type: "Ready", status: "True" }] },
  });
  await sandbox.patch("node", name, undefined, { spec: { taints: [] } });
  for (const { metadata } of (await sandbox.get("pod")).filter((pod) => pod.metadata.finalizers)) {
    await sandbox.remove("pod", metadata.name, metadata.namespace);
    await sandbox.patch("pod", metadata.name, metadata.namespace, { metadata: { finalizers: null } });
  }
}

/** Leaves the latest revision as a Helm that was killed in mid-upgrade does. */
export async function markPending(sandbox: Sandbox, release: string, namespace: string) {
  const secret = (await sandbox.get("secret", undefined, namespace)).find(
    ({ metadata: { labels } }) => labels?.name === release && labels.status === "deployed",
  );
  const status = "pending-upgrade";
  const record = decodeRecord(secret);
  const data = encodeRecord({ ...record, info: { ...record.info, status } });
  await sandbox.patch("secret", secret.metadata.name, namespace, { metadata: { labels: { status } }, data });
}
