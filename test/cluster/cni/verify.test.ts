// The probes' life on a real API server, with this file in the kubelets' place. test/real sends real packets.
import assert from "node:assert/strict";
import { after, before, beforeEach, test } from "node:test";
import { NetworkWait } from "../../../components/cni/providers.ts";
import { PROBE_LABELS, probeOwner } from "../../../components/cni/rules/probes.ts";
import { keelson } from "../../support/cli.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { taskInputs } from "../../support/task.ts";

const namespace = "restricted";
const agents = { namespace, name: "kube-flannel-ds" };
const VERIFY = { mode: "auto", image: "busybox", namespace, plugin: "flannel", agents, families: [] };
const object = (kind, name, more = {}, apiVersion = "v1") => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...more,
});

let sandbox;
let made;
/** Takes the sending node, the layer and the address. */
let isLost;

function statusOf({ spec }) {
  const ended = (name, message) => ({ name, state: { terminated: { exitCode: 0, message } } });
  const [{ image, command }] = spec.containers;
  if (image === "missing")
    return { initContainerStatuses: [{ name: "setup", state: { waiting: { reason: "ErrImagePull" } } }] };
  if (spec.initContainers) {
    const ip = `10.244.${spec.nodeName.slice(5)}.2`;
    const containerStatuses = [{ name: "probe", state: { running: {} } }];
    return { podIP: ip, podIPs: [{ ip }], initContainerStatuses: [ended("setup", "ready")], containerStatuses };
  }
  const args = command.slice(5);
  const lines = Array.from({ length: args.length / 3 }, (_, index) =>
    isLost(spec.nodeName, args[3 * index], args[3 * index + 1]) ? `${index} lost` : `${index} ok`,
  );
  return { containerStatuses: [ended("probe", lines.join("\n"))] };
}

before(async () => {
  sandbox = await startSandbox({ apiOnly: true });
  const labels = { app: "flannel" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "kube-flannel", image: "flannel" }] } };
  await sandbox.apply([
    {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: namespace, labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
    },
    ...[1, 2, 3, 4].map((number) => ({
      apiVersion: "v1",
      kind: "Node",
      metadata: { name: `node-${number}` },
      spec: { taints: number === 4 ? [{ key: "node.kubernetes.io/unreachable", effect: "NoSchedule" }] : [] },
    })),
    object("ServiceAccount", "default"),
    object("ConfigMap", "kube-flannel-cfg", { data: { "net-conf.json": '{"Backend":{"Type":"host-gw"}}' } }),
    object("DaemonSet", agents.name, { spec: { selector: { matchLabels: labels }, template } }, "apps/v1"),
  ]);
  const status = { observedGeneration: 1, desiredNumberScheduled: 3, updatedNumberScheduled: 3, numberAvailable: 3 };
  await sandbox.api.patch(`${await sandbox.path("daemonset", agents.name, namespace)}/status`, { status });
  const pods = await sandbox.path("pod", undefined, namespace);
  await sandbox.api.mirror(pods, (pod, event) => {
    if (event !== "ADDED") return;
    made.push(pod);
    sandbox.api.patch(`${pods}/${pod.metadata.name}/status`, { status: statusOf(pod) });
  }).synced;
});
after(() => sandbox?.stop());
beforeEach(() => {
  made = [];
  isLost = () => false;
});

const inputs = (verify = {}, more = {}) =>
  taskInputs(sandbox, { agents, revision: 1, verify: { ...VERIFY, ...verify }, ...more });

async function printed(t, run) {
  const log = t.mock.method(console, "log", () => {});
  await run();
  log.mock.restore();
  return log.mock.calls.map((call) => call.arguments[0]).join("\n");
}

async function assertNoProbes() {
  for (const kind of ["pod", "service", "job"]) assert.deepEqual(await sandbox.get(kind, undefined, namespace), []);
}

const cutsOff = (number) => (node, _layer, address) =>
  address.includes("10.244.") && (node === `node-${number}`) !== address.includes(`10.244.${number}.`);

test("a sound network is verified once, and again when it changes", async (t) => {
  await sandbox.apply({ apiVersion: "batch/v1", kind: "Job", ...probeOwner("of-a-killed-run", VERIFY) });
  const output = await printed(t, () => NetworkWait.create(inputs()));
  assert.match(output, /\[warning\] test: Not tested, since unreachable: node-4\.\n.*verified on 3 nodes/);
  assert.deepEqual(
    made.map(({ metadata }) => metadata.ownerReferences[0].kind),
    Array(6).fill("Job"),
  );
  await assertNoProbes();

  assert.deepEqual(await NetworkWait.diff("task", inputs(), inputs()), { changes: false });
  await NetworkWait.diff("task", inputs(), inputs({}, { revision: 2 }));
  await NetworkWait.update("task", inputs(), inputs({}, { allow: ["downgrade"] }));
  await NetworkWait.create(inputs({ mode: "off" }));
  assert.equal(made.length, 6);
  await NetworkWait.update("task", inputs(), inputs({}, { revision: 2 }));
  assert.equal(made.length, 12);
});

test("lost packets are red, with the plugin's cure", async () => {
  isLost = cutsOff(3);
  await assert.rejects(NetworkWait.create(inputs()), /node-3 reaches no one.*\n.*host-gw.*Set backend to vxlan/);
  await assertNoProbes();
});

test("probes that cannot run are a warning, and red only with require", async (t) => {
  for (const [verify, reason] of [
    [{ image: "missing" }, /unverified\.\n {2}On node-1, node-2, node-3: ErrImagePull/],
    [{ namespace: "absent" }, /unverified\.\n.*"absent" not found/],
  ]) {
    assert.match(await printed(t, () => NetworkWait.create(inputs(verify))), reason);
    await assert.rejects(NetworkWait.create(inputs({ ...verify, mode: "require" })), reason);
  }
  await assertNoProbes();
});

test("a policy excuses only what a policy can cause", async (t) => {
  isLost = () => true;
  await assert.rejects(NetworkWait.create(inputs()), /loses packets/);
  await sandbox.apply(
    object("NetworkPolicy", "deny", { spec: { podSelector: { matchLabels: PROBE_LABELS } } }, "networking.k8s.io/v1"),
  );
  t.after(() => sandbox.remove("networkpolicy", "deny", namespace));
  assert.match(await printed(t, () => NetworkWait.create(inputs())), /unverified.*NetworkPolicy restricted\/deny/s);
  isLost = cutsOff(1);
  await assert.rejects(NetworkWait.create(inputs()), /node-1 reaches no one/);
});

test("keelson verify finds the network by itself, and its exit code tells", async () => {
  const verify = (...args) => keelson(["verify", "--kubeconfig", sandbox.kubeconfig, ...args]);
  const sound = await verify("--json");
  assert.deepEqual([sound.code, JSON.parse(sound.stdout).verified], [0, true]);
  isLost = cutsOff(2);
  const broken = await verify();
  assert.equal(broken.code, 1);
  assert.match(broken.stdout, /node-2 reaches no one.*host-gw/s);
  assert.equal((await verify("--image=missing", "--require")).code, 1);
  assert.equal((await verify("--namespace=No")).code, 2);
  await assertNoProbes();
});
