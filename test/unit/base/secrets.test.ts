import assert from "node:assert/strict";
import { test } from "node:test";
import { withGivenSecrets } from "../../../cli/import/cluster/command.ts";
import { importSurveyed } from "../../../cli/import/cluster/convert.ts";
import { givenSecrets, secretsAnnotation } from "../../../components/addon/annotations.ts";
import { secretOutputs } from "../../../components/addon/secret-outputs.ts";
import { SecretText } from "../../../components/base/secrets.ts";
import { revealed } from "../../../components/base/values.ts";
import { encodeRecord } from "../../../components/helm/records.ts";
import { judgeImport, withPathHashes } from "../../../components/helm/rules/secrets.ts";
import { judgeTakeover } from "../../../components/helm/rules/takeover.ts";

import { crdFor } from "../../support/chart.ts";

const stated = { host: "example.com", env: [{ name: "GREETING", value: new SecretText("marker-${vars.x}") }] };
const values = revealed(stated);
const UNMARKED = "Keelson keelson/test digest 1a2b3c4d";
const MARKED = withPathHashes(UNMARKED, { live: undefined, values: stated });
const health = { ready: true, message: "" };
const printed = (surveyed): string =>
  JSON.stringify(importSurveyed(surveyed, { stated: new Map(), repositoriesOf: () => [] }));

test("marks upgrade a release at rest only when a value has become secret", () => {
  const atRest = (description: string, now) =>
    withPathHashes(description, { live: { description }, values: now, atRest: true });
  assert.match(MARKED, /^Keelson keelson\/test digest 1a2b3c4d:\w{6}$/);
  assert.equal(atRest(UNMARKED, stated), UNMARKED);
  assert.equal(atRest(MARKED, stated), MARKED);
  assert.equal(atRest(MARKED, values), MARKED);
  assert.equal(atRest(`${UNMARKED}:`, stated), MARKED);
});

test("an import is refused for secrets of any name, and no refusal prints them", () => {
  const live = { name: "web", namespace: "web", chartName: "web", values, chartValues: {}, description: "" };
  assert.deepEqual(judgeImport(live, values), []);
  assert.match(judgeImport(live, stated)[0].message, /: env.0.value\./);
  assert.equal(judgeImport({ ...live, description: MARKED }, {}).length, 1);
  for (const description of [MARKED, UNMARKED]) {
    const findings = JSON.stringify(
      judgeTakeover({ ...live, description }, { chartName: "web", defaults: {}, stated: {} }),
    );
    assert.match(findings, /secrets.env_0_value/);
    assert.doesNotMatch(findings, /marker/);
  }
});

test("import cluster leaves out a release's secrets, and all its text where nothing tells which they are", async () => {
  let uid = 0;
  const imported = async (...revisions: [status: string, description: string][]): Promise<string> => {
    const records = revisions.map(([status, description], index) => ({
      metadata: { name: `v${index}`, uid: `${uid++}`, labels: { status, version: `${index}` } },
      data: encodeRecord({ name: "web", namespace: "web", info: { status, description }, config: values }),
    }));
    const read = {
      list: async () => records,
      get: async (_, { name }) => records.find((it) => it.metadata.name === name),
    };
    const release = { name: "web", namespace: "web" };
    return printed(
      await withGivenSecrets(read, [{ section: "cni", name: "cni", health, release, config: { values } }]),
    );
  };
  for (const text of [
    await imported(["deployed", MARKED]),
    await imported(["superseded", MARKED], ["deployed", "Upgrade complete"]),
  ]) {
    assert.doesNotMatch(text, /marker/);
    assert.match(text, /example.com.*was given to Keelson as a secret/);
  }
  assert.doesNotMatch(await imported(["deployed", UNMARKED]), /marker|example.com/);
  assert.doesNotMatch(await imported(["deployed", MARKED], ["failed", "Upgrade failed"]), /marker|example.com/);
  assert.match(await imported(["deployed", "Install complete"]), /example.com/);
});

test("import cluster leaves out the secrets of an operator's config", () => {
  const imported = (annotations: object): string => {
    const secrets = givenSecrets(
      { metadata: { annotations: { "keelson/stack": "keelson/test", ...annotations } } },
      values,
    );
    return printed([{ section: "operators", name: "db", health, config: { config: values }, secrets }]);
  };
  const text = imported(secretsAnnotation("Subscription", { config: stated }));
  assert.doesNotMatch(text, /marker/);
  assert.match(text, /example.com/);
  assert.doesNotMatch(imported({}), /marker|example.com/);
});

test("outputs are secret where others have written, and stay readable elsewhere", () => {
  const manifest = { apiVersion: "apps/v1", kind: "Deployment", metadata: {}, spec: {} };
  const ours = (...managedFields: object[]) => ({
    metadata: { annotations: { "keelson/instance": "1" }, managedFields },
  });
  const own = { manager: "pulumi-kubernetes-1a2b", fieldsV1: { "f:spec": {} } };
  const controller = { manager: "kube-controller-manager", subresource: "status", fieldsV1: { "f:metadata": {} } };
  assert.deepEqual(secretOutputs(manifest, undefined), []);
  assert.deepEqual(secretOutputs(manifest, ours(own, controller)), ["status"]);
  assert.deepEqual(secretOutputs(manifest, ours(own, { ...own, manager: "kubectl-set" })), ["spec"]);
  assert.deepEqual(secretOutputs(manifest, { metadata: {} }), ["metadata", "spec"]);
  assert.deepEqual(secretOutputs({ ...manifest, spec: stated }, undefined), ["metadata"]);
  assert.deepEqual(secretOutputs(crdFor("Widget"), { metadata: {} }), ["metadata"]);
});
