import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { startRun } from "../../support/run.ts";
import { ROOT, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, succeeds } from "../../support/stack.ts";

const configMap = (name, namespace) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace } });
const signal = { kind: "ConfigMap", name: "signal", namespace: "default", jsonPath: ".data.state", equals: "go" };
const addons = {
  first: { objects: [configMap("first", "default")] },
  second: { dependsOn: ["first"], objects: [configMap("second", "default")], ready: [signal] },
  third: { dependsOn: ["second"], objects: [configMap("third", "default")] },
};

let sandbox;
let stack;
before(async () => {
  sandbox = await startSandbox({ apiOnly: true });
  stack = await createStack(sandbox, { "keelson:manifests": addons });
});
after(() => sandbox.stop());

const up = (...args) =>
  startRun(process.execPath, [join(ROOT, "cli/main.ts"), "up", stack.name, "--yes", ...args], {
    cwd: stack.dir,
    env: stack.env,
  });
const updates = async () => JSON.parse((await stack.pulumi("stack", "history", "--json")).stdout).length;

test("--only changes the named add-on alone", async () => {
  const { stdout } = succeeds(await up("--only", "first").done);
  assert.match(stdout, /ConfigMap default\/first is created.*Left for a later run: second, third\..*first: ready/s);
  assert.doesNotMatch(stdout, /default\/second/);
  const names = (await sandbox.get("ConfigMap", undefined, "default")).map(({ metadata }) => metadata.name);
  assert.deepEqual(
    names.filter((name) => name in addons),
    ["first"],
  );
});

test("an error is said once, before the add-ons that it held up", async () => {
  stack.configure({ "keelson:manifests": { ...addons, second: { ...addons.second, timeout: "2s" } } });
  const { output } = fails(
    await up().done,
    /error: keelson:manifests\.second: not ready after 2s.*third: not started/s,
  );
  assert.equal(output.match(/not ready after/g).length, 1, output);
  assert.equal(output.match(/^error: /gm).length, 1, output);
});

test("a line says what the add-on awaits, and Ctrl-C lets that step finish and starts no other", async () => {
  stack.configure({ "keelson:manifests": addons });
  const run = up();
  await run.printed(/^second: working.*signal/m);
  assert.doesNotMatch(run.output(), /second: ready/);
  run.interrupt();
  await run.printed(/\^C received/);
  await sandbox.apply({ ...configMap("signal", "default"), data: { state: "go" } });
  fails(await run.done, /third: not started/, /test: interrupted after/);
  assert.deepEqual((await stack.exportState()).deployment.pending_operations ?? [], []);
});

test("the next run finishes, and the one after it stops at the preview", async () => {
  assert.match(succeeds(await up().done).stdout, /third: ready.*updated in/s);
  const count = await updates();
  assert.equal(succeeds(await up().done).stdout, "test: No changes.\n");
  assert.equal(await updates(), count);
});
