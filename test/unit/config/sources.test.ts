import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { SecretText } from "../../../components/base/secrets.ts";
import { revealed } from "../../../components/base/values.ts";
import { loadStack } from "../../../components/stack/load.ts";
import { provide } from "../../../sandbox/tools/provide.mjs";
import { directoryWith, exactly, faultsOf } from "../../support/cli.ts";
import { serveFiles } from "../../support/file-server.ts";
import { withSops } from "../../support/sops.ts";

await provide(["kubectl"]);
const sops = await withSops();
const cache = directoryWith();
Object.assign(process.env, sops.env, { KEELSON_CACHE: cache });

const map = (name, more = "") => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n${more}`;
const specOf = (keys, files = {}, raw = {}) =>
  loadStack({ ...raw, manifests: { a: keys } }, { directory: directoryWith(files) }).addons[0].spec;
const names = (...args) => specOf(...args).objects.map(({ metadata }) => metadata.name);
const faults = (...args) => faultsOf(() => specOf(...args));

function withEnv(env, run) {
  const before = { ...process.env };
  Object.assign(process.env, env);
  try {
    return run();
  } finally {
    Object.assign(process.env, before);
  }
}

const TREE = {
  "m/b.yaml": map("b"),
  "m/a.YML": map("a"),
  "m/deep/c.json": JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c" } }),
  "m/off.yaml": "# Source: chart/templates/off.yaml\n",
  "m/README.md": "Text.",
  "m/.sops.yaml": "creation_rules: []",
  "odd[1].yaml": map("odd"),
  "x.tpl": map("x"),
};

test("a directory or a glob gives its manifests in order, each once", () => {
  for (const files of [["m"], ["./m/"], ["m/*"], ["m/**"], ["m/**/*"], ["m", "m/b.yaml", "m/*.yaml"]])
    assert.deepEqual(names({ files }, TREE), ["a", "b", "c"], String(files));
  assert.deepEqual(names({ files: ["m/{b,off}.yaml", "odd[1].yaml", "*.tpl"] }, TREE), ["b", "odd", "x"]);
  const linked = directoryWith(TREE);
  symlinkSync(join(linked, "m"), join(linked, "m/deep/loop"));
  assert.deepEqual(names({ files: [join(linked, "m")] }), ["a", "b", "c"]);
});

test("a source that gives nothing, or the wrong thing, is refused at its place", () => {
  const files = {
    ...TREE,
    "k/kustomization.yaml": "resources: []",
    "e/a.yaml": "",
    "f/a.yaml": "a: [",
    "f/b.yaml": "5",
  };
  exactly(
    faults({ files: ["crds/*.yaml", "m/of*", "k", "e", "f"] }, files),
    /files\[0\]: crds\/\*.yaml matches no .yaml, .yml or .json file/,
    /files\[1\]: holds no objects/,
    /files\[2\]: k includes k\/kustomization.yaml; build that directory with kustomize:/,
    /^e\/a.yaml: .*files\[3\]: holds no objects/,
    /^f\/a.yaml:1:\d+: .*files\[4\]/,
    /^f\/b.yaml:1:1: .*files\[4\]: must hold Kubernetes objects/,
  );
  exactly(faults({ files: [{ url: "ftp://a/b", sha256: "12" }] }), /url: must be an http/, /sha256: must be a SHA-256/);
  exactly(faults({ valuesFiles: [] }), /valuesFiles: is not a known key/);
});

test("objects that name no namespace get the add-on's, unless they have none", () => {
  const object = (apiVersion, kind, more = {}) => ({ apiVersion, kind, metadata: { name: "a" }, ...more });
  const definition = { spec: { group: "example.com", scope: "Cluster", names: { kind: "Fleet" } } };
  const { objects, patches, ready } = specOf({
    namespace: "edge",
    objects: [
      object("v1", "ConfigMap"),
      object("v1", "Service", { metadata: { name: "a", namespace: "other" } }),
      object("rbac.authorization.k8s.io/v1", "ClusterRole"),
      object("apiextensions.k8s.io/v1", "CustomResourceDefinition", definition),
      object("example.com/v1", "Fleet"),
      object("example.com/v1", "Node"),
    ],
    patches: [object("v1", "ServiceAccount")],
    ready: [
      { kind: "Deployment", name: "a" },
      { kind: "Fleet", name: "a" },
    ],
  });
  const namespaces = [...objects, ...patches].map(({ metadata }) => metadata.namespace);
  assert.deepEqual(namespaces, ["edge", "other", undefined, undefined, undefined, "edge", "edge"]);
  assert.deepEqual([ready[0].namespace, ready[1].namespace], ["edge", undefined]);
  const one = { namespace: "edge", objects: [object("v1", "ConfigMap")] };
  const twice = () => loadStack({ manifests: { a: one, b: one } }, { directory: "." });
  exactly(faultsOf(twice), /ConfigMap edge\/a/);
});

test("Kustomize builds an overlay, with variables filled in afterwards", () => {
  const files = {
    "base/kustomization.yaml": "resources: [a.yaml]",
    "base/a.yaml": map("a", 'data: {site: "${vars.site}"}'),
    "prod/kustomization.yaml": "resources: [../base]\nnamePrefix: prod-",
    "bad/kustomization.yaml": "resources: [gone.yaml]",
    "sealed/kustomization.yaml": "secretGenerator: [{name: a, files: [a.yaml]}]",
    "sealed/a.yaml": sops.encrypt("a.yaml", "a: b"),
  };
  const [built] = specOf({ kustomize: "prod" }, files, { vars: { site: "north" } }).objects;
  assert.deepEqual([built.metadata.name, built.data], ["prod-a", { site: "north" }]);
  exactly(faults({ kustomize: "bad" }, files), /manifests.a.kustomize: Kustomize cannot build bad: .*gone.yaml/);
  exactly(faults({ kustomize: "prd" }, files), /kustomize: prd does not exist. Did you mean "prod"/);
  exactly(faults({ kustomize: "sealed" }, files), /kustomize: is encrypted with SOPS/);
  const missing = withEnv({ PATH: cache }, () => faults({ kustomize: "prod" }, files));
  exactly(missing, /kustomize: needs kustomize or kubectl, and neither is on PATH/);
});

test("a download is pinned by its checksum, and later needs no network", async () => {
  const text = map("web", 'data: {script: "${secrets.token}"}');
  const sha256 = hash("sha256", text);
  const server = await serveFiles({ "v1.yaml": text, "v2.yaml": map("newer") });
  const url = `${server.url}/v1.yaml`;
  for (const unpinned of [url, { url }, { url, sha256: "" }]) {
    const [fault] = faults({ files: [unpinned] });
    assert.ok(fault.endsWith(`write: - { url: "${url}", sha256: "${sha256}" }`), fault);
  }
  const pinned = { files: [{ url, sha256: sha256.toUpperCase() }] };
  assert.equal(specOf(pinned, {}, { secrets: { token: "t" } }).objects[0].data.script, "${secrets.token}");
  const others = ["v2.yaml?token=private", "gone", "endless", "silent"];
  const refused = faults({ files: others.map((path) => ({ url: `${server.url}/${path}`, sha256 })) });
  exactly(refused, /v2.yaml does not have the sha256/, /answered 404/, /larger than 16 MiB/, /it stalled/);
  assert.doesNotMatch(refused.join(), /private/);

  await server.stop();
  assert.deepEqual(names(pinned), ["web"]);
  const [stored] = readdirSync(join(cache, "downloads"));
  writeFileSync(join(cache, "downloads", stored), map("damaged"));
  exactly(faults(pinned), /cannot be downloaded .*ECONNREFUSED/);
});

const chart = { repo: "https://example.com", name: "a", version: "1.0.0" };
const release = (files) =>
  loadStack(
    { releases: { a: { namespace: "a", chart, valuesFiles: Object.keys(files) } } },
    { directory: directoryWith(files) },
  ).addons[0].spec;

test("what SOPS encrypted becomes secret, and keeps its type", () => {
  const text =
    'token: "0123"\npin: 1234\ndebug: true\nhost_unencrypted: a\nlist:\n  # why\n  - one\n---\nlater: "yes"\n';
  const { values } = release({
    "v.yaml": sops.encrypt("v.yaml", text),
    "w.json": sops.encrypt("w.json", '{"key": "k"}'),
  });
  const clear = { token: "0123", pin: 1234, debug: true, host_unencrypted: "a", list: ["one"], later: "yes", key: "k" };
  assert.deepEqual(revealed(values), clear);
  for (const secret of [values.token, values.pin, values.list[0], values.later, values.key])
    assert.ok(secret instanceof SecretText);
  assert.equal(values.host_unencrypted, "a");

  const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: a}\nstringData: {password: p}\n";
  for (const flags of [[], ["--encrypted-regex", "^stringData$"]]) {
    const [object] = specOf({ files: ["m"] }, { "m/db.enc.yaml": sops.encrypt("s.yaml", secret, ...flags) }).objects;
    assert.deepEqual([object.kind, object.metadata], ["Secret", { name: "db", namespace: "a" }]);
    assert.deepEqual([String(object.stringData.password), object.stringData.password.reveal()], ["[secret]", "p"]);
  }
});

test("without sops or the key, or after an edit by hand, an encrypted file is refused", () => {
  const text = sops.encrypt("v.yaml", "token: marker\nhost_unencrypted: a\n");
  const refusal = (env, content = text) => withEnv(env, () => faultsOf(() => release({ "v.yaml": content })));
  exactly(refusal({ PATH: cache }), /valuesFiles\[0\]: v.yaml is encrypted with SOPS, and sops is not on PATH/);
  exactly(refusal({ SOPS_AGE_KEY: "" }), /valuesFiles\[0\]: sops cannot decrypt v.yaml: .*data key/);
  exactly(
    refusal({}, text.replace("host_unencrypted: a", "host_unencrypted: b")),
    /sops cannot decrypt v.yaml: MAC mismatch/,
  );
});
