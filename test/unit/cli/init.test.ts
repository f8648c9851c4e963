import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { directoryWith, keelson } from "../../support/cli.ts";
import { fails, succeeds } from "../../support/stack.ts";

const SOURCE = "git+https://example.com/keelson.git#v1";
const read = (cwd, file) => readFileSync(join(cwd, file), "utf8");

test("an empty directory becomes a project that passes check, and gets its workflows later", async () => {
  const cwd = directoryWith();
  const first = succeeds(await keelson(["init", "--from", SOURCE], { cwd }));
  assert.match(first.stdout, /created +Pulumi.dev.yaml.*npm install\n/s);
  assert.doesNotMatch(first.stdout, /warning/);
  assert.equal(JSON.parse(read(cwd, "package.json")).dependencies["pulumi-keelson"], SOURCE);
  assert.match(succeeds(await keelson(["check"], { cwd })).stdout, /Pulumi.dev.yaml: ok/);

  assert.match(succeeds(await keelson(["init", "--workflows"], { cwd })).stdout, /kept +package.json/);
  for (const workflow of readdirSync(join(cwd, ".github/workflows"))) {
    const [, action] = /uses: \.\/(\S+)/.exec(read(cwd, `.github/workflows/${workflow}`));
    assert.match(read(cwd, `${action}/action.yaml`), /using: composite/);
  }
});

test("nothing is overwritten, and what is left to do is said", async () => {
  const files = {
    "package.json": "{}",
    "Pulumi.yaml": "name: other\nruntime: nodejs\n",
    "Pulumi.prod.yaml": "config: {}\n",
    ".gitignore": "mine\n",
  };
  const cwd = directoryWith(files);
  const { stdout } = succeeds(await keelson(["init", "--from", SOURCE], { cwd }));
  for (const [file, text] of Object.entries(files)) assert.equal(read(cwd, file), text);
  assert.match(stdout, /Pulumi.yaml does not start Keelson yet/);
  assert.ok(stdout.includes(`npm install '${SOURCE}'`));
  assert.ok(!readdirSync(cwd).includes("Pulumi.dev.yaml"));
});

test("a bad name is refused before anything is written", async () => {
  const cwd = directoryWith();
  fails(await keelson(["init", "--stack", "../up"], { cwd }), /--stack must be .*\(found "..\/up"\)/);
  assert.deepEqual(readdirSync(cwd), []);
});

test("the entry point is of the module type that Pulumi will load it as", async () => {
  for (const [manifest, main] of [
    ["{}", "index.cjs"],
    ['{ "type": "module" }', "index.mjs"],
  ]) {
    const cwd = directoryWith({ "package.json": manifest });
    succeeds(await keelson(["init", "--from", SOURCE], { cwd }));
    assert.ok(read(cwd, "Pulumi.yaml").includes(`main: ${main}`));
    assert.match(read(cwd, main), main.endsWith("cjs") ? /^module.exports = require/ : /^export \{ default \}/);
  }
});
