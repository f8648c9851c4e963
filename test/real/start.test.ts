import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { stateOf, stop } from "../../sandbox/lifecycle.ts";
import { processesInside } from "../support/real.ts";
import { run } from "../support/run.ts";
import { eventually, ROOT } from "../support/sandbox.ts";
import { fails, succeeds } from "../support/stack.ts";

function scratch(t) {
  const parent = mkdtempSync(join(tmpdir(), "keelson-real-"));
  const dir = join(parent, "my 100% sandbox");
  t.after(() => stop(dir).then(() => rmSync(parent, { recursive: true })));
  const shell = (script) => run("sh", ["-ec", script], { cwd: ROOT, env: { ...process.env, KEELSON_SANDBOX: dir } });
  return { parent, dir, shell };
}

/** What a kubelet, kube-proxy or containerd would change on the machine if it could. */
const machine = () => [
  ...["vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "net/ipv4/ip_forward", "kernel/hostname"].map(
    (name) => readFileSync(`/proc/sys/${name}`, "utf8"),
  ),
  readFileSync("/proc/self/mountinfo", "utf8"),
  readFileSync("/proc/net/dev", "utf8").match(/\S+:/g),
  ...["/etc/cni", "/opt/cni", "/run/flannel", "/var/lib/kubelet", "/sys/fs/cgroup/cpu/k8s.io"].map(existsSync),
];

test("npm start -- --real serves a workload, changes nothing on the machine, and npm stop leaves nothing", async (t) => {
  const { dir, shell } = scratch(t);
  const before = machine();
  assert.match(succeeds(await shell("npm start -- --real")).output, /Stack real is up.*cni +flannel/s);
  const look = 'eval "$(npm run -s sandbox -- env)"; kubectl exec -n hello deploy/hello -- wget -qO- hello';
  assert.match(succeeds(await shell(look)).output, /Hello from node-\d/);
  assert.deepEqual(machine(), before);

  const inside = processesInside(dir);
  succeeds(await shell("npm stop"));
  assert.deepEqual([inside(), existsSync(dir)], [[], false]);
});

test("the nodes end when their supervisor is killed", async (t) => {
  const { dir, shell } = scratch(t);
  succeeds(await shell("npm run -s sandbox -- up --real --nodes 1"));
  const inside = processesInside(dir);
  process.kill(stateOf(dir).pid, "SIGKILL");
  succeeds(await shell("npm stop"));
  await eventually(() => assert.deepEqual(inside(), []));
});

test("where user namespaces are not allowed, the command says so", async (t) => {
  const { parent, dir, shell } = scratch(t);
  mkdirSync(join(parent, "bin"));
  const refusal = "#!/bin/sh\necho 'unshare: unshare failed: Operation not permitted' >&2; exit 1\n";
  writeFileSync(join(parent, "bin/unshare"), refusal, { mode: 0o755 });
  const result = await shell(`PATH="${parent}/bin:$PATH" npm run -s sandbox -- up --real`);
  fails(result, /Real nodes need user namespaces.*Operation not permitted.*user\.max_user_namespaces/);
  assert.equal(existsSync(dir), false);
});
