import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { z } from "zod";
import { COMMANDS } from "../../cli/dispatch.ts";
import { providerText } from "../../components/addon/dynamic.ts";
import * as library from "../../components/index.ts";
import { STACK_KEYS } from "../../components/stack/schema.ts";

// Users' programs, stack files, scripts and states lean on every line of the list, so none may ever go.
// KEELSON_RECORD=1 adds what is new.
const LIST = new URL("../fixtures/contract.txt", import.meta.url);
const COMPONENTS = new URL("../../components/", import.meta.url);

function keysOf(schema, path) {
  return [
    path,
    ...(schema.enum ?? []).map((choice) => `${path} = ${choice}`),
    ...Object.entries(schema.properties ?? {}).flatMap(([key, inner]) => keysOf(inner, `${path}.${key}`)),
    ...(schema.items ? keysOf(schema.items, `${path}[]`) : []),
    ...(schema.additionalProperties?.properties ? keysOf(schema.additionalProperties, `${path}.*`) : []),
    ...(schema.anyOf ?? []).flatMap((choice) => keysOf(choice, path)),
  ];
}

async function offered() {
  const lines = Object.keys(library).map((name) => `export ${name}`);
  for (const [key, schema] of Object.entries(STACK_KEYS)) {
    lines.push(...keysOf(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), `config keelson:${key}`));
  }
  for (const [name, { load }] of Object.entries(COMMANDS)) {
    lines.push(...Object.keys((await load()).command.options).map((flag) => `command ${name} --${flag}`));
  }
  for (const file of readdirSync(COMPONENTS, { recursive: true }).filter((file) =>
    /^[^/]+\/providers.ts$/.test(file),
  )) {
    lines.push(
      ...Object.keys(await import(new URL(file, COMPONENTS))).map((kind) => `provider ${file.split("/")[0]}:${kind}`),
    );
  }
  return new Set(lines);
}

test("every export, config key, flag and provider that was ever offered still is", async () => {
  const today = await offered();
  const read = () => readFileSync(LIST, "utf8").split("\n").filter(Boolean);
  if (process.env.KEELSON_RECORD) writeFileSync(LIST, `${[...today.union(new Set(read()))].sort().join("\n")}\n`);
  const promised = new Set(read());
  assert.deepEqual([...promised.difference(today)], [], "these were promised, and are gone");
  assert.deepEqual([...today.difference(promised)], [], "these are new: record them with KEELSON_RECORD=1");
});

test("the provider line in the state is unchanged, and loads a provider", () => {
  const line =
    'exports.handler = () => require("node:module").createRequire(process.cwd() + "/")("pulumi-keelson/providers").load("olm", "CsvWait");';
  assert.equal(providerText("olm", "CsvWait"), line);
  const exports = {};
  new Function("exports", "require", line)(exports, createRequire(import.meta.url));
  assert.equal(typeof exports.handler().diff, "function");
});
