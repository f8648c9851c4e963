import assert from "node:assert/strict";
import { test } from "node:test";
import { applicable, impliedChecks, judgeCheck, stageOf } from "../../../components/manifests/rules/checks.ts";
import { parseJsonPath } from "../../../components/manifests/rules/json-path.ts";
import { manifestsSchema } from "../../../components/manifests/schema.ts";

const widget = (status, generation = 2) => ({
  kind: "Widget",
  metadata: { name: "a", generation, labels: { "x.io/y": "z" } },
  status,
});
const stateOf = (check, object) => judgeCheck({ kind: "Widget", name: "a", ...check }, object).state;

test("JSONPath is read as kubectl and Pulumi users write it", () => {
  const object = widget({
    phase: "Up",
    conditions: [
      { type: "A", status: "False" },
      { type: "B", status: "True" },
    ],
  });
  const cases = {
    ".status.phase": ["Up"],
    "{.status.phase}": ["Up"],
    "$.status.phase": ["Up"],
    "status.phase": ["Up"],
    '.status.conditions[?(@.type=="B")].status': ["True"],
    ".status.conditions[?@.type == 'A'].status": ["False"],
    ".status.conditions[*].type": ["A", "B"],
    ".status.conditions[-1].type": ["B"],
    ".metadata.labels.x\\.io/y": ["z"],
    ".metadata.labels['x.io/y']": ["z"],
    ".status.missing.deeper": [],
    ".constructor": [],
  };
  for (const [path, found] of Object.entries(cases)) assert.deepEqual(parseJsonPath(path)(object), found, path);
  for (const path of ["", ".a[", "..a", ".a[?(@.b>1)]", ".a=b"]) assert.equal(parseJsonPath(path), undefined, path);
});

test("a condition or a field counts only at the current generation", () => {
  const ready = (extra = {}) => [{ type: "Ready", status: "True", ...extra }];
  const condition = { condition: "Ready" };
  assert.equal(stateOf(condition, widget({ conditions: ready() })), "ready");
  assert.equal(
    stateOf(condition, widget({ conditions: ready({ observedGeneration: 2 }), observedGeneration: 1 })),
    "ready",
  );
  assert.equal(stateOf(condition, widget({ conditions: ready({ observedGeneration: 1 }) })), "waiting");
  assert.equal(stateOf(condition, widget({ conditions: ready(), observedGeneration: 1 })), "waiting");
  assert.equal(stateOf(condition, widget({ conditions: ready({ status: "Unknown" }) })), "waiting");
  assert.equal(stateOf(condition, widget(undefined)), "waiting");
  assert.equal(stateOf(condition, undefined), "waiting");
  const field = { jsonPath: ".status.count", equals: "3" };
  assert.equal(stateOf(field, widget({ count: 3 })), "ready");
  assert.equal(stateOf(field, widget({ count: 3, observedGeneration: 1 })), "waiting");
  assert.equal(stateOf({ ...field, equals: "undefined" }, widget({})), "waiting");
});

test("a wait never prints what a Secret holds", () => {
  const secret = { kind: "Secret", metadata: { name: "a" }, data: { key: "c2VjcmV0" } };
  const { message } = judgeCheck({ kind: "Secret", name: "a", jsonPath: ".data.key", equals: "x" }, secret);
  assert.match(message, /does not hold the expected value$/);
});

test("workloads, Jobs, CRDs and custom resources are waited for unasked", () => {
  const objects = [
    { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "a", namespace: "n" } },
    { apiVersion: "batch/v1", kind: "Job", metadata: { name: "b", namespace: "n" } },
    { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: { name: "c" } },
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "d", namespace: "n" } },
    { apiVersion: "admissionregistration.k8s.io/v1", kind: "MutatingWebhookConfiguration", metadata: { name: "e" } },
    { apiVersion: "gateway.networking.k8s.io/v1", kind: "Gateway", metadata: { name: "f" } },
  ];
  assert.deepEqual(
    impliedChecks(objects).map(({ name }) => name),
    ["a", "b", "c", "f"],
  );
  const fleeting = { ...objects[1], spec: { ttlSecondsAfterFinished: 0 } };
  assert.match(manifestsSchema.safeParse({ objects: [fleeting] }).error.message, /would start it again/);
  assert.deepEqual(objects.map(stageOf), ["built-in", "built-in", "definitions", "built-in", "interceptors", "custom"]);
});

test("an object saved from the cluster can be applied", () => {
  const saved = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "a", uid: "1", resourceVersion: "2" },
    spec: {},
    status: {},
  };
  assert.deepEqual(applicable(saved), { apiVersion: "v1", kind: "Service", metadata: { name: "a" }, spec: {} });
});
