import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { isAlive } from "../../../sandbox/lifecycle.ts";
import { operator, writeCatalog } from "../../support/catalog.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, succeeds } from "../../support/stack.ts";

describe("with more slow operators than the engine has slots", () => {
  const slow = ["oar", "mast", "keel"];
  const flags = ["up", "--yes", "--skip-preview", "--parallel", "2"];
  const entry = (name, more = {}) => [name, { namespace: name, targetNamespaces: [name], ...more }];
  const config = (more) => ({
    "keelson:operators": Object.fromEntries([
      ...slow.map((name) => entry(name, more)),
      entry("quick"),
      // It sets out when the slow ones are already being waited for.
      entry("later", { dependsOn: ["quick"] }),
    ]),
  });
  let sandbox;
  let stack;

  before(async () => {
    const packages = [
      ...slow.map((name) => operator(name, { readyAfter: "never" })),
      operator("quick"),
      operator("later"),
    ];
    sandbox = await startSandbox({ nodes: 1, catalogs: [writeCatalog(packages)] });
    stack = await createStack(sandbox, config());
  });
  after(() => sandbox?.stop());

  test("the others finish, each slow one says what it waits for, and Ctrl-C still ends the run", async () => {
    const run = stack.spawn(...flags);
    await run.printed(/CsvWait later\/later created/);
    for (const name of slow) await run.printed(new RegExp(`operators\\.${name}: waiting`));
    const pids = run.pids();
    run.interrupt();
    // The first Ctrl-C waits for the one task that is in the engine.
    await run.printed(/\^C received/);
    await release(/CsvWait (\w+)\/\S+ creating/g, run.output());
    fails(await run.done, /cancel/i);
    await eventually(() => !pids.some(isAlive));
  });

  test("a timeout ends the run, though others are still held back", async () => {
    stack.configure(config({ timeout: "3s" }));
    fails(await stack.pulumi(...flags), /operators\.(oar|mast|keel): not ready after 3s/);
  });

  test("they finish once they are ready", async () => {
    stack.configure(config());
    const run = stack.spawn(...flags);
    await run.printed(/: waiting/);
    for (const name of slow) await makeReady(name);
    succeeds(await run.done);
    assert.deepEqual(Object.keys((await stack.outputs()).operators).sort(), [...slow, "quick", "later"].sort());
  });

  async function release(pattern, output) {
    for (const [, name] of output.matchAll(pattern)) if (slow.includes(name)) await makeReady(name);
  }

  /** Does what a kubelet would when the probe passes. */
  async function makeReady(namespace) {
    const running = ({ status }) => status.phase === "Running";
    const pod = await eventually(async () => (await sandbox.get("pod", undefined, namespace)).find(running) ?? false);
    const conditions = [{ type: "Ready", status: "True" }];
    await sandbox.patch("pod", `${pod.metadata.name}/status`, namespace, { status: { conditions } });
  }
});
