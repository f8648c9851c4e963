import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";
import { installPlugins } from "../../sandbox/pulumi/plugins.ts";
import { chartFiles } from "../support/chart.ts";
import { inDirectory, npm, PROVIDER_SDK, packed, snapshot } from "../support/package.ts";
import { writeFiles } from "../support/project.ts";
import { run } from "../support/run.ts";
import { ROOT, startSandbox } from "../support/sandbox.ts";
import { succeeds } from "../support/stack.ts";

// A program of someone else's. The second cluster's kubeconfig is another resource's output, unknown in a first preview.
const PROGRAM = `
import { readFileSync } from "node:fs";
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { Manifests, Operator, Release } from "pulumi-keelson";

const east = new k8s.Provider("east", { kubeconfig: process.env.EAST });
const made = new k8s.core.v1.ConfigMap("stands-for-a-new-cluster", { metadata: { namespace: "default" } }, { provider: east });
const kubeconfig = made.metadata.uid.apply(() => readFileSync(process.env.WEST ?? "", "utf8"));
const west = new k8s.Provider("west", { kubeconfig });

const label: pulumi.ResourceTransform = ({ type, props, opts }) =>
  type.endsWith(":ConfigMap") ? { props: { ...props, data: { ...props.data, adjusted: "yes" } }, opts } : undefined;

export const versions = Object.entries({ east, west }).map(([name, provider]) => {
  const operator = new Operator(\`\${name}-sextant\`, { package: "sextant", namespace: "sextant", version: "1.1.0" }, { provider });
  new Release(\`\${name}-web\`, { release: "web", namespace: "web", chart: { path: "charts/web" }, values: { settings: { csv: operator.csv } } }, { provider });
  const objects = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "notes", namespace: "default" }, data: { cluster: name } }];
  new Manifests(\`\${name}-notes\`, { objects }, { provider, dependsOn: [operator], transforms: [label] });
  return operator.version;
});
`;

let east;
let west;
let source;

before(async () => {
  [east, west] = await Promise.all([1, 2].map(() => startSandbox({ nodes: 1, network: true })));
  source = await snapshot(east.dir);
});
after(() => Promise.all([east.stop(), west.stop()]));

async function consumerOf(dependency) {
  const dir = mkdtempSync(join(east.dir, "consumer-"));
  writeFiles(dir, {
    "package.json": JSON.stringify({ type: "module" }),
    "Pulumi.yaml": { name: "consumer", main: "index.ts", runtime: { name: "nodejs", options: { typescript: false } } },
    "index.ts": PROGRAM,
    ...chartFiles("charts/web"),
  });
  await npm(dir, "install", PROVIDER_SDK, dependency);
  assert.match(
    (await inDirectory(dir, "node_modules/.bin/keelson", "check", join(ROOT, "Pulumi.prod.yaml"))).output,
    /ok/,
  );
  return dir;
}

function pulumiIn(cwd, ...args) {
  installPlugins(east.env.PULUMI_HOME);
  // No ambient cluster: everything must follow the caller's providers.
  const env = { ...east.env, KUBECONFIG: join(cwd, "none"), EAST: east.kubeconfig, WEST: west.kubeconfig };
  return run("pulumi", ["--non-interactive", ...args], { cwd, env }).then(succeeds);
}

test("the package, from npm pack and from git, runs two clusters and shares one state", async () => {
  const fromGit = await consumerOf(`git+${pathToFileURL(source)}`);
  const project = mkdtempSync(join(east.dir, "project-"));
  await inDirectory(project, join(fromGit, "node_modules/.bin/keelson"), "init");
  const { dependencies } = JSON.parse(readFileSync(join(project, "package.json"), "utf8"));
  assert.equal(dependencies["pulumi-keelson"], `git+${pathToFileURL(source)}`);

  await pulumiIn(fromGit, "stack", "init", "both");
  await pulumiIn(fromGit, "up", "--yes");
  for (const [cluster, sandbox] of Object.entries({ east, west })) {
    assert.deepEqual((await sandbox.get("ConfigMap", "notes", "default")).data, { cluster, adjusted: "yes" });
    assert.match((await sandbox.get("ConfigMap", "web", "web")).data.settings, /sextant.v1.1.0/);
  }

  const fromPack = await consumerOf(await packed(source));
  const strict = ["--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node", "index.ts"];
  await inDirectory(fromPack, join(ROOT, "node_modules/.bin/tsc"), ...strict);

  // The first directory is gone, so nothing in the state can lean on it.
  renameSync(join(fromGit, "Pulumi.both.yaml"), join(fromPack, "Pulumi.both.yaml"));
  renameSync(fromGit, `${fromGit}-moved`);
  await pulumiIn(fromPack, "up", "--yes", "--skip-preview", "--refresh", "--expect-no-changes", "--stack", "both");
  await pulumiIn(fromPack, "destroy", "--yes", "--skip-preview", "--stack", "both");
  for (const sandbox of [east, west]) assert.deepEqual(await sandbox.get("Subscription"), []);
});
