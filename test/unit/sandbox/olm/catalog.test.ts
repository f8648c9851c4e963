import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { stringify } from "yaml";
import { Images, loadDirs } from "../../../../sandbox/olm/catalog/images.ts";
import { toPackages } from "../../../../sandbox/olm/catalog/model.ts";
import { parseBlobs } from "../../../../sandbox/olm/catalog/parse.ts";
import { DEFAULT_IMAGE } from "../../../../sandbox/olm/knobs.ts";
import { parseSelector } from "../../../../sandbox/olm/packages/manifest.ts";
import { operator, writeCatalog } from "../../../support/catalog.ts";

const lines = (blobs) => blobs.map((blob) => JSON.stringify(blob)).join("\n");
const chainOf = (packages, name) => packages.get(name).channels[0].chain.map(({ bundle }) => bundle.version);

test("JSON lines, indented JSON and YAML give the same blobs, whatever their strings hold", () => {
  const blobs = fc.array(
    fc.record({ schema: fc.string(), text: fc.string({ unit: fc.constantFrom(...'{}"\\\n a') }) }),
  );
  fc.assert(
    fc.property(blobs, (generated) => {
      const expected = generated.map((blob) => ({ ...blob }));
      const indented = expected.map((blob) => JSON.stringify(blob, null, 2)).join("");
      const yaml = expected.map((blob) => `---\n${stringify(blob, { defaultStringType: "QUOTE_DOUBLE" })}`).join("");
      for (const text of [lines(expected), indented, yaml, yaml.replaceAll("\n", "\r")])
        assert.deepEqual(parseBlobs(text), expected);
    }),
    { seed: 1 },
  );
});

test("a file saved on Windows is read, and hidden and foreign files are not", () => {
  const dir = writeCatalog([]);
  writeFileSync(join(dir, "index.JSON"), `\uFEFF${lines(operator("oar")).replaceAll("\n", "\r\n")}\r\n`);
  writeFileSync(join(dir, "._index.json"), "\0");
  writeFileSync(join(dir, "README.md"), "# Catalog");
  assert.deepEqual([...loadDirs([dir]).keys()], ["oar"]);
});

test("a file that is cut short is named", () => {
  const dir = writeCatalog([]);
  writeFileSync(join(dir, "cut.json"), lines(operator("oar")).slice(0, -5));
  assert.throws(() => loadDirs([dir]), /The catalog in .* cannot be used: cut\.json: /);
  writeFileSync(join(dir, "cut.json"), "");
  assert.throws(() => loadDirs([dir]), /cut\.json: the file is empty/);
});

test("an invalid package is refused with the reason", () => {
  const [declaration, channel, bundle] = operator("oar");
  for (const [blobs, reason] of [
    [[channel, bundle], /package oar: needs one olm.package entry, and has 0/],
    [[declaration, channel], /channel stable lists oar.v1.0.0, which is not one of its bundles/],
    [[{ ...declaration, defaultChannel: "fast" }, channel, bundle], /defaultChannel fast is not one of its channels/],
    [[declaration, { ...channel, name: 4.1 }, bundle], /channel name 4.1 is not text: put it in quotes/],
    [[declaration, channel, { ...bundle, properties: [] }], /bundle oar.v1.0.0 needs an olm.package property/],
    [operator("oar", { versions: ["1.0.0", { version: "2.0.0", replaces: null }] }), /has: oar.v1.0.0, oar.v2.0.0/],
  ])
    assert.throws(() => toPackages(blobs), reason);
});

test("a channel runs from its head down, without what is skipped", () => {
  const versions = ["1.0.0", "1.1.0", { version: "1.2.0", replaces: "1.0.0", skips: ["1.1.0"] }, "1.3.0"];
  assert.deepEqual(chainOf(toPackages(operator("oar", { versions })), "oar"), ["1.3.0", "1.2.0", "1.0.0"]);
});

test("the demo catalog's bundles get manifests from their properties", () => {
  const packages = loadDirs([join(import.meta.dirname, "../../../../sandbox/catalog")]);
  const headOf = (name) => packages.get(name).channels[0].chain[0].bundle;
  assert.deepEqual(chainOf(packages, "sextant"), ["1.3.0", "1.2.0", "1.1.0", "1.0.0"]);
  assert.equal(headOf("ballast").manifests[1].metadata.name, "ballasts.demo.keelson.dev");
  const modes = headOf("lighthouse").csv.spec.installModes.filter(({ supported }) => supported);
  assert.deepEqual(modes, [{ type: "AllNamespaces", supported: true }]);
});

test("a layer takes the place of a package, and can hide it from the package server", () => {
  const images = new Images(toPackages([...operator("oar"), ...operator("keel")]));
  images.setLayer("one", { catalog: lines(operator("oar", { versions: ["2.0.0"] })), advertised: "" });
  assert.deepEqual(chainOf(images.get(DEFAULT_IMAGE).packages, "oar"), ["2.0.0"]);
  assert.deepEqual([...images.get(DEFAULT_IMAGE).advertised.keys()], ["keel"]);
  images.setLayer("one");
  assert.deepEqual(chainOf(images.get(DEFAULT_IMAGE).advertised, "oar"), ["1.0.0"]);
  assert.equal(images.get("images.invalid/other"), undefined);
});

test("selectors are read as Kubernetes reads them", () => {
  const labels = { catalog: "a", "catalog-namespace": "olm" };
  for (const text of ["", "catalog=a", "catalog==a,catalog-namespace!=x", "catalog in (b, a),!other", "catalog"])
    assert.equal(parseSelector(text)(labels), true, text);
  for (const text of ["catalog=b", "catalog notin (a,b)", "!catalog", "catalog=a,other"])
    assert.equal(parseSelector(text)(labels), false, text);
  assert.throws(() => parseSelector("catalog ~ a"), /unable to parse/);
});
