// OLM's objects as plain data, for the tests of the pure rules.
import { OWNER_ANNOTATION } from "../../components/addon/annotations.ts";
import { OPERATOR_ANNOTATION } from "../../components/olm/rules/annotations.ts";

export const OWNER = "keelson/test";
const PROPERTIES = "operatorframework.io/properties";

export const ownedWith = (annotation = {}) => ({
  [OWNER_ANNOTATION]: OWNER,
  [OPERATOR_ANNOTATION]: JSON.stringify(annotation),
});

export const goalFor = (name, more = {}) => ({
  owner: OWNER,
  namespace: "ns",
  package: name,
  approval: more.pin ? "Manual" : "Automatic",
  trim: false,
  ...more,
});

/** A wait that has been watching an unchanged, idle OLM for this long. */
export const historyAfter = (ms, more = {}) => ({
  quietMs: ms,
  idleMs: ms,
  sinceNudgeMs: Number.POSITIVE_INFINITY,
  sinceRedeployMs: Number.POSITIVE_INFINITY,
  inherited: new Set(),
  ...more,
});

export const bundle = (name, version, { csv = `${name}.v${version}`, properties = [] } = {}) => ({
  name: csv,
  version,
  properties: [{ type: "olm.package", value: { packageName: name, version } }, ...properties],
});

export const csvOf = ({ name, version, properties }, status = { phase: "Succeeded" }) => ({
  metadata: { name, uid: name, namespace: "ns", annotations: { [PROPERTIES]: JSON.stringify({ properties }) } },
  spec: { version },
  status,
});

export const subscriptionOf = (name, spec = {}, status = {}, annotations = {}) => ({
  metadata: { name, uid: name, namespace: "ns", annotations },
  spec: { name, source: "catalog", sourceNamespace: "olm", ...spec },
  status,
});

/** The steps of an image bundle. A dependency's include its Subscription. */
export function stepsOf({ name, properties }, isDependency = false) {
  const manifest = JSON.stringify({ kind: "ConfigMap", properties: JSON.stringify({ properties }) });
  const kinds = ["ClusterServiceVersion", ...(isDependency ? ["Subscription"] : [])];
  return kinds.map((kind) => ({ resolving: name, status: "Unknown", resource: { kind, name, manifest } }));
}

export const planOf = (bundles, { generation = 1, dependencies = [] } = {}) => ({
  metadata: { name: `install-${generation}`, uid: `install-${generation}`, namespace: "ns" },
  spec: {
    approved: false,
    generation,
    clusterServiceVersionNames: [...bundles, ...dependencies].map(({ name }) => name),
  },
  status: {
    phase: "RequiresApproval",
    plan: [...bundles.flatMap((each) => stepsOf(each)), ...dependencies.flatMap((each) => stepsOf(each, true))],
  },
});

export const namespaceOf = (objects = {}) => ({
  namespace: "ns",
  groups: [{ metadata: { name: "group", namespace: "ns" } }],
  subscriptions: [],
  plans: [],
  csvs: [],
  ...objects,
});

/** What a wait sees. */
export const observed = (ns, history, more = {}) => ({
  ns,
  deployments: [],
  catalogs: [],
  jobs: [],
  manifests: [],
  history,
  ...more,
});

/** A package with these versions, oldest first, in each of two channels. */
export function manifestOf(name, versions, defaultChannel = "stable") {
  const entries = versions.map((version) => ({ name: `${name}.v${version}`, version })).reverse();
  const channel = { currentCSV: entries[0].name, currentCSVDesc: { version: entries[0].version }, entries };
  return {
    status: { packageName: name, defaultChannel, channels: ["stable", "next"].map((name) => ({ ...channel, name })) },
  };
}

/** `state` is Running, Complete, or "Failed: REASON". */
export function unpackJob(image, state, name = image.replace(/\W/g, "")) {
  const [type, reason] = state.split(": ");
  return {
    metadata: { name, uid: name, namespace: "olm" },
    spec: { template: { spec: { containers: [{ env: [{ name: "CONTAINER_IMAGE", value: image }] }] } } },
    status: { conditions: [{ type, status: "True", reason, message: "it ended" }] },
  };
}
