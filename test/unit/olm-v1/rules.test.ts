import assert from "node:assert/strict";
import { createReadStream, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { test } from "node:test";
import * as fc from "fast-check";
import { parseCatalog } from "../../../components/olm-v1/content.ts";
import { checkMigration } from "../../../components/olm-v1/preflight/migration.ts";
import { chooseCatalog } from "../../../components/olm-v1/rules/catalogs.ts";
import { droppedApis, findPath } from "../../../components/olm-v1/rules/graph.ts";
import { conflictIn, judgeCatalog, judgeProgress } from "../../../components/olm-v1/rules/status.ts";
import { clusterCatalogSchema, extensionSchema } from "../../../components/olm-v1/schema.ts";
import { toPackages } from "../../../sandbox/olm/catalog/model.ts";
import { resolve } from "../../../sandbox/olm-v1/resolver.ts";
import { operator } from "../../support/catalog.ts";
import { FIXTURES } from "../../support/olm-v1-catalog.ts";
import { SCENARIOS } from "../../support/olm-v1-replay.ts";

const REPLY = join(FIXTURES, "catalog-reply.jsonl");
const packages = await parseCatalog(createReadStream(REPLY));

function path(name: string, wanted = {}, from?: string, known = packages.get(name)) {
  const installed = from && [...known.bundles.values()].find(({ version }) => version === from);
  const { hops, findings, selfCertified } = findPath(known, wanted, installed);
  const said = findings.map(({ message, guard }) => `${guard ? `(${guard}) ` : ""}${message}`).join("\n");
  return { hops: hops.map(({ version }) => version), said, selfCertified };
}

test("a catalog is read the same however it is cut into chunks", async () => {
  const odd = JSON.stringify({ schema: "olm.package", name: "odd", defaultChannel: "é", description: "a\u2028b" });
  const bytes = Buffer.from(`${readFileSync(REPLY, "utf8")}\n${odd}`);
  for (const size of [1, 7, 4096]) {
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    const read = await parseCatalog(Readable.from(chunks, { objectMode: false }));
    assert.equal(read.get("odd").defaultChannel, "é");
    read.delete("odd");
    assert.deepEqual(read, packages);
  }
  assert.equal(packages.size, 18);
});

test("the path follows the channel's edges, and the default channel unless another is named", () => {
  for (const [name, wanted, from, hops] of [
    ["birch", {}, undefined, ["1.3.0"]],
    ["birch", { channel: "4.10" }, undefined, ["1.1.0"]],
    ["birch", { version: "2.0.0" }, undefined, ["2.0.0"]],
    ["birch", { version: ">=1.0.0 <1.3.0" }, "1.0.0", ["1.1.0", "1.2.0"]],
    ["birch", { version: "1.3.0" }, "1.0.0", ["1.1.0", "1.2.0", "1.3.0"]],
    ["birch", { channel: "candidate" }, "1.3.0", ["2.0.0"]],
    ["birch", {}, "2.0.0", []],
    ["birch", { version: "1.1.0" }, "1.1.0", []],
    ["cedar", {}, "1.0.0", ["1.2.0"]],
    ["cedar", { version: "1.1.0" }, "1.0.0", ["1.1.0"]],
    ["dogwood-operator", { version: "2.7.x" }, undefined, ["2.7.1-202509010800"]],
    ["dogwood-operator", { version: "2.8.0" }, "2.7.0-4", ["2.7.1-202509010800", "2.8.0+202510011200"]],
  ])
    assert.deepEqual(
      path(name, wanted, from),
      { hops, said: "", selfCertified: undefined },
      JSON.stringify([name, wanted]),
    );
});

test("a deprecated head is not upgraded to unasked, and deprecations only warn", () => {
  assert.deepEqual(path("juniper", {}, "1.0.0").hops, ["1.1.0"]);
  const pinned = path("juniper", { version: "1.2.0" }, "1.0.0");
  assert.deepEqual(pinned.hops, ["1.1.0", "1.2.0"]);
  assert.match(pinned.said, /^Deprecated: juniper is retired.*\n.*no more updates.*\n.*1\.2\.0 is out of support/);
});

test("what OLM would retry for ever is refused, with the cure", () => {
  for (const [name, wanted, from, said] of [
    ["birch", { channel: "4.1" }, undefined, /^birch has no channel "4.1". Did you mean "4.10"/],
    ["birch", { version: "1.9.0" }, undefined, /^The channel stable .* no version 1.9.0. It has 1.3.0, 1.2.0/],
    ["birch", { channel: "4.10", version: "1.3.0" }, undefined, /It is in stable, candidate: set channel/],
    ["elm", {}, undefined, /^OLM v1 cannot install elm 1.0.0: it depends on the package fir. .*keelson:operators/],
    ["ginkgo", {}, undefined, /^OLM v1 cannot install .* supports only OwnNamespace/],
    ["birch", { version: "1.0.0" }, "1.2.0", /^\(skip-upgrade-graph\) birch runs 1.2.0, and 1.0.0 is older/],
    ["birch", { channel: "4.10" }, "1.3.0", /^\(skip-upgrade-graph\) birch runs 1.3.0, and 1.1.0 is older/],
    ["cedar", { channel: "detached" }, "1.1.0", /^\(skip-upgrade-graph\) .* no upgrade path from cedar 1.1.0 to 1.2.0/],
  ])
    assert.match(path(name, wanted, from).said, said);
});

test("every hop of a path is one that OLM's resolver takes", async () => {
  const edges = fc.array(fc.record({ skip: fc.nat(8), range: fc.nat(8), needs: fc.nat(6) }), {
    minLength: 2,
    maxLength: 8,
  });
  let hopsTaken = 0;
  const property = fc.asyncProperty(edges, fc.nat(), fc.nat(), async (list, a, b) => {
    const versions = list.map(({ skip, range, needs }, at) => ({
      version: `1.${at}.0`,
      skips: skip < at - 1 ? [`1.${skip}.0`] : undefined,
      skipRange: range < at ? `>=1.${range}.0 <1.${at}.0` : undefined,
      requires: needs === 0 ? { other: "*" } : undefined,
    }));
    const blobs = operator("p", { versions });
    const known = (
      await parseCatalog(
        Readable.from(
          blobs.map((blob) => `${JSON.stringify(blob)}\n`),
          { objectMode: false },
        ),
      )
    ).get("p");
    const [from, to] = [a, b].map((each) => `1.${each % list.length}.0`).sort();
    const { hops, said } = path("p", { version: to }, from, known);
    if (!versions.some(({ requires }) => requires)) assert.equal(said, "");
    if (said) return;
    assert.equal(hops.at(-1) ?? from, to);
    const sources = [{ name: "main", priority: 0, packages: toPackages(blobs) }];
    for (const [at, version] of hops.entries()) {
      const before = hops[at - 1] ?? from;
      assert.equal(
        resolve({ packageName: "p", version }, sources, { name: `p.v${before}`, version: before }).bundle.version,
        version,
      );
      hopsTaken++;
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
  assert.ok(hopsTaken > 50);
});

test("a kind that the new bundle lacks is foreseen", () => {
  const [first, second] = packages.get("spruce").bundles.values();
  assert.deepEqual(
    droppedApis(first, [second]).map(({ kind }) => kind),
    ["Cone"],
  );
  assert.deepEqual(droppedApis(first, [{ ...second, apis: [] }]), []);
});

const settled = (kind: string) =>
  SCENARIOS.flatMap(({ name, steps }) =>
    steps
      .flatMap((step) => step.settled ?? [])
      .filter((view) => view.kind === kind && !view.deleting)
      .map(({ generation, spec, status, ...view }) => {
        const conditions = Object.entries(status.conditions).map(([type, each]) => ({ type, ...each }));
        return {
          scenario: name,
          progress: status.conditions.Progressing,
          live: { metadata: { name: view.name, generation }, spec, status: { ...status, conditions } },
        };
      }),
  );

test("every recorded failure of an extension ends the wait with a cure, or is one that passes by itself", () => {
  const cures = new Map();
  for (const { scenario, progress, live } of settled("ClusterExtension")) {
    const verdict = judgeProgress(live);
    // A neighbour's catalog, or a namespace, which Keelson's selector and order rule out.
    const passes = /is not being served|multiple catalogs|namespaces .* not found/.test(progress.message);
    assert.equal(verdict.state, progress.reason === "Succeeded" ? "ready" : passes ? "waiting" : "failed", scenario);
    if (verdict.state === "failed") cures.set(scenario, verdict.message.split("\n").at(-1));
    assert.equal(judgeProgress({ ...live, metadata: { ...live.metadata, generation: 99 } }).state, "waiting");
  }
  for (const [scenario, cure] of Object.entries({
    "bundle-unpullable": /mirrored/,
    "crd-unsafe-upgrade": /crdUpgradeSafety: None/,
    "delete-with-finalizer": /finalizers/,
    dependency: /keelson:operators/,
    "pin-several-hops": /next one in the channel/,
    "unsupported-mode": /keelson:operators/,
    "upgrade-fails": /delete that object/,
    "v0-crd-exists": /Do not delete a CRD/,
    "v0-to-v1-fails": /ResourceQuota/,
    "webhook-no-cert-manager": /cert-manager/,
    "wrong-package": /spelling/,
  }))
    assert.match(cures.get(scenario), cure, scenario);
});

test("a catalog is ready only while it serves its current image", () => {
  const states = settled("ClusterCatalog").map(({ progress, live }) => {
    const isFine = progress.reason === "Succeeded" && live.spec.availabilityMode === "Available";
    const verdict = judgeCatalog("main", live);
    assert.equal(verdict.state, isFine ? "ready" : "failed");
    return verdict.message;
  });
  for (const said of [/still serves its earlier content/, /not an index image/, /switched off/])
    assert.ok(
      states.some((message) => said.test(message)),
      String(said),
    );
});

test("the object in an install's way is found in OLM's words and in Helm's", () => {
  assert.deepEqual(conflictIn("x: ServiceAccount 'a' already exists in namespace 'n' and cannot"), {
    kind: "ServiceAccount",
    name: "a",
    namespace: "n",
  });
  assert.deepEqual(conflictIn('install: ClusterRole "a:b" in namespace "" exists and cannot be imported into'), {
    kind: "ClusterRole",
    name: "a:b",
    namespace: undefined,
  });
});

test("a catalog is always chosen, and never guessed among several", () => {
  const live = {
    spec: { source: { catalog: { selector: { matchLabels: { "olm.operatorframework.io/metadata.name": "b" } } } } },
  };
  assert.equal(chooseCatalog({}, undefined, ["a"]), "a");
  assert.equal(chooseCatalog({}, undefined, ["a", "operatorhubio"]), "operatorhubio");
  assert.equal(chooseCatalog({}, live, ["a", "b", "operatorhubio"]), "b");
  assert.throws(() => chooseCatalog({}, undefined, ["a", "b"]), /Set catalog to one of .*: a, b/);
  assert.throws(() => chooseCatalog({}, undefined, []), /keelson:clusterCatalogs/);
});

test("a migration is refused for all that the recordings do not cover", () => {
  const goal = { name: "p", package: "p", namespace: "n", owner: "o", label: "l", allow: [] };
  const csvOf = (name, { spec = {}, annotations = {}, properties = [], phase = "Succeeded" } = {}) => {
    const all = [{ type: "olm.package", value: { packageName: name, version: "1.0.0" } }, ...properties];
    const marks = {
      "operatorframework.io/properties": JSON.stringify({ properties: all }),
      "olm.targetNamespaces": "",
      ...annotations,
    };
    return {
      metadata: { name: `${name}.v1`, namespace: "n", annotations: marks },
      spec: { version: "1.0.0", ...spec },
      status: { phase },
    };
  };
  const needs = (packageName) => ({
    properties: [{ type: "olm.package.required", value: { packageName, versionRange: ">=1.0.0" } }],
  });
  const check = (csvs, keys = {}, config = undefined) =>
    checkMigration(
      { ...goal, ...keys },
      { namespace: "n", csvs, groups: [], plans: [], subscriptions: [] },
      { metadata: {}, spec: { name: "p", config } },
    );
  const { version, findings } = check([csvOf("p")], { version: "1.x" }, {});
  assert.deepEqual([version, findings.map(({ guard }) => guard)], ["1.0.0", ["migrate"]]);
  for (const [result, reason] of [
    [check([csvOf("p", { spec: { webhookdefinitions: [{ type: "x" }] } })]), /it has webhooks/],
    [check([csvOf("p", { spec: { apiservicedefinitions: { owned: [{ name: "x" }] } } })]), /APIService/],
    [check([csvOf("p", needs("q"))]), /depends on other operators/],
    [check([csvOf("p"), csvOf("q", needs("p"))]), /q.v1 depends on it/],
    [check([csvOf("p")], {}, { env: [{ name: "A", value: "b" }] }), /it has config/],
    [check([csvOf("p", { annotations: { "olm.targetNamespaces": "n" } })]), /watches only n/],
    [check([csvOf("p", { phase: "Failed" })]), /is Failed: repair it first/],
    [check([csvOf("p")], { namespace: "m" }), /keep that namespace/],
    [check([csvOf("p")], { version: "1.1.0" }), /it runs 1.0.0: set version to that/],
    [check([csvOf("p"), csvOf("p")]), /still upgrading/],
  ]) {
    assert.match(result.findings[0].message, reason);
    assert.deepEqual([result.version, result.findings[0].guard], [undefined, undefined]);
  }
});

test("versions and images that OLM would misread or refuse are faults of the config", () => {
  const takes = (version) => extensionSchema.safeParse({ namespace: "n", version }).success;
  for (const version of ["1.4.2", "2.7.0-4", "2.8.0+2025", "1.4.x", ">=1.4.0 <2.0.0", "~1.4.2"])
    assert.ok(takes(version), version);
  for (const version of ["1.1", 1.1, "1", "v1.4.2", "birch.v1.1.0", "latest", ""])
    assert.ok(!takes(version), String(version));
  const digest = `r.example.com:5000/a/index@sha256:${"a".repeat(64)}`;
  const accepts = (keys) => clusterCatalogSchema.safeParse(keys).success;
  for (const keys of [{ image: "quay.io/a/b:v4.20", pollInterval: "1h" }, { image: digest }]) assert.ok(accepts(keys));
  for (const keys of [
    { image: "r.example.com/index" },
    { image: "r.example.com:5000/index" },
    { image: "index:1" },
    { image: digest, pollInterval: "5m" },
    { image: "a.io/b:1", pollInterval: "90s" },
  ])
    assert.ok(!accepts(keys), JSON.stringify(keys));
});
