import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { fieldsLostByProvider, withBlanksAsStored } from "../../../components/manifests/rules/provider.ts";
import { deployment } from "../../support/objects.ts";

test("a field is lost only by the providers that are older than it", () => {
  const object = deployment("a", { pod: { hostnameOverride: "x", schedulingGroup: { podGroupName: "g" } } });
  const lost = (version) => fieldsLostByProvider(object, version).map((field) => field.split(".").at(-1));
  assert.deepEqual(["4.25.0", "4.29.0", "4.30.0"].map(lost), [
    ["hostnameOverride", "schedulingGroup"],
    ["schedulingGroup"],
    [],
  ]);
});

test("a blank follows the stored object, and nothing else does", () => {
  const stated = { rules: [], spec: { replicas: 0, paused: false, required: [], size: 1 }, stringData: { a: "" } };
  assert.deepEqual(withBlanksAsStored(stated, { rules: null, spec: { replicas: 0 } }), {
    rules: null,
    spec: { replicas: 0, size: 1 },
    stringData: { a: "" },
  });
  const json = fc.json().map((text) => JSON.parse(text));
  const staysAsStated = (value) => {
    assert.deepEqual(withBlanksAsStored(value, value), value);
    assert.deepEqual(withBlanksAsStored(value, undefined), value);
  };
  fc.assert(fc.property(json, staysAsStated), { seed: 1 });
});
