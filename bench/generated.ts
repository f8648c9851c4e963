// Objects and charts of the sizes that real ones have.
import { hash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";

const WORDS = "the of a to is field pod name must be set when optional default value list that which if not".split(" ");

/** Real schemas repeat the descriptions of Kubernetes' own types, so one of 400 sentences is picked. */
function sentence(seed: number): string {
  const bytes = [...hash("sha256", String(seed % 400), "buffer")];
  return bytes.map((byte) => WORDS[byte % WORDS.length]).join(" ");
}

/** A CRD that is about this long as YAML. */
export function crdOf(group: string, kind: string, kilobytes: number): object {
  const plural = `${kind.toLowerCase()}s`;
  const fields = Array.from({ length: Math.ceil(kilobytes * 4) }, (_, index) => [
    `field${index}`,
    { type: "string", description: sentence(index) },
  ]);
  const spec = { type: "object", properties: Object.fromEntries(fields) };
  const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
}

export function configMapOf(name: string): object {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data: { text: sentence(name.length) } };
}

function deploymentOf(name: string): object {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: "main", image: "images.invalid/main:1" }] } };
  const spec = { selector: { matchLabels: labels }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec };
}

export const yamlOf = (objects: object[]): string =>
  objects.map((object) => stringify(object, { aliasDuplicateObjects: false })).join("---\n");

/** Objects, workloads among them, CRDs among them and the CRDs' kilobytes, as `helm template --include-crds` counts. */
const SIZES = {
  "argo-cd": [59, 7, 3, 1799],
  "cert-manager": [46, 3, 6, 996],
  cilium: [25, 3, 0, 0],
  "ingress-nginx": [18, 1, 0, 0],
  longhorn: [44, 3, 22, 148],
  "metrics-server": [8, 1, 0, 0],
  "node-feature-discovery": [21, 3, 3, 39],
  "prometheus-operator-crds": [10, 0, 10, 4506],
  "rook-ceph": [59, 1, 21, 944],
  traefik: [31, 1, 25, 428],
} as const;

const times = (length: number, make: (index: number) => object): object[] =>
  Array.from({ length }, (_, index) => make(index));

function writeChart(dir: string, name: string, objects: object[]): void {
  mkdirSync(join(dir, name, "templates"), { recursive: true });
  writeFileSync(join(dir, name, "Chart.yaml"), stringify({ apiVersion: "v2", name, version: "1.0.0" }));
  for (const [index, object] of objects.entries())
    writeFileSync(join(dir, name, "templates", `${index}.yaml`), yamlOf([object]));
}

/** Writes ten charts into `dir`, a folder each. */
export function generateCharts(dir: string): void {
  for (const [like, [objects, workloads, crds, kilobytes]] of Object.entries(SIZES)) {
    const name = `like-${like}`;
    writeChart(dir, name, [
      ...times(workloads, (index) => deploymentOf(`workload-${index}`)),
      ...times(objects - workloads - crds, (index) => configMapOf(`settings-${index}`)),
    ]);
    // Helm's record leaves out a subchart's templates. With them, the largest CRDs would not fit into it.
    const definitions = times(crds, (index) => crdOf(`${name}.example.com`, `Kind${index}`, kilobytes / crds));
    writeChart(join(dir, name, "charts"), "crds", definitions);
  }
}
