import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { planObjects } from "../../../components/addon/plan/fates.ts";
import { describePlan } from "../../../components/addon/plan/findings.ts";
import { ObjectPlan, readHolding } from "../../../components/addon/plan/plan.ts";
import { SecretText } from "../../../components/base/secrets.ts";
import { revealed } from "../../../components/base/values.ts";
import { asSent } from "../../../components/helm/ownership.ts";
import { inspectChange } from "../../../components/helm/preflight/change.ts";
import { encodeRecord, readFailed, readRelease, recordName } from "../../../components/helm/records.ts";
import { ApiError } from "../../../components/kube/client.ts";

const release = { namespace: "ns", name: "web" };
const object = (kind, name, rest = {}) => ({ apiVersion: "v1", kind, metadata: { name }, ...rest });
const settings = (data) => object("ConfigMap", "web", { data });
const agent = ({ annotations, selector = { app: "web" }, image = "web:1", env, ...spec } = {}) => ({
  ...object("DaemonSet", "web"),
  apiVersion: "apps/v1",
  spec: {
    selector: { matchLabels: selector },
    template: { metadata: { annotations }, spec: { containers: [{ name: "main", image, env }] } },
    ...spec,
  },
});
const pod = (nodeName, uid = "uid") => ({ metadata: { name: "p", ownerReferences: [{ uid }] }, spec: { nodeName } });
const PODS = [pod("a"), pod("a"), pod("b"), pod("c", "another")];

let serial = 0;

const reason = 'User "preview" cannot patch resource';
const mayNotDryRun = () => Promise.reject(Object.assign(new ApiError(reason, 403, false), { reason }));

/**
 * `chart(values, inCluster)` stands for the templates; `inCluster` says whether `lookup` works.
 * `history` holds the values of each revision so far, of which the last `failed` ones did not complete.
 */
async function forecast(chart, values, { history = [{}], edit = (live) => live, version = "1.0.0", ...more } = {}) {
  const manifests = history.map((config) => JSON.parse(JSON.stringify(chart(config, true))));
  const deployed = history.length - 1 - (more.failed ?? 0);
  const records = history.map((config, index) => {
    const status = index === deployed ? "deployed" : index < deployed ? "superseded" : "failed";
    const info = { status, description: more.description ?? "Keelson keelson/test - mark" };
    const manifest = manifests[index].map((each) => JSON.stringify(each)).join("\n---\n");
    const record = { ...release, version: index + 1, info, config, manifest };
    return {
      metadata: { name: recordName("web", index + 1), uid: `${serial++}`, labels: { version: `${index + 1}`, status } },
      data: encodeRecord({ ...record, chart: { metadata: { name: "web", version: "1.0.0" } } }),
    };
  });
  const live = (manifests.at(-1) ?? []).map((each) =>
    edit(asSent({ ...each, metadata: { ...each.metadata, namespace: "ns", uid: "uid" } }, release)),
  );
  const findings = [];
  const planned = [];
  const read = {
    report: (...more) => findings.push(...more),
    async plan([declaration]) {
      const rows = planObjects([await readHolding(read, declaration)], []);
      planned.push(...describePlan(rows).map(({ finding }) => finding));
      return new ObjectPlan(rows);
    },
    client: {
      resolveKind: async (kind) => ({ ...kind, namespaced: !/Namespace|Definition/.test(kind.kind) }),
      create: mayNotDryRun,
      patch: mayNotDryRun,
    },
    list: async ({ kind }) => ({ Pod: PODS, Secret: records })[kind] ?? [],
    get: async ({ kind }, { name }) =>
      (kind === "Namespace" && name === "ns" ? object(kind, name) : undefined) ??
      records.find(({ metadata }) => metadata.name === name) ??
      live.find((each) => each?.kind === kind && each.metadata.name === name),
  };
  const render = async (given) => JSON.parse(JSON.stringify(chart(revealed(given), false)));
  const upcoming = {
    release,
    source: { chart: { name: "web", version }, name: "web", version, digest: "-" },
    values,
    objects: await render(values),
    looksUp: chart.length > 1,
    announced: more.announced,
    renderAgain: () => render(values),
    renderInstalled: (installed) => render(installed.values),
  };
  const record = { type: "release", addon: "keelson:releases.web", release, keep: false, deletesData: false };
  await inspectChange(read, { owner: "keelson/test", key: record.addon, dependencies: [] }, record, upcoming, {
    live: await readRelease(read, release, deployed + 1),
    failed: await readFailed(read, release),
    crds: { writes: [], outdated: [] },
  });
  return [...findings, ...planned].flatMap(({ topic, level, message }) =>
    `${topic ?? level}: ${message}`.split("\n  "),
  );
}

const QUIET = ["release: Helm release ns/web: web 1.0.0, no object changes."];
const RESTART = "restart: DaemonSet ns/web restarts 3 pods on 2 nodes, one at a time.";
const generated = () => `generated-${serial++}`;

test("a first install", async () => {
  assert.deepEqual(await forecast(() => [agent()], {}, { history: [] }), [
    "release: Helm release ns/web: not installed -> web 1.0.0, with 1 object.",
  ]);
});

test("an upgrade names what is added, changed, deleted and restarted", async () => {
  const chart = ({ next }) => [
    agent({ image: next ? "web:2" : "web:1", env: [...(next ? [{ name: "A" }] : []), { name: "B" }] }),
    object("Service", next ? "new" : "old"),
    { ...settings({}), metadata: { name: "web", labels: { "helm.sh/chart": next ? "web-2" : "web-1" } } },
  ];
  assert.deepEqual(await forecast(chart, { next: true }, { version: "2.0.0" }), [
    "release: Helm release ns/web: web 1.0.0 -> 2.0.0, 4 objects change.",
    "- Service old",
    "~ DaemonSet web: containers[main].image = web:2, containers[main].env[A] added",
    "+ Service new",
    "~ version labels only: 1 object",
    RESTART,
    "delete: The upgrade of Helm release ns/web deletes Service ns/old.",
  ]);
});

test("only a real change to the pod template restarts", async () => {
  const restarts = async (before, after) =>
    (await forecast(({ next }) => [agent(next ? after : before)], { next: true })).filter((line) =>
      line.startsWith("restart"),
    );
  const env = [{ name: "A" }, { name: "B" }];
  assert.deepEqual(await restarts({}, { minReadySeconds: 5 }), []);
  assert.deepEqual(await restarts({}, { annotations: {}, env: [] }), []);
  assert.deepEqual(await restarts({ env }, { env: env.toReversed() }), [RESTART]);
  const onDelete = { updateStrategy: { type: "OnDelete" } };
  assert.match(String(await restarts(onDelete, { ...onDelete, image: "web:2" })), /each only when you delete it/);
});

test("what a chart generates or looks up may change, and surely does where it looks nothing up", async () => {
  const chart = (_values, inCluster) => [
    object("Secret", "tls", { data: { "tls.crt": generated() } }),
    object("ValidatingWebhookConfiguration", "hook", { webhooks: [{ name: "a", caBundle: generated() }] }),
    agent({ env: [{ name: "HOST", value: inCluster ? "10.0.0.1" : "" }] }),
    object("ConfigMap", inCluster ? "only-there" : "only-here"),
  ];
  assert.deepEqual(await forecast(chart, { unused: 1 }), [
    "release: Helm release ns/web: web 1.0.0, 3 objects may change.",
    "? the chart generates or looks up fields of: Secret tls, ValidatingWebhookConfiguration hook, DaemonSet web",
  ]);
  assert.deepEqual(await forecast(() => [settings({ id: generated() })], { unused: 1 }), [
    "release: Helm release ns/web: web 1.0.0, 1 object changes.",
    "~ ConfigMap web: data.id",
  ]);
});

test("an empty setting is the same however it is spelled", async () => {
  const chart = ({ next }) => [settings({ verbose: next ? "" : null })];
  const asStored = (live) => ({ ...live, data: { verbose: "" } });
  assert.deepEqual(await forecast(chart, { next: true }, { edit: asStored }), QUIET);
});

test("a setting beside a generated line, and a value in place of a generated one, are changes", async () => {
  const chart = ({ level = 1, id }) => [settings({ file: `level=${level}\nid=${generated()}`, id: id ?? generated() })];
  assert.equal((await forecast(chart, { level: 2, id: "x" }))[1], "~ ConfigMap web: data.file, data.id = x");
});

test("a generated pod template may restart, unless the last upgrade kept it", async () => {
  const rolling = () => [agent({ annotations: { roll: generated() } })];
  const kept = (_values, inCluster) => [agent({ annotations: { roll: inCluster ? "same" : generated() } })];
  const doubt = /may restart 3 pods on 2 nodes.*annotations\.roll/;
  assert.equal((await forecast(rolling, { a: 1 }, { history: [{}, {}] })).at(-1), RESTART);
  assert.match((await forecast(kept, { a: 1 })).at(-1), doubt);
  assert.doesNotMatch(String(await forecast(kept, { a: 1 }, { history: [{}, {}] })), /restart/);
});

test("an upgrade that undoes someone's patch may restart", async () => {
  const edit = (live) => ({ ...live, spec: agent({ image: "web:hotfix" }).spec });
  assert.deepEqual((await forecast(() => [agent()], { a: 1 }, { edit })).slice(1), [
    "~ DaemonSet web: containers[main].image = web:1",
    RESTART,
  ]);
  const patched = (_values, inCluster) => [agent({ annotations: { a: inCluster ? "patched" : "plain" } })];
  assert.match((await forecast(patched, {}, { description: "Install complete" })).at(-1), /may restart .* patched in/);
});

test("reverting a failed upgrade removes what only that had", async () => {
  const chart = ({ next }) => [
    settings({ a: "1", ...(next && { b: "1" }) }),
    ...(next ? [object("Service", "new")] : []),
  ];
  assert.deepEqual(await forecast(chart, {}, { history: [{}, { next: true }], failed: 1 }), [
    "release: Helm release ns/web: web 1.0.0, 2 objects change.",
    "- Service new",
    "~ ConfigMap web: data.b removed",
    "delete: The upgrade of Helm release ns/web deletes Service ns/new.",
  ]);
});

test("dropping a CRD, a Namespace or a claim is refused, unless Helm keeps it or it is gone", async () => {
  for (const kind of ["CustomResourceDefinition", "Namespace", "PersistentVolumeClaim"]) {
    const apiVersion = kind === "CustomResourceDefinition" ? "apiextensions.k8s.io/v1" : "v1";
    const chart = (_values, inCluster) => (inCluster ? [object(kind, "data", { apiVersion })] : []);
    assert.match(
      (await forecast(chart, { a: 1 })).join("\n"),
      new RegExp(`^refuse: .* would delete ${kind} (ns/)?data`, "m"),
    );
    const keep = (live) => ({
      ...live,
      metadata: { ...live.metadata, annotations: { "helm.sh/resource-policy": "keep" } },
    });
    assert.deepEqual(await forecast(chart, { a: 1 }, { edit: () => undefined }), QUIET);
    assert.match(
      String(await forecast(chart, { a: 1 }, { edit: keep })),
      /no object changes.,keep: These stay.*data \(helm.sh/,
    );
  }
});

test("a new selector is refused, unless the add-on hands the pods over itself", async () => {
  const chart = ({ app = "web" }) => [agent({ selector: { app }, image: app })];
  assert.match(
    (await forecast(chart, { app: "new" })).at(-1),
    /^refuse: .* DaemonSet ns\/web: spec.selector cannot change.*--cascade=orphan/,
  );
  assert.equal((await forecast(chart, { app: "new" }, { announced: () => true })).length, 2);
});

test("no secret shows, old or new, plain or encoded", async () => {
  const forms = (text) => [text, btoa(text), Buffer.from(text).toString("hex"), [...text].reverse().join("")];
  const chart = ({ word }) => [
    settings({ ...forms(word) }),
    agent({ image: `web:${word}` }),
    object("Secret", "login", { stringData: { fixed: word === "plain" ? "s3cr3t" : "" } }),
  ];
  const secret = fc.stringMatching(/^Z[A-Z]{7,12}$/);
  const property = fc.asyncProperty(secret, secret, fc.boolean(), async (old, next, staysSecret) => {
    fc.pre(old !== next);
    const lines = await forecast(
      chart,
      { word: staysSecret ? new SecretText(next) : "plain" },
      { history: [{ word: old }] },
    );
    assert.match(lines[1], /^~ ConfigMap web: data\.0/);
    for (const form of [...forms(old), ...forms(next), "s3cr3t"])
      assert.ok(!lines.join().includes(form), lines.join("\n"));
  });
  await fc.assert(property, { seed: 7, numRuns: 25 });

  const keyed = ({ word = "none" }) => [settings({ [word]: "1", [btoa(word)]: "1" })];
  assert.doesNotMatch((await forecast(keyed, { word: new SecretText("hunter") })).join(), /hunter|aHVudGVy/);
});
