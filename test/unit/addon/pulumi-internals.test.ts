// Each test holds one thing that Keelson relies on and Pulumi's SDK does not promise.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { Provider } from "@pulumi/kubernetes/provider.js";
import pulumi from "@pulumi/pulumi";
import { withLocalStorage } from "@pulumi/pulumi/runtime/state.js";
import { Cluster } from "../../../components/addon/cluster.ts";
import { clientFor } from "../../../components/addon/connection.ts";
import * as internals from "../../../components/addon/pulumi-internals.ts";
import { KeelsonError } from "../../../components/base/errors.ts";
import { isDeferred } from "../../../components/base/secrets.ts";

const sdkSource = (file) => readFileSync(createRequire(import.meta.url).resolve(`@pulumi/pulumi/${file}`), "utf8");

test("an inline run has a cluster and a client of its own", () => {
  assert.match(sdkSource("automation/server.js"), /withLocalStorage\(/);
  const kubeconfig = JSON.stringify({
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "a" } }],
    clusters: [{ name: "a", cluster: { server: "https://a.invalid" } }],
  });
  for (const get of [() => Cluster.of(undefined), () => clientFor({ kubeconfig })]) {
    const [first, second] = [1, 2].map(() => withLocalStorage(() => [get(), get()]));
    assert.equal(first[0], first[1]);
    assert.notEqual(first[0], second[0]);
  }
});

test("the engine's parallelism reaches an inline program and one that the CLI starts", () => {
  withLocalStorage(() => {
    pulumi.runtime.resetOptions("project", "stack", 12, "", "", false, "organization");
    assert.equal(internals.parallelism(), 12);
  });
  assert.match(sdkSource("cmd/run/index.js"), /"PULUMI_NODEJS_PARALLEL", argv\["parallel"\]/);
});

test("only a list of keys is taken for Pulumi's word on what is secret", () => {
  const told = (text) => {
    process.env.PULUMI_CONFIG_SECRET_KEYS = text;
    return withLocalStorage(internals.secretConfigKeys);
  };
  assert.deepEqual([told("[]"), told('["keelson:secrets"]')], [[], ["keelson:secrets"]]);
  for (const text of ["", "null", "{}", "[1]", "keelson:secrets"]) assert.throws(() => told(text), /did not tell/);
  pulumi.runtime.setAllConfig({ "a:b": "c" }, ["a:b"]);
  assert.deepEqual(internals.secretConfigKeys(), ["a:b"]);
});

test("a preview tells a provider's known, unset and unknown settings apart", async () => {
  await pulumi.runtime.setMocks({ newResource: ({ inputs }) => ({ id: "id", state: inputs }) }, "p", "s", true);
  const provider = new Provider("east", { context: "east", cluster: pulumi.output(pulumi.unknown) });
  assert.equal(await internals.providerSetting(provider, "context"), "east");
  assert.ok(pulumi.containsUnknowns(await internals.providerSetting(provider, "cluster")));
  assert.equal(await internals.peek(pulumi.output(undefined)), undefined);
});

test("the SDK and Keelson know each other's errors and Outputs by their marks", () => {
  assert.ok(isDeferred(pulumi.output(1)));
  assert.ok(pulumi.RunError.isInstance(new KeelsonError("x")));
  const errors = [new pulumi.RunError("x"), new pulumi.ResourceError("x", undefined), new TypeError("x")];
  errors.forEach(internals.printPlainly);
  assert.deepEqual(
    errors.map(({ message }) => message === "x"),
    [true, true, false],
  );
  assert.ok(pulumi.RunError.isInstance(errors[2]));
});

test("only empty errors lose their trace, and none does with KEELSON_SDK_DEBUG", () => {
  const here = /\n {4}at .*pulumi-internals.test.ts:\d+/;
  const { debug } = pulumi.log;
  process.env.KEELSON_SDK_DEBUG = "1";
  internals.quietSdk();
  assert.match(new Error().stack, here);

  process.env.KEELSON_SDK_DEBUG = "";
  internals.quietSdk();
  assert.notEqual(pulumi.log.debug, debug);
  assert.equal(new Error().stack, "Error");
  assert.match(new TypeError("a bug").stack, new RegExp(`^TypeError: a bug${here.source}`));
});

test("a refusal keeps its message when a resource's input awaits it", async () => {
  const refused = () => Promise.reject(new KeelsonError("Refused."));
  await assert.rejects(pulumi.runtime.serializeProperties("", { a: refused() }), /serializing property "a": Refused/);
  const a = refused().catch(internals.throwUnprefixed);
  await assert.rejects(pulumi.runtime.serializeProperties("", { a }), { message: "Refused." });
});

test("the dynamic providers' process turns down the call that starts it", () => {
  const invoke = /async invoke\(call, callback\) \{.*?\n {4}\}/s.exec(sdkSource("cmd/dynamic-provider/index.js"));
  assert.match(invoke[0], /callback\(new Error\(`unknown function/);
});
