import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import Ajv from "ajv";
import { parse } from "yaml";
import { stackShapes } from "../../../schema/describe.ts";
import { editorSchema } from "../../../schema/editor.ts";
import { generatedFiles } from "../../../schema/generate.ts";
import { ROOT } from "../../support/sandbox.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const accepts = new Ajv({ strictTypes: false }).compile(editorSchema());

test("the editor schema and the reference are current", () => {
  for (const [path, text] of Object.entries(generatedFiles())) {
    assert.ok(read(path) === text, `${path} is stale. Run: npm run generate`);
  }
});

test("every key has hover text", () => {
  const bare = (shape, path) =>
    Object.entries(shape?.additionalProperties === false ? shape.properties : {}).flatMap(([key, each]) => [
      ...(each.description ? [] : [`${path}.${key}`]),
      ...bare(each.items ?? each, `${path}.${key}`),
    ]);
  assert.deepEqual(
    Object.entries(stackShapes()).flatMap(([key, shape]) => bare(shape.additionalProperties || shape, key)),
    [],
  );
});

test("the editor schema accepts the stack files of this repository", () => {
  const files = globSync(["Pulumi.*.yaml", "examples/**/Pulumi.*.yaml"], { cwd: ROOT });
  assert.ok(files.length > 0);
  for (const file of files)
    assert.ok(accepts(parse(read(file), { merge: true })), `${file}: ${JSON.stringify(accepts.errors)}`);
});

test("it takes variables, secrets and overrides, and marks what is wrong", () => {
  const operator = (keys) => ({ "keelson:operators": { a: keys } });
  const good = [
    operator({ namespace: "${vars.ns}", approval: "${vars.approval}", csv: null }),
    operator({ enabled: false }),
    { ...operator({ channel: "fast" }), "keelson:extends": ["base.yaml"] },
    { "keelson:secrets": { a: { secure: "v1:abc" } }, "aws:region": "x" },
  ];
  const bad = [
    operator({ channel: "fast" }),
    operator({ namespace: "a", approval: "manual" }),
    operator({ namespace: "a", channel: 4.1 }),
    operator({ namespace: "a", chanel: "x" }),
    { "keelson:operator": {} },
    { "keelson:cni": { plugin: "weave" } },
  ];
  for (const config of good) assert.ok(accepts({ config }), JSON.stringify([config, accepts.errors]));
  for (const config of bad) assert.ok(!accepts({ config }), JSON.stringify(config));
});
