import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { cniSchema } from "../../../components/cni/schema.ts";
import { parseArgs } from "../../../components/config/parse.ts";
import { closest } from "../../../components/config/suggest.ts";
import { releaseSchema } from "../../../components/helm/schema.ts";
import { manifestsSchema } from "../../../components/manifests/schema.ts";
import { operatorSchema } from "../../../components/olm/schema.ts";
import { directoryWith, exactly, faultsOf } from "../../support/cli.ts";

const faults = (schema, args) => faultsOf(() => parseArgs(schema, args, "key"));
const release = { namespace: "a", chart: { path: "chart" } };

test("every fault comes at once, with its key, the value and the cure", () => {
  exactly(
    faults(operatorSchema, { namespce: "a", channel: 4.1, approval: "manual", dependsOn: "b", wait: "false" }),
    /^key.namespce: is not a known key. Did you mean "namespace"\?$/,
    /^key.channel: must be quoted.*\(found 4.1\)$/,
    /^key.approval: .*\(found "manual"\). Did you mean "Manual"\?$/,
    /^key.dependsOn: must be a list: put it in \[brackets\]/,
    /^key.wait: must be true or false, without quotes/,
  );
});

test("an unknown key hides no contradiction", () => {
  exactly(
    faults(operatorSchema, { namespace: "a", csv: "a.v1.0.0", version: "1.0.0", zzz: 1 }),
    /^key.zzz: is not a known key. The keys here are package, namespace/,
    /^key.version: cannot be given together with csv/,
  );
});

test("a fault in one form of a value is named, not the choice of forms", () => {
  exactly(
    faults(cniSchema, { plugin: "calico", podCidr: ["10.0.0.0/16", "nonsense"] }),
    /^key.podCidr\[1\]: .*"nonsense"/,
  );
});

test("the error has no stack trace, and shows no credential", () => {
  const chart = { repo: "https://me:hunter2@example.com", name: "a", version: "1.0.0", username: "me", password: 4711 };
  assert.throws(
    () => parseArgs(releaseSchema, { namespace: "a", chart }, "key"),
    (error) => error.stack === "" && error.faults.length === 2 && !/hunter2|4711/.test(error.message),
  );
});

test("files lie under the inline values, and parsing again changes nothing", () => {
  const dir = directoryWith({ "1.yaml": "a: {x: 1, w: [1]}\nb: 1\n", "2.yaml": "a: {w: [2]}\nb: 2\n" });
  const later = Promise.resolve("later");
  const args = { ...release, valuesFiles: [join(dir, "1.yaml"), join(dir, "2.yaml")], values: { b: null, c: later } };
  const spec = parseArgs(releaseSchema, args, "key");
  assert.deepEqual(spec.values, { a: { x: 1, w: [2] }, b: null, c: later });
  assert.deepEqual(parseArgs(releaseSchema, spec, "key"), spec);
});

test("faults of files stand beside those of the arguments, at their line", () => {
  const dir = directoryWith({ "pool.yaml": "apiVersion: v1\nkind: configMap\nmetadata: {name: a}\n" });
  const files = [join(dir, "pool.yaml"), join(dir, "pol.yaml"), join(dir, "*.json")];
  exactly(
    faults(manifestsSchema, { files, timeout: 5 }),
    /pool.yaml:2:7: key.objects\[0\].kind: must be a kind/,
    /^key.files\[1\]: .*does not exist. Did you mean "pool.yaml"\?/,
    /^key.files\[2\]: .* matches no .yaml, .yml or .json file/,
    /^key.timeout: must be a duration/,
  );
});

test("a suggestion is made for slips, and for nothing else", () => {
  const keys = ["podCidr", "plugin", "valuesFiles", "values", "dependsOn"];
  const slips = {
    pod_cidr: "podCidr",
    plguin: "plugin",
    valueFiles: "valuesFiles",
    value: "values",
    depends: "dependsOn",
    mtu: undefined,
  };
  for (const [typed, meant] of Object.entries(slips)) assert.equal(closest(typed, keys), meant);
});
