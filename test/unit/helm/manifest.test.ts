import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { parseDocuments } from "../../../components/config/yaml/documents.ts";
import { parseManifest } from "../../../components/helm/manifest.ts";

const HEAD = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n";
const METADATA = "metadata:\n  name: widgets.example.com\n";

test("a manifest gives the same objects, in whatever order and style a CRD states its parts", () => {
  const spec = fc.constantFrom(
    "spec:\n  group: example.com\n\n# a comment\n  scope: Cluster\n",
    "spec: { group: example.com }\n",
    'spec:\n  group: "two\nlines"\n',
    "spec:\n  text: |+\n    spec:\n    kind: Other\n\n",
  );
  const parts = fc.tuple(spec, fc.constantFrom("", "status:\n  storedVersions: []\n"));
  const crd = parts.chain((more) => fc.shuffledSubarray([HEAD, METADATA, ...more], { minLength: 4 }));
  fc.assert(
    fc.property(fc.array(crd, { minLength: 1, maxLength: 3 }), (documents) => {
      const text = documents.map((each) => `---\n# Source: chart/crd.yaml\n${each.join("")}`).join("");
      assert.deepEqual(parseManifest(text, "test"), parseDocuments(text, "test"));
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a CRD's spec is not parsed until it is read", () => {
  const [crd] = parseManifest(`${HEAD}${METADATA}spec:\n  group: [unclosed\n`, "test");
  assert.equal(crd.metadata.name, "widgets.example.com");
  assert.throws(() => crd.spec, /not valid YAML/);
});
