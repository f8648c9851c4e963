import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, it } from "node:test";
import { isAlive, processesOf, start, stateOf, stop } from "../../../sandbox/lifecycle.ts";
import { isOnPath } from "../../../sandbox/tools/installed.mjs";
import { CLUSTER_TOOLS, TOOLS } from "../../../sandbox/tools/pins.mjs";
import { run, startRun } from "../../support/run.ts";
import { eventually, ROOT } from "../../support/sandbox.ts";
import { fails, succeeds } from "../../support/stack.ts";

function scratch(t) {
  const dir = mkdtempSync(join(tmpdir(), "keelson's test-"));
  t.after(() => stop(dir).then(() => rmSync(dir, { recursive: true, force: true })));
  const env = { ...process.env, KEELSON_SANDBOX: dir };
  return { dir, env, command: (...args) => run("node", [join(ROOT, "sandbox/commands.ts"), ...args], { env }) };
}

describe("a sandbox's life", { concurrency: true }, () => {
  it("starts once for two callers, stays up, and leaves nothing even if its supervisor was killed", async (t) => {
    const { dir, env, command } = scratch(t);
    const launched = run("node", [join(ROOT, "sandbox/launch.mjs"), "sandbox", "up", "--nodes", "2"], { env });
    for (const result of await Promise.all([launched, command("up", "--nodes", "2")])) succeeds(result);
    const pids = processesOf(dir);
    assert.equal(pids.length, 6);

    const exports = succeeds(await command("env")).stdout;
    const shell = await run("sh", ["-c", `${exports}\nkubectl config current-context; kubectl get nodes -o name`]);
    assert.equal(shell.output, "keelson-sandbox\nnode/node-1\nnode/node-2\n");
    fails(await command("up", "--nodes", "5"), /running with other nodes or catalogs/);

    process.kill(stateOf(dir).pid, "SIGKILL");
    succeeds(await command("down"));
    assert.deepEqual([pids.filter(isAlive), existsSync(dir)], [[], false]);
  });

  it("recognises the tools that it runs on", async () => {
    for (const tool of TOOLS.filter(({ name }) => CLUSTER_TOOLS.includes(name)))
      assert.ok(await isOnPath(tool), tool.name);
  });

  it("ends with the process that owns it", async (t) => {
    const { dir } = scratch(t);
    const program = `await (await import(process.argv[1])).start(process.argv[2], { apiOnly: true });
      console.log("up"); setTimeout(() => {}, 600_000);`;
    const owner = startRun("node", ["--input-type=module", "-e", program, join(ROOT, "sandbox/lifecycle.ts"), dir]);
    await owner.printed(/^up$/m);
    const pids = processesOf(dir);
    assert.equal(pids.length, 3);
    process.kill(owner.pid, "SIGKILL");
    await eventually(() => assert.deepEqual([pids.filter(isAlive), existsSync(dir)], [[], false]));
  });

  it("says why it could not start", async (t) => {
    const { dir } = scratch(t);
    await assert.rejects(start(dir, { serviceCidr: "nonsense" }), /kube-apiserver ended.*not a valid cidr/s);
    assert.equal(existsSync(dir), false);
  });

  it("refuses bad input, and leaves a directory of other files alone", async (t) => {
    const { dir, command } = scratch(t);
    writeFileSync(join(dir, "thesis.txt"), "");
    fails(await command("up"), /is not empty/);
    fails(await command("up", "--nodes", "three"), /--nodes is "three"\. Give a whole number/);
    fails(await command("up", "--subnets", "2"), /--subnets needs real nodes\. Add --real/);
    fails(await command("up", "--real", "--subnets", "3"), /--subnets is "3"\. Give 1 or 2/);
    fails(await command("up", "--real", "--nodes", "100"), /--nodes is "100"\. Give a whole number from 1 to 20/);
    fails(await command("up", "--catalog", join(dir, "absent")), /--catalog is ".*absent"\. Give a directory/);
    assert.equal(fails(await command("env"), /No sandbox is running/).stdout, "");
    assert.match(succeeds(await command("down")).output, /There is no sandbox/);
    assert.deepEqual(readdirSync(dir), ["thesis.txt"]);
  });
});
