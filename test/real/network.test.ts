// One cluster whose last node is behind a router. Its network is broken in one way after another, and then cured.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { flannel, HELLO, processesInside, startRealSandbox } from "../support/real.ts";
import { run } from "../support/run.ts";
import { eventually, ROOT } from "../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../support/stack.ts";

/** What each message says when it names a cause. A run must name its own, and no other. */
const CAUSES = {
  router: /host-gw.*vxlan/s,
  port: /UDP port 8472/,
  service: /not through a Service/,
  api: /do not reach the API server/,
  dns: /DNS runs, but does not answer/,
  mtu: /full-size ones are lost/,
};

const config = (keys) => ({
  ...flannel({ verify: { mode: "require" }, ...keys }),
  "keelson:manifests": { hello: { files: [HELLO] } },
});

let sandbox;
let stack;
before(async () => {
  sandbox = await startRealSandbox({ subnets: 2 });
  stack = await createStack(sandbox, config({ backend: "host-gw" }));
});
after(() => sandbox.stop());

async function probesAreGone() {
  const probes = "labelSelector=app.kubernetes.io/name=keelson-network-probe";
  for (const kind of ["pod", "service", "job"])
    await eventually(async () =>
      assert.deepEqual((await sandbox.api.get(`${await sandbox.path(kind)}?${probes}`)).items, []),
    );
}

async function turnsRed(t, cause, ...patterns) {
  t.after(() => sandbox.faults.repair());
  const { output } = fails(await stack.up(), ...patterns);
  assert.deepEqual(
    Object.keys(CAUSES).filter((name) => CAUSES[name].test(output)),
    [cause],
    output,
  );
  assert.deepEqual(Object.values(await sandbox.readiness()), ["True", "True", "True"]);
  assert.equal(await sandbox.get("deployment", "hello", "hello"), undefined, "what needs the network must wait");
  await probesAreGone();
}

test("the first install, while no node is ready: host-gw cannot cross the router", async (t) => {
  assert.deepEqual(Object.values(await sandbox.readiness()), ["False", "False", "False"]);
  await turnsRed(t, "router", /node-3 reaches no one/);
});

test("the backend changes without allow, and a firewall blocks VXLAN", async (t) => {
  stack.configure(config({ backend: "vxlan" }));
  await sandbox.faults.dropPort("udp", 8472);
  await turnsRed(t, "port");
});

test("kube-proxy hangs on one node", async (t) => {
  await sandbox.faults.freezeKubeProxy("node-2");
  await turnsRed(t, "service", /Pods on node-2 reach/, /kube-proxy/);
});

test("one node's pods are kept from the API server", async (t) => {
  await sandbox.faults.dropPort("tcp", 443, ["node-1"]);
  await turnsRed(t, "api", /Pods on node-1 do not/);
});

test("DNS is ready, and does not answer", async (t) => {
  await sandbox.faults.dropPort("udp", 53);
  await turnsRed(t, "dns");
});

test("the path between the nodes drops full-size packets", async (t) => {
  await sandbox.faults.shrinkMtu(1400);
  await turnsRed(t, "mtu", /flannel\.mtu/);
});

test("with an MTU that fits that path the network is green, and a workload answers across it", async () => {
  await sandbox.faults.shrinkMtu(1400);
  stack.configure(config({ backend: "vxlan", values: { mtu: 1400 } }));
  assert.match(succeeds(await stack.up()).output, /verified on 3 nodes/);
  const pods = await sandbox.get("pod", undefined, "hello");
  const urls = [...pods.map(({ status }) => `http://${status.podIP}:8080`), "http://hello"];
  const answers = await sandbox.kubectl(
    "exec",
    "-n=hello",
    "deploy/hello",
    "--",
    "timeout",
    "60",
    "wget",
    "-qO-",
    ...urls,
  );
  assert.deepEqual([...new Set(answers.match(/node-\d/g))].sort(), ["node-1", "node-2", "node-3"]);
  await probesAreGone();
});

test("an unchanged network is not probed again, but keelson verify finds a node that was cut off since", async () => {
  await sandbox.faults.isolate("node-2");
  isEmpty(await stack.preview());
  assert.doesNotMatch(succeeds(await stack.up()).output, /testing the pod network/);
  const verify = await run("node", [join(ROOT, "cli/main.ts"), "verify", stack.name], {
    cwd: stack.dir,
    env: stack.env,
  });
  assert.equal(fails(verify, /node-2 reaches no one/).code, 1);
});

test("nothing has a route out, and nothing is left", async () => {
  const routes = await sandbox.onRouter("ip", "route", "show", "table", "all");
  assert.match(routes, /^198\.18\.1\.0\/24 dev lan1/m);
  assert.doesNotMatch(routes, /default/);
  const inside = processesInside(sandbox.dir);
  assert.ok(inside().length > 20);
  await sandbox.stop();
  assert.deepEqual([inside(), existsSync(sandbox.dir)], [[], false]);
});
