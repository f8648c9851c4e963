// The life of one flannel on real nodes, with requests flowing between all nodes while it changes.
import assert from "node:assert/strict";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { podUids } from "../support/cni.ts";
import { BUSYBOX, flannel, flannelChart, flannelManifest, HELLO, startRealSandbox } from "../support/real.ts";
import { eventually } from "../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../support/stack.ts";

const NAMESPACE = "kube-flannel";
const NEXT = "v0.28.11";
const SLOWLY = { timeout: 240_000, interval: 500 };

/** Asks each address in turn until it is told to stop, for ten minutes at most. */
const CLIENT = `
while [ ! -e /tmp/stop ] && [ $((rounds += 1)) -lt 3000 ]; do
  for url in "$@"; do timeout 5 wget -qO /dev/null "$url" && echo ok || echo "lost $url"; done
  sleep 0.2
done`;

let sandbox;
let stack;
let nextChart;
before(async () => {
  sandbox = await startRealSandbox();
  await sandbox.kubectl("apply", "-f", flannelManifest(), "-f", HELLO);
  await sandbox.kubectl("rollout", "status", "-n=kube-system", "deploy/coredns");
  await sandbox.kubectl("rollout", "status", "-n=hello", "deploy/hello");
  stack = await createStack(sandbox);

  nextChart = join(sandbox.dir, "next-flannel");
  cpSync(flannelChart(), nextChart, { recursive: true });
  for (const file of ["Chart.yaml", "values.yaml"].map((name) => join(nextChart, name)))
    writeFileSync(file, readFileSync(file, "utf8").replaceAll(/v0\.28\.\d+/g, NEXT));
});
after(() => sandbox.stop());

const config = (keys = {}) => flannel({ backend: "vxlan", verify: { mode: "require" }, ...keys });
const upgraded = (keys = {}) => config({ chart: { path: nextChart }, ...keys });

/** Runs `work` while a pod on each node calls the pods on all nodes, and their Service by its name. */
async function underTraffic(t, work) {
  const servers = (await sandbox.get("pod", undefined, "hello")).filter(({ metadata }) => metadata.labels?.app);
  const urls = [...servers.map(({ status }) => `http://${status.podIP}:8080`), "http://hello"];
  const nodes = servers.map(({ spec }) => spec.nodeName);
  assert.equal(new Set(nodes).size, 3);
  const container = { name: "client", image: BUSYBOX, command: ["sh", "-c", CLIENT, "client", ...urls] };
  const names = await Promise.all(
    nodes.map(async (nodeName) => {
      const spec = { nodeName, restartPolicy: "Never", containers: [container] };
      const pod = await sandbox.api.create("/api/v1/namespaces/hello/pods", {
        metadata: { generateName: "client-" },
        spec,
      });
      return pod.metadata.name;
    }),
  );
  const logOf = (name) => sandbox.kubectl("logs", "-n=hello", name);
  for (const name of names) await eventually(async () => /ok/.test(await logOf(name)), SLOWLY);
  const agents = await podUids(sandbox, NAMESPACE);

  await work();

  for (const name of names) await sandbox.kubectl("exec", "-n=hello", name, "--", "touch", "/tmp/stop");
  const lines = (await Promise.all(names.map(logOf))).join("").trim().split("\n");
  const lost = lines.filter((line) => line !== "ok");
  t.diagnostic(`${lost.length} of ${lines.length} requests were lost`);
  assert.deepEqual(lost, []);
  assert.equal((await podUids(sandbox, NAMESPACE)).filter((uid) => !agents.includes(uid)).length, 3);
}

test("a takeover from flannel's manifest loses no request", async (t) => {
  stack.configure(config({ allow: ["adopt-objects"] }));
  await underTraffic(t, async () => assert.match(succeeds(await stack.up()).output, /verified on 3 nodes/));
  isEmpty(await stack.preview());
});

test("an upgrade loses no request", async (t) => {
  stack.configure(upgraded());
  await underTraffic(t, async () => assert.match(succeeds(await stack.up()).output, /verified on 3 nodes/));
  const { spec } = await sandbox.get("daemonset", "kube-flannel-ds", NAMESPACE);
  assert.equal(spec.template.spec.containers[0].image, `ghcr.io/flannel-io/flannel:${NEXT}`);
});

test("an agent that crashes ends the run early with its last log line, and the next run repairs it", async () => {
  const args = ["--ip-masq", "--kube-subnet-mgr", "--iface=eth7"];
  stack.configure(upgraded({ values: { args }, timeout: "30m" }));
  fails(await stack.up(), /Failed to find interface to use/);
  stack.configure(upgraded());
  assert.match(succeeds(await stack.up()).output, /verified on 3 nodes/);
});

test("a node that is powered off is named, and its network works again when it is back", async () => {
  // Without any DNS pod the network would not work, and the run would rightly be red.
  const dns = (await sandbox.get("pod", undefined, "kube-system")).map(({ spec }) => spec.nodeName);
  const node = dns.every((name) => name === "node-3") ? "node-2" : "node-3";
  const named = new RegExp(`${node}.*unreachable|unreachable.*${node}`);
  await sandbox.powerOff(node);
  await eventually(async () => (await sandbox.readiness())[node] === "Unknown", SLOWLY);
  assert.match(succeeds(await stack.up()).output, named);

  stack.configure(upgraded({ values: { resources: { requests: { cpu: "90m" } } }, timeout: "2m" }));
  assert.match(succeeds(await stack.up()).output, named);

  await sandbox.powerOn(node);
  await eventually(async () => (await sandbox.readiness())[node] === "True", SLOWLY);
  assert.match(succeeds(await stack.up()).output, /verified on 3 nodes/);
});
