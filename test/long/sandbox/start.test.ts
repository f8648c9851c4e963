import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { it } from "node:test";
import { isAlive, processesOf, stop } from "../../../sandbox/lifecycle.ts";
import { cacheDir } from "../../../sandbox/tools/provide.mjs";
import { run } from "../../support/run.ts";
import { ROOT } from "../../support/sandbox.ts";
import { succeeds } from "../../support/stack.ts";

const checkout = () => [
  readdirSync(ROOT),
  ...["Pulumi.yaml", "Pulumi.dev.yaml"].map((file) => readFileSync(join(ROOT, file), "utf8")),
];

it("npm start brings up stack dev, and npm stop leaves nothing", async (t) => {
  const scratch = mkdtempSync(join(tmpdir(), "keelson-start-"));
  const [dir, home] = [join(scratch, "my 100% sandbox"), join(scratch, "home")];
  mkdirSync(home);
  t.after(() => stop(dir).then(() => rmSync(scratch, { recursive: true })));
  const env = {
    ...process.env,
    KEELSON_SANDBOX: dir,
    KEELSON_CACHE: cacheDir(),
    HOME: home,
    npm_config_update_notifier: "false",
  };
  const shell = async (script) => succeeds(await run("sh", ["-ec", script], { cwd: ROOT, env })).output;
  const before = checkout();

  const started = await shell("npm start");
  assert.match(started, /Ready:\n\n {2}cni +cilium .*\n {2}ovn .*\n( {2}.* in .*\n){3,}/);
  assert.doesNotMatch(started, /from \$PATH/);
  const pids = processesOf(dir);
  assert.match(await shell("npm start"), /Resources:\n +\d+ unchanged\n/);

  const looked = await shell(`eval "$(npm run -s sandbox -- env)"
    pulumi preview --expect-no-changes; helm list --all-namespaces --short; kubectl get csv --namespace openshift-operators`);
  for (const pattern of [/^cilium$/m, /^ovn$/m, /Succeeded/]) assert.match(looked, pattern);

  await shell("npm stop");
  assert.deepEqual([pids.length, pids.filter(isAlive), existsSync(dir)], [6, [], false]);
  assert.deepEqual(checkout(), before);
  assert.deepEqual(
    readdirSync(home).filter((name) => name !== ".npm"),
    [],
  );
});
