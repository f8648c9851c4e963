import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { stringify } from "yaml";
import { mergeValues } from "../../../components/base/values.ts";
import { readValuesFile } from "../../../components/config/files.ts";
import { readManifests } from "../../../components/config/manifest-sources.ts";
import { parseDocuments } from "../../../components/config/yaml/documents.ts";
import { LIMITS } from "../../../components/config/yaml/syntax.ts";
import { directoryWith, exactly, faultsOf } from "../../support/cli.ts";

const layersOf = (content) => readValuesFile("v.yaml", directoryWith({ "v.yaml": content }));
const values = (content) => mergeValues(...layersOf(content).map(({ value }) => value));
const objects = (content) => readManifests("m.yaml", directoryWith({ "m.yaml": content })).map(({ value }) => value);
const refuses = (content, ...patterns) =>
  exactly(
    faultsOf(() => values(content)),
    ...patterns,
  );

test("scalars are read as Helm reads them", () => {
  const cases = {
    yes: true,
    On: true,
    y: true,
    NO: false,
    off: false,
    yEs: "yEs",
    '"yes"': "yes",
    "~": null,
    "": null,
    "0644": 420,
    "0o17": 15,
    "0x1F": 31,
    "1_000": 1000,
    "089": 89,
    "1e3": 1000,
    "4.10": 4.1,
    "1e999": "1e999",
    "12:30": "12:30",
    "2020-01-02": "2020-01-02",
    "1.2.3": "1.2.3",
    "!!str 1": "1",
    '!!int "1"': 1,
  };
  for (const [written, value] of Object.entries(cases))
    assert.deepEqual(values(`a: ${written}\n`), { a: value }, written);
  assert.deepEqual(values("on: 1\n8080: 2\n"), { true: 1, 8080: 2 });
});

test("a file reads the same however it was saved", () => {
  const text = "name: Zoë\nscript: |\n  one\n  two\nlist:\n- a\n";
  const utf16 = (body) => Buffer.from(body, "utf16le");
  const saved = [
    `\uFEFF${text}`,
    text.replaceAll("\n", "\r\n"),
    text.replaceAll("\n", "\r"),
    `%YAML 1.1\n---\n${text}...\n`,
    utf16(`\uFEFF${text}`),
    utf16(`\uFEFF${text}`).swap16(),
    utf16(text),
    text.trimEnd(),
  ];
  for (const content of saved) assert.deepEqual(values(content), { name: "Zoë", script: "one\ntwo\n", list: ["a"] });
  refuses(Buffer.from(text, "latin1"), /^v.yaml:1:9: is not UTF-8/);
});

test("documents of a values file merge, and empty ones count for nothing", () => {
  assert.deepEqual(values("---\n---\na: {b: 1, c: [1]}\n---\n# nothing\n---\na: {c: [2]}\n"), { a: { b: 1, c: [2] } });
  assert.deepEqual(values(""), {});
  refuses("hunter2\n", /^v.yaml:1:1: must hold a map of Helm values, not a single value$/);
});

test("a value that is no map cuts off the maps before it, and an undefined one is no value", () => {
  const layers = [{ a: { x: 1 }, b: { x: 1 } }, { a: null, b: undefined }, { a: { y: 2 } }, { a: { z: 3 } }];
  assert.deepEqual(mergeValues(...layers), { a: { y: 2, z: 3 }, b: { x: 1 } });
  assert.deepEqual(mergeValues(...layers.slice(0, 2)), { a: null, b: { x: 1 } });
});

test("a key of its own wins over a merged one, and an earlier merge over a later", () => {
  const read = values("a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc:\n  z: 3\n  <<: [*a, *b]\n");
  assert.deepEqual(read.c, { x: 1, z: 3, w: 2 });
});

test("lines inside brackets and quotes need no indentation, as in Helm", () => {
  const [layer] = layersOf('a:\n  b: [\n  1,\n2\n]\n  c: "x\ny"\n');
  assert.deepEqual(layer.value, { a: { b: [1, 2], c: "x y" } });
  assert.deepEqual(layer.locate(["a", "b", 0]).place, { file: "v.yaml", line: 3, column: 3 });
});

test("faults have their line and column, and quote nothing from the file", () => {
  refuses("a: 1\n---\nb:\n  c: 1\n  c: 2\n", /^v.yaml:5:3: the key "c" is already set in line 4/);
  refuses("a:\n\tb: 1\n", /^v.yaml:2:1: is not valid YAML: tab/);
  refuses('a: "open\nb: 1\n\nc: 2\n', /^v.yaml:2:1: .* quote or a bracket before this line/);
  refuses("a:\u00A01\nb: 2\n", /no-break space/);
  refuses("a:\n\u00A0\u00A0b: 2\n", /^v.yaml:2:1: has a no-break space/);
  refuses("```yaml\na: 1\n```\n", /^v.yaml:1:1: .*Markdown/);
  refuses("a: {{ image }}\n", /^v.yaml:1:\d+: .*template/);
  refuses("a: 9007199254740993\nb: .inf\n", /^v.yaml:1:4: is an integer beyond/, /^v.yaml:2:4: .inf is not a number/);
  for (const password of ["*hunter2", "!hunter2", "@hunter2", "x: hunter2", "!hunter2{ x"]) {
    assert.doesNotMatch(faultsOf(() => values(`password: ${password}\n`)).join(), /hunter2/);
  }
});

test("input past the limits is refused", () => {
  const levels = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`);
  refuses(["a0: &a0 x", ...levels].join("\n"), /aliases expand to more than/);
  refuses(`a: &a ${"x".repeat(1 << 20)}\nb: [${"*a,".repeat(20)}]`, /aliases expand to more than/);
  refuses("a: &a [*a]\n", /inside its own anchor/);
  refuses(`a: ${"[".repeat(100_000)}`, /nested more than 200 levels/);
  refuses(
    `a: &a ${"[".repeat(150)}${"]".repeat(150)}\nb: ${"[".repeat(150)}*a${"]".repeat(150)}`,
    /nested more than 200/,
  );
  refuses("#".repeat(LIMITS.fileBytes + 1), /^v.yaml: is larger than 16 MiB/);
});

test("a CRD file of several megabytes is within them, with its 64-bit bounds", () => {
  const field = (n) => `    f${n}:\n      description: ${"word ".repeat(60)}\n      maximum: 9223372036854775807\n`;
  const text = `kind: CustomResourceDefinition\nspec:\n  properties:\n${Array.from({ length: 10_000 }, (_, n) => field(n)).join("")}`;
  assert.ok(text.length > 3_000_000);
  assert.equal(objects(text)[0].spec.properties.f9999.maximum, 2 ** 63);
});

test("lists of objects are unwrapped, and an empty file is no order to delete", () => {
  const text = `kind: List
items:
- {apiVersion: v1, kind: A, metadata: {name: a, labels: null}}
---
{}
---
{"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "b"}}]}
---
{apiVersion: v1, kind: AllowList, metadata: {name: c}}
`;
  const expected = [
    ["A", "a"],
    ["Secret", "b"],
    ["AllowList", "c"],
  ];
  assert.deepEqual(
    objects(text),
    expected.map(([kind, name]) => ({ apiVersion: "v1", kind, metadata: { name } })),
  );
  exactly(
    faultsOf(() => objects("# gone\n")),
    /holds no objects/,
  );
});

test("__proto__ is a key like any other", () => {
  assert.deepEqual(Object.keys(values("__proto__: {polluted: 1}\n")), ["__proto__"]);
  assert.equal({}.polluted, undefined);
});

test("Helm's own output may repeat a key", () => {
  assert.deepEqual(parseDocuments("---\n# Source: a\n---\na: 1\na: 2\n", "manifest"), [{ a: 2 }]);
  assert.throws(() => parseDocuments("a: b: c", "manifest"), /manifest:1:5/);
});

test("what another YAML library writes is read back", () => {
  const leaf = fc.oneof(fc.string(), fc.integer(), fc.boolean(), fc.constant(null));
  const map = (value) => fc.dictionary(fc.stringMatching(/^k[\w./-]*$/), value, { noNullPrototype: true });
  const options = { version: "1.1", defaultStringType: "QUOTE_SINGLE", defaultKeyType: "PLAIN" };
  fc.assert(
    fc.property(map(fc.oneof(leaf, fc.array(leaf), map(leaf))), (value) => {
      assert.deepEqual(parseDocuments(stringify(value, options), "text"), [value]);
    }),
    { seed: 1 },
  );
});

test("any text gives documents or a clean error", () => {
  const pieces = fc.constantFrom(..."a|: |- |\n|  |[|]|{|}|,|\"|'|&x |*x|<<|? |---\n|!t |#|>|\t|%".split("|"));
  fc.assert(
    fc.property(fc.array(pieces, { maxLength: 14 }), (parts) => {
      try {
        parseDocuments(parts.join(""), "text");
      } catch (error) {
        assert.match(error.message, /^text:\d+:\d+: /);
      }
    }),
    { seed: 2, numRuns: 3000 },
  );
});
