import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { Client } from "../../../components/kube/client.ts";
import { classifyCrash, findHopeless } from "../../../components/wait/hopeless.ts";
import { maskSecrets } from "../../../components/wait/logs.ts";
import { waitFor } from "../../../components/wait/loop.ts";
import { judgeWithoutUnreachable } from "../../../components/wait/nodes.ts";
import { judgeStatus } from "../../../components/wait/status.ts";
import { allOf, failed, firstUnready, ready, waiting } from "../../../components/wait/verdict.ts";

const conditions = (values) => Object.entries(values).map(([type, status]) => ({ type, status }));

test("an object is read in kstatus's order", () => {
  const stateOf = (status, { metadata = {}, ...rest } = {}) =>
    judgeStatus({
      apiVersion: "example.com/v1",
      kind: "Widget",
      metadata: { name: "a", generation: 2, ...metadata },
      status,
      ...rest,
    }).state;
  const given = (values, more?) => stateOf({ conditions: conditions(values) }, more);
  assert.equal(given({ Ready: "True" }, { metadata: { deletionTimestamp: "now" } }), "waiting");
  assert.equal(stateOf({ observedGeneration: 1, conditions: conditions({ Stalled: "True" }) }), "waiting");
  assert.equal(given({ Ready: "True", Stalled: "True" }), "failed");
  assert.equal(given({ Ready: "True", Reconciling: "True" }), "waiting");
  assert.equal(given({ Ready: "Unknown" }), "waiting");
  assert.equal(given({ Ready: "False" }, { spec: { suspend: true } }), "ready");
  for (const odd of [
    undefined,
    "text",
    { conditions: [null, 1] },
    { observedGeneration: "7c9f" },
    { observedGeneration: null },
  ])
    assert.equal(stateOf(odd), "ready");
  const service = { apiVersion: "apiregistration.k8s.io/v1", kind: "APIService" };
  assert.deepEqual(
    [given({ Available: "False" }, service), given({ Available: "True" }, service)],
    ["waiting", "ready"],
  );
  assert.equal(given({}, { kind: "Job" }), "ready", "a custom kind may share a built-in one's name");
});

test("joined verdicts keep warnings and settling, and an unexplained crash yields to what is still coming up", async () => {
  const [warned, settling] = [
    { ...ready(), warnings: ["w"] },
    { ...ready(), settle: true },
  ];
  assert.deepEqual(
    await firstUnready(
      async () => warned,
      async () => settling,
    ),
    { ...warned, ...settling },
  );
  const crash = { ...failed("crash"), unlessWaiting: true };
  assert.equal(allOf([crash, ready()]).state, "failed");
  assert.deepEqual(allOf([crash, waiting("database")]), waiting("crash; database"));
});

test("a crash is hopeless only if its log names nothing that may yet arrive", () => {
  const logs = {
    'Waiting for node controller to sync\nexec: "iptables": executable file not found in $PATH': "plain",
    'unable to start container process: exec: "/app": stat /app: no such file or directory': "plain",
    "exec /app: exec format error": "plain",
    "flag provided but not defined: -old": "plain",
    "FATAL: invalid value for mode": "unexplained",
    "Unable to find all Cilium CRDs necessary within 5m0s timeout": undefined,
    "the server could not find the requested resource": undefined,
    "dial tcp 10.96.0.1:443: connect: connection refused": undefined,
    "open /certs/tls.crt: no such file or directory": undefined,
    'node "a" pod cidr not assigned': undefined,
    "I0101 Waiting for the node controller to sync\nE0101 Failed to find interface to use": "unexplained",
    "panic: dial tcp: connection refused\nmain.fail(0x1, 0x2)\n  /src/errors.go:12": undefined,
    "": undefined,
  };
  for (const [log, expected] of Object.entries(logs))
    assert.equal(classifyCrash({ name: "main" }, log.split("\n").filter(Boolean)), expected, log);
});

test("an image is hopeless after three pulls in this wait that its registry answers with no", async () => {
  async function after(pulls, message, image = "example.test/app:1") {
    const read = { memory: new Map() };
    let verdict;
    for (const reason of Array(pulls).fill(["ErrImagePull", "ErrImagePull", "ImagePullBackOff"]).flat()) {
      const status = { containerStatuses: [{ name: "main", image, state: { waiting: { reason, message } } }] };
      verdict = await findHopeless(read, [{ metadata: { uid: "1" }, status }], "Pod a");
    }
    return verdict?.state;
  }
  assert.equal(await after(3, "manifest unknown"), "failed");
  assert.equal(await after(2, "manifest unknown"), undefined);
  assert.equal(await after(9, "429 Too Many Requests"), undefined);
  assert.equal(await after(9, "manifest unknown", "image-registry.openshift-image-registry.svc:5000/a/b"), undefined);
});

test("a log shows no known secret, and nothing that looks like one", () => {
  const leaks = [
    "DB_PASSWORD=marker next",
    '{"token":"marker too"}',
    "password: marker",
    "Authorization: Bearer marker12345",
    "postgres://me:mar@marker@db/app",
    "eyJmarker1234.marker.marker",
    "-----BEGIN EC PRIVATE KEY-----\nmarker\n-----END EC PRIVATE KEY-----",
    "line marker-2 of a file",
  ];
  for (const line of leaks) assert.doesNotMatch(maskSecrets(line, ["one\nmarker-2\n"]), /marker/, line);
  const harmless = "cannot read token: permission denied on node-1";
  assert.equal(maskSecrets(harmless, ["1"]), harmless);
});

test("unreachable nodes excuse only their own pods, and never all of them", () => {
  const pod = fc.record({ down: fc.boolean(), up: fc.boolean(), current: fc.boolean() });
  const property = fc.property(
    fc.constantFrom("DaemonSet", "Deployment", "StatefulSet"),
    fc.array(pod, { maxLength: 4 }),
    fc.nat(1),
    (kind, states, missing) => {
      const nodes = states.map(({ down }, at) => ({
        metadata: { name: `n${at}` },
        status: { conditions: conditions({ Ready: down ? "Unknown" : "False" }) },
      }));
      const all = states.map(({ up }, at) => ({
        metadata: {},
        spec: { nodeName: `n${at}` },
        status: { conditions: conditions({ Ready: up ? "True" : "False" }) },
      }));
      const wanted = states.length + missing;
      const counts =
        kind === "DaemonSet"
          ? { spec: {}, status: { desiredNumberScheduled: wanted } }
          : { spec: { replicas: wanted } };
      const verdict = judgeWithoutUnreachable(
        { kind, metadata: { name: "a" }, ...counts },
        { all, current: all.filter((_, at) => states[at].current) },
        nodes,
      );
      const rest = states.filter(({ down }) => !down);
      const passes =
        !missing && rest.length > 0 && rest.length < states.length && rest.every(({ up, current }) => up && current);
      assert.equal(verdict?.state === "ready", passes);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 2_000 });
});

test("a wait ends only once it has stayed ready, and one that keeps relapsing is red", async () => {
  const kubeconfig = JSON.stringify({
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "a" } }],
    clusters: [{ name: "a", cluster: { server: "https://a.invalid" } }],
  });
  const wait = (judge, timeoutMs) =>
    waitFor({ client: new Client({ kubeconfig }), label: "x", timeoutMs, report() {}, judge });
  const up = { ...ready(), settle: true };
  process.env.KEELSON_SETTLE_SECONDS = "1";
  const verdicts = [up];
  await assert.rejects(
    wait(async () => verdicts.shift() ?? failed("crashed"), 60_000),
    /crashed/,
  );
  assert.deepEqual(await wait(async () => up, 60_000), { ready: true, value: undefined });
  process.env.KEELSON_SETTLE_SECONDS = "600";
  const relapsing = [up, waiting("crashed")];
  await assert.rejects(
    wait(async () => relapsing.shift() ?? up, 4_000),
    /did not stay ready within 4s. Last seen: crashed/,
  );
  process.env.KEELSON_SETTLE_SECONDS = "soon";
  assert.throws(() => wait(async () => up, 1), /KEELSON_SETTLE_SECONDS is "soon"/);
});
