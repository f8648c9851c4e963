import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { isReady } from "../../../sandbox/cluster/controllers.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";

const container = (name, image = "example.com/app:1", readyAfter = undefined) => ({
  name,
  image,
  env: readyAfter ? [{ name: "READY_AFTER", value: readyAfter }] : [],
});

describe("a sandbox's cluster", () => {
  let sandbox;
  before(async () => {
    const podCidr = ["10.50.0.0/16", "fd00:50::/56"];
    sandbox = await startSandbox({ nodes: 4, olm: false, audit: true, taintedControlPlane: true, podCidr });
  });
  after(() => sandbox?.stop());

  const run = (name, spec, labels = {}) =>
    sandbox.apply({ apiVersion: "v1", kind: "Pod", metadata: { name, labels }, spec });
  const podWhen = (name, condition) =>
    eventually(async () => {
      const pod = await sandbox.get("pod", name);
      return Boolean(condition(pod)) && pod;
    });

  describe("in place of kubelets", { concurrency: true }, () => {
    it("has labelled nodes with addresses and pod ranges of both families", async () => {
      const nodes = await sandbox.get("nodes");
      assert.deepEqual(
        nodes.map(({ metadata, spec }) => [metadata.labels["openstack-control-plane"], spec.taints?.[0].effect]),
        [
          ["enabled", "NoSchedule"],
          ["enabled", undefined],
          ["enabled", undefined],
          [undefined, undefined],
        ],
      );
      for (const { spec, status } of nodes) {
        assert.match(spec.podCIDRs.join(), /^10\.50\.\d\.0\/24,fd00:50:.*\/64$/);
        assert.equal(status.addresses.filter(({ type }) => type === "InternalIP").length, 2);
      }
    });

    it("completes init containers and reports images", async () => {
      await run("plain", { initContainers: [container("init")], containers: [container("app")] });
      const { status } = await podWhen("plain", isReady);
      assert.equal(status.initContainerStatuses[0].state.terminated.exitCode, 0);
      assert.match(status.containerStatuses[0].imageID, /^example\.com\/app@sha256:[0-9a-f]{64}$/);
      assert.match(status.podIP, /^10\.50\./);
    });

    it("honours READY_AFTER", async () => {
      await run("never", { containers: [container("app", undefined, "never"), container("side", undefined, "1")] });
      await podWhen("never", (pod) => pod.status.phase === "Running");
      const sent = Date.now();
      await run("late", { containers: [container("app", undefined, "2")] });
      await podWhen("late", isReady);
      assert.ok(Date.now() - sent >= 2000);
      assert.equal(isReady(await sandbox.get("pod", "never")), false);
    });

    it("cannot pull an unpullable image, in an init container either", async () => {
      const bad = container("bad", "example.com/unpullable:1");
      await run("bad-main", { initContainers: [container("init")], containers: [bad] });
      await run("bad-init", {
        initContainers: [container("init"), bad, container("next")],
        containers: [container("app")],
      });
      const reasons = async (name) => {
        const { status } = await podWhen(name, (pod) => pod.status.startTime);
        const states = [...status.initContainerStatuses, ...status.containerStatuses].map(({ state }) => state);
        return [status.phase, ...states.map((state) => (state.waiting ?? state.terminated).reason)];
      };
      assert.deepEqual(await reasons("bad-main"), ["Pending", "Completed", "ImagePullBackOff"]);
      assert.deepEqual(await reasons("bad-init"), [
        "Pending",
        "Completed",
        "ImagePullBackOff",
        "PodInitializing",
        "PodInitializing",
      ]);
    });

    it("completes a Job", async () => {
      const template = { spec: { restartPolicy: "Never", containers: [container("app")] } };
      await sandbox.apply({ apiVersion: "batch/v1", kind: "Job", metadata: { name: "once" }, spec: { template } });
      await eventually(async () => (await sandbox.get("job", "once")).status.succeeded === 1);
    });

    it("binds a claim, and frees its volume afterwards", async () => {
      const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
      await sandbox.apply({ apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" }, spec });
      await eventually(async () => (await sandbox.get("pvc", "data")).status.phase === "Bound");
      await sandbox.remove("pvc", "data");
      await eventually(async () => (await sandbox.get("pv")).length === 0);
    });

    it("enforces RBAC on a service account's token, and audits it", async () => {
      const token = (await sandbox.kubectl("create", "token", "default")).trim();
      await assert.rejects(sandbox.kubectl("get", "secrets", `--token=${token}`), /Forbidden/);
      const users = () => [...new Set(sandbox.auditEvents().map(({ user }) => user.username))];
      await eventually(() => assert.deepEqual(users(), ["admin", "system:serviceaccount:default:default"]));
    });
  });

  it("has no DNS until a CNI agent is ready, and its controllers outlive an API server restart", async () => {
    const readyDns = async () => (await sandbox.get("deployment", "coredns", "kube-system")).status.readyReplicas;
    await run("broken-agent", { containers: [container("agent", undefined, "never")] }, { "k8s-app": "cilium" });
    await podWhen("broken-agent", (pod) => pod.status.phase === "Running");

    await sandbox.stopApiServer();
    await assert.rejects(sandbox.api.get("/version"), { code: /ECONNRE/ });
    await sandbox.startApiServer();
    assert.equal(await readyDns(), undefined);

    await run("agent", { containers: [container("agent")] }, { app: "flannel" });
    await eventually(async () => (await readyDns()) === 2);
  });
});
