import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import { PASSES_NULLS } from "../../../components/helm/preflight/nulls.ts";
import { chartFiles, crdFor, strictCrd } from "../../support/chart.ts";
import { CREDENTIALS, startMirror, trusting } from "../../support/chart-mirror.ts";
import { box, EXTRAS, GATED_HOOK, hookJob, READY_GATE } from "../../support/releases.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

let sandbox;
before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
});
after(() => sandbox.stop());

/** Each release has a chart, and a namespace, of its own name. */
const config = (releases) => ({
  "keelson:releases": Object.fromEntries(
    Object.entries(releases).map(([name, keys]) => [name, { namespace: name, chart: { path: name }, ...keys }]),
  ),
});
const templateOf = async (name) => (await sandbox.get("Deployment", name, name)).spec.template;
function matchesAll({ output }, ...patterns) {
  for (const pattern of patterns) assert.match(output, pattern);
}

const STORE = `apiVersion: batch/v1
kind: Job
metadata: { name: setup }
spec:
  template:
    spec: { restartPolicy: Never, containers: [{ name: main, image: "images.invalid/setup:{{ .Values.tag }}" }] }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db }
spec:
  replicas: 0
  selector: { matchLabels: { app: db } }
  template: { metadata: { labels: { app: db } }, spec: { containers: [{ name: main, image: images.invalid/db }] } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: {{ .Values.size }} } } }
`;
const MONITOR =
  "{{ if .Values.monitor }}{ apiVersion: example.com/v1, kind: Monitor, metadata: { name: one } }{{ end }}";
const worker = (container) => `apiVersion: apps/v1
kind: Deployment
metadata: { name: "{{ .Release.Name }}" }
spec:
  selector: { matchLabels: { app: worker } }
  template:
    metadata: { labels: { app: worker } }
    spec:
      containers:
        - name: main
          image: images.invalid/worker
          ${container}
`;
const withWorker = (name, container, values = {}) =>
  chartFiles(name, { values, templates: { "deployment.yaml": worker(container) } });

test("the preview refuses what the API server or Helm would, and is silent on what changes nothing", async () => {
  const files = {
    ...chartFiles("store", { values: { tag: 1, size: "1Gi" }, templates: { "store.yaml": STORE } }),
    ...chartFiles("probe", { templates: { "monitor.yaml": MONITOR } }),
    ...chartFiles("shapes", { templates: { "box.yaml": box({ size: "1" }) } }),
    "shapes/crds/box.yaml": stringify(strictCrd("Box", ["size"])),
    ...withWorker("queue", 'args: ["--max={{ .Values.max }}"]'),
    ...withWorker("same", 'env: [{ name: SCOPE, value: "" }]\n          resources: { limits: { memory: 1024Mi } }'),
    ...withWorker("nulls", "securityContext: {{ toJson .Values.user }}", { user: { runAsUser: 7, runAsGroup: 8 } }),
  };
  const stack = await createStack(sandbox, {}, { files });
  const install = (name, ...flags) =>
    sandbox.helm("install", name, join(stack.dir, name), "-n", name, "--create-namespace", ...flags);
  await sandbox.apply(crdFor("Monitor"));
  await install("queue", "--set", "max=20000000");
  await install("nulls", "--set", "user.runAsUser=null");
  await install("same");
  await sandbox.remove("Secret", "sh.helm.release.v1.same.v1", "same");
  await sandbox.kubectl("label", "deployment", "same", "-n", "same", "app.kubernetes.io/managed-by-");
  const adopted = () => Promise.all(["queue", "nulls", "same"].map(templateOf));
  const untouched = await adopted();
  const first = {
    store: {},
    probe: { values: { monitor: true } },
    shapes: {},
    queue: { values: { max: 20000000 } },
    same: { allow: ["adopt-objects"] },
    nulls: { values: { user: { runAsUser: null } }, allow: ["patch-nulls"] },
  };
  stack.configure(config(first));
  const takeover = succeeds(await stack.up());
  matchesAll(takeover, /queue\/queue: web 1.0.0, no object changes/, /nulls\/nulls: web 1.0.0, no object changes/);
  assert.doesNotMatch(takeover.output, /\[restart\]/);
  assert.deepEqual(await adopted(), untouched);

  // Kubernetes dates an edit to the second.
  await sleep(1_100);
  await sandbox.kubectl("rollout", "restart", "deployment", "-n", "same");
  await sandbox.kubectl("rollout", "status", "deployment/same", "-n", "same");
  isEmpty(await stack.preview());

  await sandbox.remove("CustomResourceDefinition", "monitors.example.com");
  await eventually(async () => !(await sandbox.get("CustomResourceDefinition", "monitors.example.com")));
  stack.writeFiles({ "shapes/crds/box.yaml": stringify(strictCrd("Box", ["size"], { versions: ["v2"] })) });
  stack.configure(
    config({
      ...first,
      store: { values: { tag: 2, size: "2Gi" } },
      probe: {},
      fresh: { chart: { path: "probe" }, values: { monitor: true } },
      shapes: { crds: "upgrade" },
      nulls: { values: first.nulls.values },
      same: { patches: [{ target: { kind: "Deployment", name: "sane" }, patch: { spec: { replicas: 2 } } }] },
    }),
  );
  fails(
    await stack.up(),
    /would reject Job store\/setup: spec.template cannot change.*kubectl delete job setup/,
    /would reject StatefulSet store\/db: spec.volumeClaimTemplates cannot change.*--cascade=orphan/,
    /Revision 1 of Helm release probe\/probe lists example.com\/v1 Monitor one/,
    /would reject Monitor fresh\/one: .*dependsOn/,
    /drops v1 from CRD boxes.example.com/,
    ...(PASSES_NULLS ? [] : [/op: remove\s+path: \/spec\/template\/spec\/containers\/0\/securityContext\/runAsUser/]),
    /patches\[0\] matches no object of the chart.*Deployment same/,
    /changed nothing/,
  );

  stack.writeFiles({
    "shapes/crds/box.yaml": stringify(strictCrd("Box", ["size", "colour"])),
    "shapes/crds/ball.yaml": stringify(crdFor("Ball")),
    "shapes/templates/box.yaml": box({ size: "1", colour: "red" }),
  });
  const patch = [{ op: "remove", path: "/spec/template/spec/containers/0/securityContext/runAsUser" }];
  const cured = {
    ...first,
    probe: { allow: ["unserved-kinds"] },
    nulls: { patches: [{ target: { kind: "Deployment", name: "nulls" }, patch }] },
  };
  stack.configure(config(cured));
  const outdated = /leaves 1 CRD of the chart's crds\/ folder outdated.*\s+~ boxes.example.com: v1.spec.colour added/;
  matchesAll(
    succeeds(await stack.up()),
    outdated,
    /\+ balls.example.com/,
    /shapes\/shapes: web 1.0.0, no object changes/,
  );
  assert.ok(await sandbox.get("CustomResourceDefinition", "balls.example.com"));
  assert.deepEqual(await templateOf("nulls"), untouched[1]);
  matchesAll(isEmpty(await stack.preview()), outdated);

  const history = await sandbox.helm("history", "shapes", "-n", "shapes");
  stack.configure(config({ ...cured, shapes: { crds: "upgrade" } }));
  succeeds(await stack.up());
  assert.equal((await sandbox.get("Box", "first", "shapes")).spec.colour, "red");
  assert.equal(await sandbox.helm("history", "shapes", "-n", "shapes"), history);
  isEmpty(await stack.preview());
});

test("failed hooks run again, and what a failed revision added goes again", async () => {
  await sandbox.apply(READY_GATE);
  const extras = { "extras.yaml": EXTRAS };
  const files = {
    ...chartFiles("gate", { templates: { "pre.yaml": hookJob("pre", "pre-install"), "post.yaml": GATED_HOOK } }),
    ...chartFiles("early", { templates: { ...extras, "post.yaml": hookJob("post", "post-install") } }),
    ...chartFiles("late", { templates: { "post.yaml": hookJob("post", "post-install") } }),
    ...chartFiles("half", { templates: { ...extras, "post.yaml": hookJob("post", "post-upgrade") } }),
    ...chartFiles("back", {
      templates: {
        ...extras,
        "post.yaml": hookJob("post", "post-upgrade"),
        "undo.yaml": hookJob("undo", "pre-rollback"),
      },
    }),
  };
  const immediately = { postHooks: "immediately" };
  const failing = { values: { hookFails: true, extra: true } };
  const good = {
    gate: { values: { readyAfter: 3 } },
    early: immediately,
    late: {},
    half: immediately,
    back: { ...immediately, onFailure: "rollback" },
  };
  const stack = await createStack(sandbox, config({ ...good, early: { ...immediately, ...failing }, late: failing }), {
    files,
  });
  const isClean = async (name) => {
    assert.deepEqual((await sandbox.get("ConfigMap", `${name}-keys`, name)).data, { always: "1" });
    assert.equal(await sandbox.get("ConfigMap", `${name}-extra`, name), undefined);
  };
  const hasRun = async (name, namespace) =>
    assert.equal((await sandbox.get("Job", name, namespace)).status.succeeded, 1);

  fails(
    await stack.up("--continue-on-error"),
    /early\/early failed at revision 1: failed post-install.*DeadlineExceeded/,
    /post-install hook Job late\/late-post failed: DeadlineExceeded/,
  );
  assert.ok(await sandbox.get("ConfigMap", "after-pods", "gate"));
  await hasRun("gate-pre", "gate");

  stack.configure(config({ ...good, half: { ...good.half, ...failing }, back: { ...good.back, ...failing } }));
  const retry = fails(await stack.up("--continue-on-error"), /back\/back was rolled back to revision 1/);
  assert.doesNotMatch(retry.output, /removed outside Keelson/);
  await Promise.all([hasRun("early-post", "early"), hasRun("late-post", "late"), hasRun("back-undo", "back")]);
  await Promise.all([isClean("early"), isClean("back")]);
  assert.ok(await sandbox.get("ConfigMap", "half-extra", "half"));

  stack.configure(config(good));
  matchesAll(
    succeeds(await stack.up()),
    /half\/half: web 1.0.0, 2 objects change.\s+- ConfigMap half-extra\s+~ ConfigMap half-keys: data.extra removed/,
    /back\/back: web 1.0.0, no object changes/,
  );
  await isClean("half");
  assert.deepEqual(
    (await sandbox.get("Secret")).filter(({ metadata }) => metadata.name.includes("failed-install")),
    [],
  );
  isEmpty(await stack.preview());
});

test("a chart is pinned by its digest, and a download leaves no directory", async (t) => {
  const temporary = mkdtempSync(join(sandbox.dir, "tmp-"));
  const logins = join(sandbox.dir, "logins.json");
  const env = { ...trusting(sandbox), TMPDIR: temporary, PULUMI_K8S_HELM_REGISTRY_CONFIG_PATH: logins };
  const stack = await createStack(sandbox, {}, { files: chartFiles("web"), env });
  const mirror = await startMirror(t, sandbox, join(stack.dir, "web"));
  const auth = btoa(`${CREDENTIALS.username}:${CREDENTIALS.password}`);
  writeFileSync(logins, JSON.stringify({ auths: { [mirror]: { auth } } }));
  const headers = { authorization: `Basic ${auth}` };
  const ca = readFileSync(env.SSL_CERT_FILE);
  const [response] = await once(get(`https://${mirror}/v2/web/manifests/1.0.0`, { ca, headers }), "response");
  const digest = response.resume().headers["docker-content-digest"];
  const releases = {
    pinned: { chart: { name: `oci://${mirror}/web@${digest}` } },
    listed: { chart: { repo: `https://${mirror}`, name: "web", version: "1.0.0", ...CREDENTIALS } },
  };
  stack.configure(config(releases));
  matchesAll(succeeds(await stack.up()), /pinned\/pinned: not installed -> web sha256:\w{12}, with 2 objects/);
  isEmpty(await stack.preview());
  assert.deepEqual(
    readdirSync(temporary).filter((name) => name.includes("helm")),
    [],
  );
});

test("a chart that is too large for Helm's record fails with the cure, which works", async () => {
  const files = { ...chartFiles("bulky"), "bulky/notes.bin": randomBytes(1_000_000).toString("base64") };
  const stack = await createStack(sandbox, config({ bulky: {} }), { files });
  fails(await stack.up(), /keelson:releases\.bulky: .*bulky\/bulky does not fit into Helm's record.*\.helmignore/);
  stack.writeFiles({ "bulky/.helmignore": "notes.bin\n" });
  succeeds(await stack.up());
});
