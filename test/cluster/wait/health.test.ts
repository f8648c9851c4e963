// The judge of health against the real controllers. The tests stand in for kubelets and for custom controllers.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Rollout } from "../../../components/helm/providers.ts";
import { surveyReleases } from "../../../components/helm/survey.ts";
import { Client } from "../../../components/kube/client.ts";
import { freshView } from "../../../components/kube/view.ts";
import { Ready } from "../../../components/manifests/providers.ts";
import { explainObjects } from "../../../components/wait/explain.ts";
import { judgeObjects } from "../../../components/wait/health.ts";
import { waitFor } from "../../../components/wait/loop.ts";
import { startProxy, status } from "../../support/fault-proxy.ts";
import { writeFiles } from "../../support/project.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { taskInputs } from "../../support/task.ts";

let sandbox;
let read;
const WIDGETS = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "widgets.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Widget", plural: "widgets" },
    versions: [
      {
        name: "v1",
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
      },
    ],
  },
};
before(async () => {
  sandbox = await startSandbox({ nodes: 3, network: true, olm: false });
  read = freshView(new Client({ kubeconfig: sandbox.kubeconfig }));
  await sandbox.apply(WIDGETS);
});
after(() => sandbox?.stop());

const objectOf = (apiVersion, kind, name, rest) => ({
  apiVersion,
  kind,
  metadata: { name, namespace: "default" },
  ...rest,
});
const refOf = ({ apiVersion, kind, metadata }) => ({ apiVersion, kind, ...metadata });
const podSpec = (container = {}, rest = {}) => ({
  containers: [{ name: "main", image: "example.test/app:1", ...container }],
  ...rest,
});
const workload = (kind, name, spec = podSpec(), rest = {}) =>
  objectOf("apps/v1", kind, name, {
    spec: {
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name } }, spec },
      ...rest,
    },
  });
const claim = (name, storageClassName) =>
  objectOf("v1", "PersistentVolumeClaim", name, {
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, storageClassName },
  });
const UNPULLABLE = { image: "example.test/unpullable:1" };
const failingJob = (name) =>
  objectOf("batch/v1", "Job", name, {
    spec: { activeDeadlineSeconds: 1, template: { spec: podSpec(UNPULLABLE, { restartPolicy: "Never" }) } },
  });
const podsOf = async (app) =>
  (await sandbox.get("Pod", undefined, "default")).filter(({ metadata }) => metadata.labels?.app === app);

/** Waits until the object's verdict, as `state: message or warnings`, matches. */
const becomes = (object, pattern) =>
  eventually(
    async () => {
      const { state, message, warnings = [] } = await judgeObjects(read, [refOf(object)]);
      assert.match(`${state}: ${message ?? warnings.join()}`, pattern);
    },
    { interval: 300 },
  );

describe("the judge", { concurrency: true }, () => {
  const cases = [
    [failingJob("late"), /^failed: Job default\/late failed \(DeadlineExceeded/],
    [objectOf("v1", "Pod", "lone", { spec: podSpec(UNPULLABLE) }), /^waiting: .*ImagePullBackOff/],
    [
      workload("Deployment", "stuck", podSpec(UNPULLABLE)),
      /^waiting: .*0 of 1 pods ready \(container main: ImagePullBackOff/,
    ],
    [claim("classless", "gold"), /^waiting: .*StorageClass gold does not exist/],
    [
      objectOf("example.com/v1", "Widget", "broken", {
        status: { conditions: [{ type: "Ready", status: "False", reason: "NoIssuer" }] },
      }),
      /^waiting: .*Ready is False \(NoIssuer\)/,
    ],
    [objectOf("example.com/v1", "Widget", "silent"), /^ready: $/],
    [workload("DaemonSet", "nowhere", podSpec({}, { nodeSelector: { gpu: "yes" } })), /^ready: .*matches no node/],
    [workload("StatefulSet", "none", podSpec(), { replicas: 0 }), /^ready: $/],
    [WIDGETS, /^ready: $/],
  ];
  for (const [object, pattern] of cases) {
    test(`finds ${object.kind} ${object.metadata.name} ${pattern}`, async () => {
      await sandbox.apply(object);
      await becomes(object, pattern);
    });
  }

  test("passes a claim until it has its first consumer, and none that is being deleted", async () => {
    const storageClass = { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name: "lazy" } };
    const idle = claim("idle", "lazy");
    await sandbox.apply([
      { ...storageClass, provisioner: "example.com/none", volumeBindingMode: "WaitForFirstConsumer" },
      idle,
    ]);
    await becomes(idle, /^ready/);
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "idle" } }];
    await sandbox.apply(objectOf("v1", "Pod", "consumer", { spec: podSpec({}, { volumes }) }));
    await becomes(idle, /^waiting: .*StorageClass lazy has not provisioned/);
    await sandbox.patch("pvc", "idle", "default", { metadata: { finalizers: ["example.com/hold"] } });
    await sandbox.remove("pvc", "idle", "default");
    await becomes(idle, /^waiting: .*being deleted, and is held by the finalizer example.com\/hold/);
  });

  test("fails a release with its Job, in the wait, the drift check and the survey, unless that is excepted", async () => {
    const { dir } = sandbox;
    writeFiles(dir, {
      "chart/Chart.yaml": { apiVersion: "v2", name: "migrate", version: "1.0.0" },
      "chart/templates/app.yaml": workload("Deployment", "app"),
      "chart/templates/job.yaml": failingJob("migrate"),
    });
    await sandbox.helm("install", "migrate", join(dir, "chart"), "--namespace", "default");
    const inputs = taskInputs(sandbox, { release: { namespace: "default", name: "migrate" } });
    await assert.rejects(Rollout.create(inputs), /test: Job default\/migrate failed/);
    assert.deepEqual(await Rollout.diff("task", inputs, inputs), { changes: true });
    assert.match((await surveyReleases(read))[0].health.message, /Job default\/migrate failed/);

    const excepted = { ...inputs, waitExcept: ["Job/migrate"] };
    const { outs } = await Rollout.create(excepted);
    assert.deepEqual(await Rollout.diff("task", outs, excepted), { changes: false });
    const checks = [refOf(failingJob("migrate"))];
    await assert.rejects(Ready.create(taskInputs(sandbox, { checks })), /Job default\/migrate failed/);
    await Ready.create(taskInputs(sandbox, { checks, waitExcept: ["job/default/*"] }));
  });

  test("warns of a kind that the account may not read", async (t) => {
    const proxy = await startProxy(sandbox);
    t.after(() => proxy.stop());
    proxy.inject(({ path }) => path.includes("/jobs"), status(403));
    const { warnings } = await judgeObjects(freshView(new Client({ kubeconfig: proxy.kubeconfig })), [
      refOf(failingJob("any")),
    ]);
    assert.match(warnings[0], /health of Job objects is not checked/);
  });

  /** A pod that crashes once more at each look, with this log. */
  async function crashing(t, name, log) {
    const env = [
      { name: "READY_AFTER", value: "never" },
      { name: "DB", valueFrom: { secretKeyRef: { name, key: "db" } } },
    ];
    const object = workload("Deployment", name, podSpec({ env }));
    await sandbox.apply([objectOf("v1", "Secret", name, { stringData: { db: "marker-value" } }), object]);
    const pod = await eventually(
      async () => (await podsOf(name)).find((each) => each.status.phase === "Running") ?? false,
    );
    const proxy = await startProxy(sandbox);
    t.after(() => proxy.stop());
    proxy.inject(
      ({ path }) => path.endsWith("/log"),
      ({ response }) => response.end(log),
    );
    const crash = (restartCount) => {
      const states = {
        state: { waiting: { reason: "CrashLoopBackOff" } },
        lastState: { terminated: { exitCode: 1, reason: "Error" } },
      };
      const containerStatuses = [{ ...pod.status.containerStatuses[0], started: false, restartCount, ...states }];
      return sandbox.patch("Pod", `${pod.metadata.name}/status`, "default", { status: { containerStatuses } });
    };
    const client = new Client({ kubeconfig: proxy.kubeconfig });
    const refs = [refOf(object)];
    let restarts = 7;
    await crash(restarts);
    const wait = (timeoutMs, goesOn = true) =>
      waitFor({
        client,
        label: name,
        timeoutMs,
        report() {},
        async judge(view) {
          const verdict = await judgeObjects(view, refs);
          if (goesOn && restarts < 9) await crash(++restarts);
          return verdict;
        },
        explain: (view) => explainObjects(view, refs),
      });
    return wait;
  }

  test("ends early on a container that cannot run, with its log and no secret", async (t) => {
    const wait = await crashing(
      t,
      "agent",
      'using marker-value\n\u001b[31mexec: "iptables": executable file not found in $PATH\n',
    );
    await assert.rejects(wait(600_000), ({ message }) => {
      assert.match(message, /^agent: Deployment default\/agent: container main keeps crashing \(Error, exit code 1\)/);
      assert.match(message, /container main:\n +using \[secret\]\n +exec: "iptables": executable file not found/);
      return true;
    });
  });

  test("waits on for a container that lacks its CRDs, and puts the cure before the log", async (t) => {
    const wait = await crashing(t, "early", 'no matches for kind "Widget" in version "example.com/v1"\n');
    await assert.rejects(wait(10_000), /not ready after 10s.*\nFix the cause.*\n[\s\S]*no matches for kind/);
  });

  test("waits on for a container whose crashes are from before the wait", async (t) => {
    const wait = await crashing(t, "cured", "unknown flag: --old\n");
    await assert.rejects(wait(10_000, false), /not ready after 10s.*CrashLoopBackOff/);
  });
});

test("a node that is unreachable is left out with a warning, and one that is NotReady is not", async () => {
  const spec = (image) => podSpec({ image }, { tolerations: [{ operator: "Exists" }] });
  const agents = workload("DaemonSet", "cni", spec("example.test/cni:1"));
  await sandbox.apply(agents);
  await becomes(agents, /^ready: $/);
  const [
    {
      metadata,
      spec: { nodeName },
    },
  ] = await podsOf("cni");
  const setReady = (kind, name, namespace, value) =>
    sandbox.patch(kind, `${name}/status`, namespace, { status: { conditions: [{ type: "Ready", status: value }] } });
  await setReady("Node", nodeName, undefined, "False");
  await setReady("Pod", metadata.name, "default", "False");
  await becomes(agents, /^waiting: .*2 of 3 pods ready/);
  await setReady("Node", nodeName, undefined, "Unknown");
  await becomes(
    agents,
    new RegExp(`^ready: DaemonSet default/cni is ready except on the unreachable node ${nodeName}`),
  );
  assert.ok(
    (await explainObjects(read, [refOf(agents)])).includes(
      `pod ${metadata.name} on node ${nodeName}: the node is unreachable`,
    ),
  );

  // No kubelet confirms that the pod has stopped.
  await sandbox.patch("Pod", metadata.name, "default", { metadata: { finalizers: ["example.com/kubelet"] } });
  await sandbox.apply(workload("DaemonSet", "cni", spec("example.test/cni:2")));
  await becomes(agents, /^waiting: .*2 of 2 pods are still old, and the unreachable node .* may use up maxUnavailable/);
  const updateStrategy = { rollingUpdate: { maxUnavailable: 2 } };
  await sandbox.apply(workload("DaemonSet", "cni", spec("example.test/cni:2"), { updateStrategy }));
  await becomes(agents, /^ready: .*except on the unreachable node/);
});
