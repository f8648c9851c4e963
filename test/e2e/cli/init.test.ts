import assert from "node:assert/strict";
import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { installPlugins } from "../../../sandbox/pulumi/plugins.ts";
import { chartFiles } from "../../support/chart.ts";
import { npm, PROVIDER_SDK, packed, snapshot } from "../../support/package.ts";
import { writeFiles } from "../../support/project.ts";
import { run } from "../../support/run.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { fails, succeeds } from "../../support/stack.ts";

test("from an empty directory through init, import cluster and up, with the installed package", async (t) => {
  const sandbox = await startSandbox({ olm: false, nodes: 1, network: true });
  t.after(() => sandbox.stop());
  const cwd = mkdtempSync(join(sandbox.dir, "platform-"));
  const inProject = (program, ...args) => run(program, args, { cwd, env: { ...sandbox.env, NO_COLOR: "1" } });
  const keelson = (...args) => inProject("node_modules/.bin/keelson", ...args);
  installPlugins(sandbox.env.PULUMI_HOME);

  await npm(cwd, "install", PROVIDER_SDK, await packed(await snapshot(sandbox.dir)));
  assert.doesNotMatch(succeeds(await keelson("init", "--stack", "prod", "--workflows")).stdout, /npm install/);
  const [, schema] = /\$schema=(\S+)/.exec(readFileSync(join(cwd, "Pulumi.prod.yaml"), "utf8"));
  assert.ok(JSON.parse(readFileSync(join(cwd, schema), "utf8")).properties.config);

  writeFiles(cwd, chartFiles("charts/web"));
  await sandbox.helm(
    "install",
    "web",
    join(cwd, "charts/web"),
    "-n",
    "web",
    "--create-namespace",
    "--set",
    "replicas=2",
  );
  const before = await sandbox.get("Deployment", "web", "web");
  const { config } = parse(succeeds(await keelson("import", "cluster", "--chart", "web=charts/web")).stdout);
  writeFiles(cwd, {
    "base.yaml": { manifests: { site: { namespace: "web", files: ["manifests"] } } },
    "manifests/site.yaml": {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "site" },
      data: { at: "${vars.at}" },
    },
    "Pulumi.prod.yaml": { config: { ...config, "keelson:extends": ["base.yaml"], "keelson:vars": { at: "north" } } },
  });
  succeeds(await keelson("check"));
  succeeds(await inProject("pulumi", "stack", "init", "prod"));
  assert.match(
    succeeds(await keelson("up", "prod", "--yes")).stdout,
    /web\/web \(web 1.0.0\) exists and is adopted.*site: ready/s,
  );
  assert.equal((await sandbox.get("Deployment", "web", "web")).metadata.generation, before.metadata.generation);
  assert.deepEqual((await sandbox.get("ConfigMap", "site", "web")).data, { at: "north" });

  const unread = {
    'require("pulumi-keelson");': /keelson:releases.*does not read.*pulumi-keelson\/program/,
    'module.exports = require("pulumi-keelson/program");': /Pulumi did not run it/,
  };
  for (const [program, refusal] of Object.entries(unread)) {
    writeFiles(cwd, { "index.cjs": program });
    fails(await inProject("pulumi", "up", "--yes", "--skip-preview"), refusal);
  }
  assert.equal((await sandbox.get("Deployment", "web", "web")).metadata.uid, before.metadata.uid);
  assert.ok(await sandbox.get("ConfigMap", "site", "web"));
});
