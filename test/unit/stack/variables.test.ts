import assert from "node:assert/strict";
import { test } from "node:test";
import { SecretText } from "../../../components/base/secrets.ts";
import { mapLeaves, revealed } from "../../../components/base/values.ts";
import { loadStack } from "../../../components/stack/load.ts";
import { directoryWith, exactly, faultsOf } from "../../support/cli.ts";

const directory = directoryWith({
  "values.yaml": "host: app.${vars.domain}\nurl: postgres://app:${secrets.db}@db\n",
  "secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: '${vars.name}'}\nstringData: {p: '${secrets.db}'}\n",
  "wrong.yaml": "a:\n  b: ${vars.domian}\n",
});
const vars = {
  domain: "example.com",
  name: "db",
  count: 3,
  zones: ["a"],
  api: "api.${vars.domain}",
  half: 4.1,
  net: { mtu: 1400 },
};
const secrets = { db: "pa$&${vars.domain}" };
const chart = { repo: "https://example.com", name: "a", version: "1.0.0" };

const first = (raw, secretKeys = ["keelson:secrets"]) =>
  loadStack({ vars, secrets, ...raw }, { directory, secretKeys }).addons[0].spec;
const release = (keys) => ({ releases: { app: { namespace: "app", chart, ...keys } } });

function secretPaths(value) {
  const paths = [];
  mapLeaves(value, (leaf, path) => leaf instanceof SecretText && paths.push(path.join(".")));
  return paths;
}

test("variables are filled in, and one that stands alone keeps its type", () => {
  const values = {
    a: "${vars.count}",
    b: "x${vars.count}",
    c: "${vars.zones}",
    d: "${ vars.api }",
    e: "${vars.net.mtu}",
    "${vars.domain}/k": 1,
  };
  const spec = first(release({ namespace: "${vars.name}", values }));
  assert.equal(spec.namespace, "db");
  assert.deepEqual(spec.values, { a: 3, b: "x3", c: ["a"], d: "api.example.com", e: 1400, "example.com/k": 1 });
});

test("other people's dollars are left alone, and two make a literal", () => {
  const kept = ["${HOME}", "$${HOME}", "$$", "${VAR:-x}", "${{ secrets.TOKEN }}", "${var.region}", "$(vars.domain)"];
  const { values } = first(release({ values: { kept, escaped: ["$${vars.nothing}", "$$${vars.count}"] } }));
  assert.deepEqual(values, { kept, escaped: ["${vars.nothing}", "$3"] });
});

test("only the text that holds a secret becomes secret, in files too", () => {
  const spec = first(release({ valuesFiles: ["values.yaml"], values: { plain: "x" } }));
  assert.deepEqual(secretPaths(spec), ["values.url"]);
  assert.deepEqual(revealed(spec.values), {
    host: "app.example.com",
    url: `postgres://app:${secrets.db}@db`,
    plain: "x",
  });
  const { objects } = first({ manifests: { a: { files: ["secret.yaml"] } } });
  assert.deepEqual([objects[0].metadata.name, secretPaths(objects)], ["db", ["0.stringData.p"]]);
  assert.deepEqual(
    secretPaths(first({ vars: { url: "x:${secrets.db}" }, ...release({ values: { a: "${vars.url}/y" } }) })),
    ["values.a"],
  );
});

test("a secret is refused where it could not stay one, without being shown", () => {
  const faults = faultsOf(() => first(release({ namespace: "${secrets.db}", values: { "${secrets.db}": 1 } })));
  exactly(faults, /app.namespace: cannot hold a secret/, /a key cannot hold a secret/);
  assert.doesNotMatch(faults.join(), /pa\$&/);
});

test("in another key that is secret, all free-form text is secret, but for an object's identity", () => {
  const object = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "a", namespace: "n", labels: { l: "v" } },
    stringData: { p: "x", name: "y" },
  };
  assert.deepEqual(secretPaths(first({ manifests: { a: { objects: [object], timeout: "1m" } } }, ["manifests"])), [
    "objects.0.metadata.labels.l",
    "objects.0.stringData.p",
    "objects.0.stringData.name",
  ]);
  const spec = first(release({ values: { a: "${vars.domain}", b: "x${vars.domain}", n: 1 } }), ["releases"]);
  assert.deepEqual(secretPaths(spec), ["values.a", "values.b"]);
  assert.deepEqual(revealed(spec.values), { a: "example.com", b: "xexample.com", n: 1 });
  assert.doesNotMatch(faultsOf(() => first(release({ namespace: "HUNTER2" }), ["releases"])).join(), /HUNTER2/);
});

test("in a key that is secret, the login to either chart is secret", () => {
  const login = { ...chart, username: "me", password: "hunter2" };
  const spec = first({ cni: { plugin: "calico", podCidr: "10.20.0.0/16", chart: login, crdChart: login } }, ["cni"]);
  assert.deepEqual(secretPaths(spec).sort(), [
    "chart.password",
    "chart.username",
    "crdChart.password",
    "crdChart.username",
  ]);
});

test("a reference that cannot be filled is one fault, at its place", () => {
  const values = { a: "${secrets.domain}", b: "x${vars.zones}", c: "v${vars.half}", d: "${var.domain}" };
  exactly(
    faultsOf(() => first(release({ namespace: "${vars.nothing}", valuesFiles: ["wrong.yaml"], values }))),
    /app.namespace: \$\{vars.nothing\} is not defined/,
    /^wrong.yaml:2:6: .*Did you mean "domain"/,
    /values.a: .*Did you mean \$\{vars.domain\}/,
    /values.b: .*cannot stand inside text/,
    /values.c: .*may have lost a zero/,
    /values.d: .*Did you mean \$\{vars.domain\}/,
  );
});

test("variables may neither go round in a cycle nor multiply without end", () => {
  const using = (table) => faultsOf(() => first({ vars: table, ...release({ values: { a: "${vars.v0}" } }) }));
  exactly(using({ v0: "${vars.v1}", v1: "x${vars.v0}" }), /cycle: v0 -> v1 -> v0/);
  const bomb = Object.fromEntries(Array.from({ length: 30 }, (_, n) => [`v${n}`, `\${vars.v${n + 1}}`.repeat(9)]));
  exactly(using({ ...bomb, v30: "x" }), /keelson:vars.v0: expands to more than/);
});
