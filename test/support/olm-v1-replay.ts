// Repeats a recording of real OLM v1 on a sandbox, and compares each state in which it came to rest.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { LAG } from "../../sandbox/olm/knobs.ts";
import { RETRIES_END_MS } from "../../sandbox/olm-v1/extensions.ts";
import { publish, writeCatalog } from "./catalog.ts";
import { FIXTURES, REGISTRY, recordedImage } from "./olm-v1-catalog.ts";
import { eventually, type Sandbox, startSandbox } from "./sandbox.ts";

const OWNER_LABEL = "olm.operatorframework.io/owner-name";
const GROVE = ".grove.example.com";
const MOVING = `${REGISTRY}/index:moving`;

export const SCENARIOS = readdirSync(join(FIXTURES, "scenarios"))
  .sort()
  .map((file) => JSON.parse(readFileSync(join(FIXTURES, "scenarios", file), "utf8")));

export const clusterCatalog = (name: string, ref: string) => ({
  apiVersion: "olm.operatorframework.io/v1",
  kind: "ClusterCatalog",
  metadata: { name },
  spec: { source: { type: "Image", image: { ref } } },
});

/** Both OLMs, with the recordings' images. Each offers `index:1`. */
export async function startRecordedSandbox(options = {}) {
  const catalogs = [writeCatalog(recordedImage("index:1"))];
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: "both", catalogs, ...options });
  for (const image of ["index:1", "index:2", "mirror:1"])
    await publish(sandbox, recordedImage(image), { image: `${REGISTRY}/${image}` });
  return sandbox;
}

/** The API server's own wording differs between its versions, and a UID between runs. */
const stable = (message: string) => message.replace(/(is invalid: [\w.]+|post render on files).*/s, "$1");

function comparable({ kind, name, status, spec, finalizers, owners, stalled, ...rest }) {
  const conditions = Object.entries(status?.conditions ?? {}).map(([type, each]) => [
    type,
    { ...each, message: stable(each.message) },
  ]);
  const resolved = status?.resolvedSource?.image.ref.replace(/@.*/, "");
  // Which of OLM v0's passing states a Subscription rests in is the business of its own recordings.
  const own = { Subscription: { installedCSV: status?.installedCSV }, ClusterServiceVersion: { phase: status?.phase } }[
    kind
  ];
  const shown = own ?? {
    ...rest,
    spec,
    finalizers: finalizers?.toSorted(),
    owners: owners?.toSorted(),
    ...status,
    resolvedSource: resolved,
    conditions: Object.fromEntries(conditions),
  };
  return [`${kind}/${name}`, JSON.parse(JSON.stringify(shown))];
}

/** Describes live objects as the recorder did. */
function recorder(sandbox: Sandbox, namespace: string) {
  const incarnations = new Map();
  const nonEmpty = (list) => (list?.length ? list : undefined);

  function identity(kind: string, { metadata }) {
    const key = `${kind}/${metadata.name}`;
    const uids = incarnations.set(key, (incarnations.get(key) ?? new Set()).add(metadata.uid)).get(key);
    return { uid: uids.size, deleting: metadata.deletionTimestamp ? true : undefined };
  }
  const marks = (kind: string, object) => ({
    ...identity(kind, object),
    owners: nonEmpty(object.metadata.ownerReferences?.map((owner) => `${owner.kind}/${owner.name}`)),
    ownerLabel: object.metadata.labels?.[OWNER_LABEL],
    release: object.metadata.annotations?.["meta.helm.sh/release-name"],
  });
  const ofOlm = ({ metadata: { generation, finalizers, labels, deletionTimestamp }, spec, status }) => ({
    generation,
    labels,
    finalizers: nonEmpty(finalizers),
    deleting: deletionTimestamp ? true : undefined,
    spec,
    status: status && {
      ...status,
      conditions: Object.fromEntries(status.conditions.map(({ type, lastTransitionTime: _, ...rest }) => [type, rest])),
    },
  });
  const describers = {
    ClusterCatalog: ofOlm,
    ClusterExtension: ofOlm,
    Subscription: ({ status }) => ({ status }),
    ClusterServiceVersion: ({ status }) => ({ status }),
    CustomResourceDefinition: (crd) => ({
      ...marks("CustomResourceDefinition", crd),
      fields: Object.keys(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).sort(),
    }),
    Deployment({ metadata, spec, status }) {
      const [{ image, env }] = spec.template.spec.containers;
      const { replicas, updatedReplicas, availableReplicas: available = 0, observedGeneration } = status;
      const rolledOut =
        observedGeneration === metadata.generation &&
        [replicas, updatedReplicas, available].every((count) => count === 1);
      const stalled = status.conditions?.some(({ reason }) => reason === "ProgressDeadlineExceeded");
      return {
        ...marks("Deployment", { metadata }),
        image,
        env: env?.map(({ name }) => name),
        available,
        rolledOut,
        stalled,
      };
    },
  };

  async function objects() {
    const lists = Object.entries(describers).map(async ([kind, describe]) => {
      const found =
        kind === "CustomResourceDefinition" ? await groveCrds(sandbox) : await sandbox.get(kind, undefined, namespace);
      return found.map((object) => ({ kind, name: object.metadata.name, ...describe(object) }));
    });
    return (await Promise.all(lists)).flat();
  }

  async function customResources() {
    const lists = (await groveCrds(sandbox)).map(async ({ spec: { group, names } }) => {
      const { items = [] } = (await sandbox.api.get(`/apis/${group}/v1/${names.plural}`)) ?? {};
      return items.map((each) => [
        `${names.kind}/${each.metadata.name}`,
        { ...identity(names.kind, each), spec: each.spec },
      ]);
    });
    return JSON.parse(JSON.stringify(Object.fromEntries((await Promise.all(lists)).flat())));
  }

  async function bundleObjects() {
    const lists = ["ServiceAccount", "ConfigMap", "Service", "ClusterRole"].map(async (kind) =>
      (await sandbox.get(kind, undefined, namespace))
        .filter(({ metadata: { name } }) =>
          kind === "ClusterRole" ? name.endsWith("-metrics-reader") : name !== "default",
        )
        .map(({ metadata }) => `${kind}/${metadata.name}`),
    );
    return (await Promise.all(lists)).flat().sort();
  }
  return { objects, customResources, bundleObjects };
}

const groveCrds = async (sandbox: Sandbox) =>
  (await sandbox.get("CustomResourceDefinition")).filter(({ metadata }) => metadata.name.endsWith(GROVE));

async function read(sandbox: Sandbox, { path, headers }) {
  const { clusters, users } = JSON.parse(readFileSync(sandbox.kubeconfig, "utf8"));
  const ca = Buffer.from(clusters[0].cluster["certificate-authority-data"], "base64");
  const options = { ca, headers: { ...headers, authorization: `Bearer ${users[0].user.token}` } };
  const response = await new Promise((resolve, reject) =>
    request(clusters[0].cluster.server + path, options, resolve)
      .on("error", reject)
      .end(),
  );
  const raw = await buffer(response);
  return {
    code: response.statusCode,
    headers: response.headers,
    body: String(response.headers["content-encoding"] ? gunzipSync(raw) : raw),
  };
}

function blobsIn(lines: string) {
  const blobs = lines
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return Object.fromEntries(blobs.map((blob) => [`${blob.schema} ${blob.package} ${blob.name}`, blob]));
}

async function checkRead(sandbox: Sandbox, action, reply) {
  const { code, headers, body } = await read(sandbox, action);
  assert.equal(code, reply.code, body);
  for (const header of ["Content-Type", "Content-Encoding"])
    assert.equal(headers[header.toLowerCase()], reply.headers[header]);
  if (reply.lines)
    assert.deepEqual(blobsIn(body), blobsIn(readFileSync(join(FIXTURES, "catalog-reply.jsonl"), "utf8")));
  else assert.equal(body, reply.body);
}

async function applyAsRecorded(sandbox: Sandbox, object, manager = "recorder") {
  const { kind, metadata, spec } = object;
  const source = kind === "Subscription" && {
    spec: { ...spec, source: "redhat-operators", sourceNamespace: "openshift-marketplace" },
  };
  const path = await sandbox.path(kind, metadata.name, metadata.namespace, object.apiVersion);
  // A kind may be served again under the name of one that an earlier recording deleted.
  const send = () => sandbox.api.patch(`${path}?fieldManager=${manager}`, { ...object, ...source }, "apply");
  await (object.apiVersion.includes(GROVE.slice(1)) ? eventually(send) : send());
  // No controller counts quota in a sandbox.
  if (kind === "ResourceQuota")
    await sandbox.api.patch(`${path}/status`, { status: { hard: spec.hard, used: spec.hard } });
}

async function perform(sandbox: Sandbox, scenario, { action, reply, settled }) {
  const { namespace = scenario.namespace } = action;
  // A step that is cut short must find OLM still at work.
  if (action.cutAfter)
    await sandbox.patch("Namespace", namespace, undefined, { metadata: { annotations: { [LAG]: "4" } } });
  if (action.type === "read") await checkRead(sandbox, action, reply);
  for (const object of action.objects ?? []) await applyAsRecorded(sandbox, object, action.manager);
  for (const target of action.targets ?? []) await sandbox.patch(...target.split("/"), namespace, action.merge);
  if (action.type === "delete")
    await sandbox.api.remove(await sandbox.path(action.kind, action.name, namespace), {
      propagationPolicy: action.propagationPolicy,
    });
  if (action.type === "deleteByLabel") {
    for (const kind of action.kinds)
      await sandbox.api.remove(`${await sandbox.path(kind, undefined, namespace)}?labelSelector=${action.selector}`);
  }
  if (action.type === "wait" && scenario.name === "catalog-poll")
    await publish(sandbox, recordedImage("index:2"), { image: MOVING });
  else if (action.type === "wait" && !settled && action.seconds > 30) await sleep(RETRIES_END_MS);
  if (action.cutAfter) await sleep(1000);
}

async function clear(sandbox: Sandbox, namespace: string) {
  const mine = ({ metadata: { name } }) => name.endsWith("-metrics-reader");
  await eventually(async () => {
    const lists = {
      Subscription: await sandbox.get("Subscription", undefined, namespace),
      ClusterServiceVersion: await sandbox.get("ClusterServiceVersion", undefined, namespace),
      ClusterExtension: await sandbox.get("ClusterExtension"),
      ClusterCatalog: await sandbox.get("ClusterCatalog"),
      CustomResourceDefinition: await groveCrds(sandbox),
      ClusterRole: (await sandbox.get("ClusterRole")).filter(
        (role) => mine(role) || role.metadata.labels?.[OWNER_LABEL],
      ),
    };
    for (const [kind, objects] of Object.entries(lists))
      for (const { metadata } of objects) await sandbox.remove(kind, metadata.name, namespace);
    return Object.values(lists).flat().length === 0;
  });
  const { items } = await sandbox.api.get(`/apis/operators.coreos.com/v1/namespaces/${namespace}/operatorgroups`);
  for (const { metadata } of items) await sandbox.remove("OperatorGroup", metadata.name, namespace);
}

/** Extensions and CRDs are cluster-wide, so recordings take turns. Each starts from a cluster without any. */
export async function replay(sandbox: Sandbox, scenario) {
  const { namespace, givenCatalog, steps } = scenario;
  await clear(sandbox, namespace);
  if (scenario.name === "catalog-poll") await publish(sandbox, recordedImage("index:1"), { image: MOVING });
  if (givenCatalog) {
    await sandbox.apply(clusterCatalog("main", `${REGISTRY}/index:1`));
    await eventually(async () => (await sandbox.get("ClusterCatalog", "main")).status.urls);
  }
  const live = recorder(sandbox, namespace);

  async function compare({ settled, others }) {
    if (settled) {
      const seen = (await live.objects()).filter(
        ({ kind, name }) => !(givenCatalog && kind === "ClusterCatalog" && name === "main"),
      );
      // The simulator of v0 does not rewrite a CRD that it has written before.
      const underV0 = settled.some(({ kind }) => kind === "ClusterServiceVersion");
      const unmarked = (view) => ({ ...view, release: undefined, ownerLabel: view.owners && view.ownerLabel });
      const all = (views) => Object.fromEntries(views.map((view) => comparable(underV0 ? unmarked(view) : view)));
      assert.deepEqual(all(seen), all(settled));
      for (const { name } of settled.filter(({ stalled }) => stalled))
        assert.ok(seen.some((each) => each.name === name && each.stalled));
    }
    assert.deepEqual(await live.customResources(), others.customResources ?? {});
    assert.deepEqual(await live.bundleObjects(), Object.keys(others.objects ?? {}).sort());
  }

  try {
    for (const [index, step] of steps.entries()) {
      if (step.error) await assert.rejects(perform(sandbox, scenario, step), { status: step.error.code });
      else await perform(sandbox, scenario, step);
      if (!step.others || step.action.cutAfter) continue;
      // Twice, so that a state which the simulator only passes through does not count.
      const atRest = () =>
        compare(step)
          .then(() => sleep(step.settled ? 300 : 0))
          .then(() => compare(step));
      await eventually(atRest, { interval: 300 }).catch((error) => {
        throw new Error(`step ${index + 1}, ${JSON.stringify(step.action)}: ${error.message}`);
      });
    }
  } finally {
    await clear(sandbox, namespace);
  }
}
