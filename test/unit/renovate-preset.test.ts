import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import jsonata from "jsonata";
import { parse } from "yaml";
import { PLUGINS } from "../../components/cni/plugin.ts";
import { OVN_CHART } from "../../components/ovn/schema.ts";

const preset = JSON.parse(readFileSync(new URL("../../renovate-preset.json", import.meta.url), "utf8"));
const [manager] = preset.customManagers;

/** Renovate gives each query the list of a file's documents. */
async function found(text) {
  const results = await Promise.all(manager.matchStrings.map((query) => jsonata(query).evaluate([parse(text)])));
  return results
    .flatMap((result) => result ?? [])
    .map(
      ({ datasource, registryUrl = "-", depName, currentValue }) =>
        `${datasource} ${registryUrl} ${depName} ${currentValue}`,
    );
}

test("it reads stack files and shared files, and not the project's own file", () => {
  const matches = (file) => manager.managerFilePatterns.some((pattern) => new RegExp(pattern.slice(1, -1)).test(file));
  const files = ["Pulumi.prod.yaml", "infra/Pulumi.eu.west.yml", "stacks/base.yaml", "Pulumi.yaml", "values/web.yaml"];
  assert.deepEqual(files.map(matches), [true, true, true, false, false]);
});

test("it finds a release's chart in any order and style, and nothing that it cannot update", async () => {
  const stack = `
config:
  keelson:releases:
    block:
      values: { chart: { repo: "https://decoy.example.com", name: decoy, version: 9.9.9 } }
      chart:
        version: v1.2.3 # pinned
        name: a
        repo: https://example.com/charts
    flow: { chart: { name: "oci://ghcr.io/org/b", version: '2.0.0-rc.1' } }
    digest: { chart: { name: "oci://ghcr.io/org/c@sha256:abc", version: 1.0.0 } }
    variable: { chart: { repo: "https://example.com", name: d, version: "\${vars.d}" } }
    mirrored: { chart: { repo: "https://\${vars.mirror}", name: e, version: 1.0.0 } }
    inherited: { chart: { version: 1.0.0 } }
    number: { chart: { repo: "https://example.com", name: f, version: 1.1 } }
    local: { chart: { path: charts/g } }
    off: { enabled: false }
    unset:
  keelson:operators:
    metallb: { version: 4.16.0 }
`;
  assert.deepEqual(await found(stack), [
    "helm https://example.com/charts a v1.2.3",
    "docker - ghcr.io/org/b 2.0.0-rc.1",
  ]);
  assert.deepEqual(await found("encryptionsalt: abc"), []);
});

test("a shared file may leave out config and the prefix", async () => {
  const releases = '{ a: { chart: { repo: "https://example.com", name: a, version: 1.0.0 } } }';
  for (const text of [`releases: ${releases}`, `keelson:releases: ${releases}`, `config: { releases: ${releases} }`])
    assert.deepEqual(await found(text), ["helm https://example.com a 1.0.0"], text);
});

test("the pod network and OVN have Keelson's default charts, unless the stack names others", async () => {
  for (const { name, chart } of PLUGINS) {
    const stack = `config: { "keelson:cni": { plugin: ${name}, chart: { version: 1.0.0 } } }`;
    assert.deepEqual(await found(stack), [`helm ${chart.repo} ${chart.name} 1.0.0`]);
  }
  assert.deepEqual(await found("ovn: { chart: { version: 1.0.0 } }"), [
    `helm ${OVN_CHART.repo} ${OVN_CHART.name} 1.0.0`,
  ]);
  const mirrored = 'cni: { plugin: cilium, chart: { repo: "https://example.com", version: 1.0.0 } }';
  assert.deepEqual(await found(mirrored), ["helm https://example.com cilium 1.0.0"]);
});
