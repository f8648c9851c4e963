// The invented catalog of the OLM v1 recordings, as packages for the simulators.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inventManifests } from "../../sandbox/olm/catalog/invent.ts";
import { UNPACK_PROPERTY } from "../../sandbox/olm/knobs.ts";
import { operator, type Package } from "./catalog.ts";

export const FIXTURES = join(import.meta.dirname, "../fixtures/olm-v1");
export const REGISTRY = "registry.example.com";
const { images, packages } = JSON.parse(readFileSync(join(FIXTURES, "catalog.json"), "utf8"));

const RULES = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get"] }];

function extrasOf(name: string) {
  const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", rules: RULES };
  return [
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `${name}-settings` }, data: {} },
    { apiVersion: "v1", kind: "Service", metadata: { name: `${name}-metrics` }, spec: { ports: [{ port: 8080 }] } },
    { ...role, metadata: { name: `${name}-metrics-reader` } },
  ];
}

function manifestsOf(name: string, csvName: string, version: string, keys) {
  const [csv, ...crds] = inventManifests({
    package: name,
    name: csvName,
    version,
    owns: keys.crds?.map((kind) => ({ kind, group: "grove.example.com", version: "v1" })),
    installModes: keys.modes,
    ...(keys.neverReady && { env: [{ name: "READY_AFTER", value: "never" }], progressDeadlineSeconds: 5 }),
  });
  const install = csv.spec.install.spec;
  const permissions = [{ serviceAccountName: name, rules: RULES }];
  if (keys.crds) install.permissions = permissions;
  if (keys.extras) install.clusterPermissions = permissions;
  // The selector and the pods share one map of labels.
  if (keys.selector) install.deployments[0].spec.selector.matchLabels.app = keys.selector;
  if (keys.webhook) {
    const webhook = { type: "ValidatingAdmissionWebhook", generateName: `${name}.example.com`, deploymentName: name };
    csv.spec.webhookdefinitions = [{ ...webhook, sideEffects: "None", admissionReviewVersions: ["v1"] }];
  }
  const properties = Object.fromEntries((keys.fields ?? ["size"]).map((field) => [field, { type: "string" }]));
  for (const crd of crds) {
    crd.spec.versions[0].schema.openAPIV3Schema = {
      type: "object",
      properties: { spec: { type: "object", properties } },
    };
    if (keys.keepCrds) crd.metadata.annotations = { "helm.sh/resource-policy": "keep" };
  }
  return [csv, ...crds, ...(keys.extras ? extrasOf(name) : [])];
}

/** `description` has the keys of catalog.json. */
export function invented(name: string, description): Package {
  const { channels, skipRange, deprecated = {}, only = {} } = description;
  const keysOf = (version: string) => ({ ...description, ...only[version] });
  const blobs = operator(name, {
    channels,
    deprecated: deprecated.package && `${name} is retired; use acorn.`,
    deprecatedChannels: Object.fromEntries(
      (deprecated.channels ?? []).map((each) => [each, `Channel ${each} gets no more updates.`]),
    ),
    versions: description.versions.map((version) => ({
      version,
      csv: keysOf(version).name,
      owns: keysOf(version).crds?.map((kind) => `${kind}.grove.example.com`),
      requires: description.requires && { [description.requires]: ">=1.0.0" },
      deprecated: deprecated.versions?.includes(version) ? `${version} is out of support.` : undefined,
    })),
  });
  for (const blob of blobs.filter(({ schema }) => schema === "olm.channel"))
    for (const entry of blob.entries) entry.skipRange = skipRange?.[blob.name]?.[entry.name.replace(`${name}.v`, "")];
  for (const blob of blobs.filter(({ schema }) => schema === "olm.bundle")) {
    const { version } = blob.properties[0].value;
    const keys = keysOf(version);
    blob.image = `${REGISTRY}/bundles/${name}:${version.replace("+", "-")}`;
    blob.properties = [
      ...blob.properties.filter(({ type }) => type !== "olm.bundle.object"),
      ...(keys.unpullable ? [{ type: UNPACK_PROPERTY, value: "fail" }] : []),
      ...manifestsOf(name, blob.name, version, keys).map((manifest) => ({
        type: "olm.bundle.object",
        value: { data: btoa(JSON.stringify(manifest)) },
      })),
    ];
  }
  return blobs;
}

/** The packages of `index:1`, `index:2` or `mirror:1`. */
export function recordedImage(image: string): Package[] {
  return images[image].map((edition) => invented(edition.split("@")[0], packages[edition]));
}
