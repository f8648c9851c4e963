// Decisions that neither the recordings nor the simulator readily bring about.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { judgeCatalog } from "../../../components/olm/rules/catalog-health.ts";
import { catalogSourceSpec, checkDefaultCatalog, unstatedCatalogKeys } from "../../../components/olm/rules/catalogs.ts";
import { judgeGroup, judgeNamespace } from "../../../components/olm/rules/groups.ts";
import { unmetRequirements } from "../../../components/olm/rules/health.ts";
import { ClusterActivity, HistoryTracker } from "../../../components/olm/rules/history.ts";
import { judgeInstall } from "../../../components/olm/rules/install.ts";
import { judgeRemoval } from "../../../components/olm/rules/removal.ts";
import { operatorSchema } from "../../../components/olm/schema.ts";
import {
  bundle,
  csvOf,
  goalFor,
  historyAfter,
  manifestOf,
  namespaceOf,
  OWNER,
  observed,
  ownedWith,
  planOf,
  subscriptionOf,
  unpackJob,
} from "../../support/olm-objects.ts";

const MANUAL = { installPlanApproval: "Manual" };
const at = (installedCSV, currentCSV = installedCSV) => ({ installedCSV, currentCSV });
const judge = (goal, objects, history = historyAfter(60_000), more = {}) =>
  judgeInstall(goal, observed(namespaceOf(objects), history, more));
const needs = (packageName, versionRange) => ({ type: "olm.package.required", value: { packageName, versionRange } });

describe("an operator's keys", () => {
  for (const [args, message] of [
    [{ approval: "manual" }, /capital letter/],
    [{ channel: 4.1 }, /must be quoted/],
    [{ csv: "4.7.2" }, /bare version/],
    [{ version: "v1.2.3" }, /full version/],
    [{ csv: "a.v1", version: "1.0.0" }, /together with csv/],
    [{ targetNamespaces: [""] }, /lower-case/],
    [{ config: { nodeselector: {} } }, /not a key that OLM reads/],
    [{ config: { env: [{ name: "A", value: 2 }] } }, /quote it/],
  ]) {
    it(`refuse ${JSON.stringify(args)}`, () => {
      assert.match(operatorSchema.safeParse({ namespace: "ns", ...args }).error.issues[0].message, message);
    });
  }
});

describe("trimming", () => {
  const trim = (
    newcomer,
    { installed = bundle("held", "1.0.0"), upgrade = bundle("held", "2.0.0"), dependencies = [] } = {},
  ) =>
    judge(goalFor("new", { trim: true }), {
      subscriptions: [
        subscriptionOf("new", {}, { currentCSV: newcomer.name }),
        subscriptionOf("held", MANUAL, at(installed.name, upgrade.name)),
      ],
      csvs: [csvOf(installed)],
      plans: [planOf([newcomer, upgrade], { dependencies })],
    });

  it("keeps the newcomer's dependency and drops the one that only the held upgrade needs", () => {
    const { actions } = trim(
      bundle("new", "1.0.0", { properties: [needs("mine", ">=1.0.0"), needs("held", ">=1.0.0")] }),
      {
        upgrade: bundle("held", "2.0.0", { properties: [needs("theirs", ">=1.0.0")] }),
        dependencies: [bundle("mine", "1.0.0"), bundle("theirs", "1.0.0")],
      },
    );
    assert.deepEqual(actions[0].without, ["held.v2.0.0", "theirs.v1.0.0"]);
  });

  it("refuses an API that the held version still owns, a need of the held version, and unreadable constraints", () => {
    const api = { type: "olm.gvk", value: { group: "example.com", kind: "Widget", version: "v1" } };
    const holding = (property) => ({ installed: bundle("held", "1.0.0", { properties: [property] }) });
    assert.match(
      trim(bundle("new", "1.0.0", { properties: [api] }), holding(api)).message,
      /held\.v1\.0\.0 still owns/,
    );
    assert.match(
      trim(bundle("new", "1.0.0"), holding(needs("new", "<1.0.0"))).message,
      /held\.v1\.0\.0 needs new <1\.0\.0/,
    );
    assert.match(
      trim(bundle("new", "1.0.0", { properties: [{ type: "olm.constraint" }] })).message,
      /cannot be checked/,
    );
  });
});

describe("a wait", () => {
  const [a1, a2, b1] = [bundle("a", "1.0.0"), bundle("a", "2.0.0"), bundle("b", "1.0.0")];
  const waitingFor = (plan) => ({
    subscriptions: [subscriptionOf("a", MANUAL, { currentCSV: a1.name })],
    plans: [plan],
  });
  const pinned = goalFor("a", { pin: { csv: a1.name } });

  it("discards a plan that would bring back a removed operator", () => {
    assert.equal(judge(pinned, waitingFor(planOf([a1, b1]))).actions[0].do, "discard");
  });

  it("approves nothing that someone else's Manual Subscription waits for", () => {
    const objects = waitingFor(planOf([a1, b1]));
    objects.subscriptions.push(subscriptionOf("b", MANUAL, { currentCSV: b1.name }));
    assert.match(judge(pinned, objects).message, /b awaits someone else's approval/);
  });

  it("does not guess where a hop lies when the pin's version is unknown", () => {
    const objects = {
      subscriptions: [subscriptionOf("a", MANUAL, at(a1.name, a2.name))],
      csvs: [csvOf(a1)],
      plans: [planOf([a2])],
    };
    assert.match(judge(goalFor("a", { pin: { csv: "a.v3.0.0" } }), objects).message, /Cannot tell whether/);
  });

  it("tries a plan again that failed in an earlier run, but not one that failed in this", () => {
    const plan = planOf([a1]);
    const objects = waitingFor({ ...plan, status: { ...plan.status, phase: "Failed", message: "no" } });
    assert.equal(judge(pinned, objects).state, "failed");
    assert.equal(
      judge(pinned, objects, historyAfter(0, { inherited: new Set([plan.metadata.uid]) })).actions[0].do,
      "discard",
    );
  });

  it("replaces the Subscription that OLM generated for the same package", () => {
    const generated = {
      ...subscriptionOf("a"),
      metadata: { name: "a-stable", annotations: { "olm.generated-by": "install-1" } },
    };
    const { actions } = judge(goalFor("a"), { subscriptions: [generated, subscriptionOf("a", {}, {}, ownedWith())] });
    assert.deepEqual(actions, [{ do: "unsubscribe", subscription: generated }]);
  });

  it("waits for a catalog that is starting, however long that takes", () => {
    const message = "error using catalogsource olm/other: failed to list bundles";
    const conditions = [{ type: "ResolutionFailed", status: "True", reason: "ErrorPreventedResolution", message }];
    const verdict = (starting) =>
      judge(
        goalFor("a"),
        { subscriptions: [subscriptionOf("a", {}, { conditions })] },
        historyAfter(300_000, { sinceNudgeMs: 1 }),
        { catalogs: [{ source: { metadata: { name: "other", namespace: "olm" } }, starting }] },
      );
    assert.deepEqual([verdict(true).state, verdict(false).state], ["waiting", "failed"]);
  });

  const failing = (message, reason = "ConstraintsNotSatisfiable", type = "ResolutionFailed") => ({
    conditions: [{ type, status: "True", reason, message }],
  });
  const nudged = historyAfter(600_000, { sinceNudgeMs: 10_000 });
  const catalog = (lastConnect, fresh) => ({
    source: {
      metadata: { name: "catalog", namespace: "olm" },
      status: { connectionState: { lastObservedState: "READY", lastConnect } },
    },
    fresh,
  });

  it("believes a failure sooner when OLM is idle everywhere", () => {
    const typo = failing("no operators found in package a in the catalog referenced by subscription a");
    const objects = { subscriptions: [subscriptionOf("a", {}, typo)] };
    const statesWith = (elsewhere) => {
      const activity = new ClusterActivity();
      const tracker = new HistoryTracker(activity);
      return [0, 3000, 13_000, 23_000].map((now) => {
        activity.sample([subscriptionOf("b", {}, elsewhere(now))], now);
        const step = judge(goalFor("a"), objects, tracker.see(observed(namespaceOf(objects)), now));
        for (const action of step.actions ?? []) tracker.did(action, now + 1);
        return step.state;
      });
    };
    assert.deepEqual(
      statesWith(() => ({})),
      ["waiting", "acting", "failed", "failed"],
    );
    assert.deepEqual(
      statesWith((now) => at(`b${now}`)),
      ["waiting", "acting", "waiting", "failed"],
    );
  });

  it("never fails on an error whose cause is gone, however long OLM is silent", () => {
    const stateWith = (spec, status, catalogs = []) => {
      const subscription = subscriptionOf("a", spec, status);
      subscription.metadata.creationTimestamp = "2026-01-01T00:10:00Z";
      return judge(goalFor("a"), { subscriptions: [subscription] }, nudged, { catalogs }).state;
    };
    const typo = failing("no operators found in channel 4.1 of package a in the catalog referenced by subscription a");
    assert.deepEqual(
      [stateWith({ channel: "4.1" }, typo), stateWith({ channel: "4.10" }, typo)],
      ["failed", "waiting"],
    );
    const connected = (minute, fresh) =>
      stateWith({ channel: "4.1" }, typo, [catalog(`2026-01-01T00:${minute}:00Z`, fresh)]);
    assert.deepEqual(
      [connected(11, true), connected(11, false), connected("09", true)],
      ["waiting", "failed", "failed"],
    );
    const slow = "error using catalogsource olm/catalog: rpc error: code = DeadlineExceeded";
    assert.equal(stateWith({}, failing(slow, "ErrorPreventedResolution"), [catalog()]), "waiting");
    assert.equal(
      stateWith({}, failing("clusterserviceversion a.v0 exists and is not referenced by a subscription")),
      "waiting",
    );
  });

  it("ends an edit of an Automatic operator at the head that the catalog offers, and not on silence", () => {
    const stateWith = (head, versions, allow = []) => {
      const annotations = ownedWith({ change: { id: 1, head } });
      const objects = { subscriptions: [subscriptionOf("a", {}, at(a1.name), annotations)], csvs: [csvOf(a1)] };
      const manifests = versions ? [manifestOf("a", versions)] : [];
      return judge(goalFor("a", { allow }), objects, nudged, { manifests }).message;
    };
    assert.match(stateWith({ csv: a2.name, version: "2.0.0" }), /no upgrade from 1\.0\.0 .* towards 2\.0\.0/);
    assert.match(stateWith({}, ["1.0.0", "2.0.0"]), /no upgrade from 1\.0\.0 .* towards 2\.0\.0/);
    assert.match(stateWith({}), /does not tell whether a\.v1\.0\.0 is the channel's head/);
    assert.match(stateWith({}, ["1.0.0"]), /has taken effect/);
    assert.match(stateWith({}, undefined, ["catalog-check"]), /has taken effect/);
  });

  it("says that OLM is unpacking only while a Job runs", () => {
    const status = { ...at(a1.name), ...failing("", "UnpackingInProgress", "BundleUnpacking") };
    const objects = { subscriptions: [subscriptionOf("a", MANUAL, status)], csvs: [csvOf(a1)] };
    const messageWith = (state) =>
      judge(goalFor("a", { pin: { version: "2.0.0" } }), objects, nudged, { jobs: [unpackJob("r/a:2", state)] })
        .message;
    assert.match(messageWith("Running"), /^OLM is unpacking r\/a:2 \(Job olm\/ra2\)/);
    assert.match(messageWith("Complete"), /^OLM has offered no upgrade/);
  });

  it("blames its own namespace's failed Job, not one of another namespace or of an earlier attempt", () => {
    const objects = {
      subscriptions: [subscriptionOf("a", {}, failing("failed", "BundleUnpackFailed", "BundleUnpackFailed"))],
    };
    const manifest = manifestOf("a", ["1.0.0"]);
    manifest.status.channels[0].currentCSVDesc.relatedImages = ["r/odd@sha256:0"];
    const stepWith = (...jobs) => judge(goalFor("a"), objects, nudged, { jobs, manifests: [manifest] });
    const [other, own] = ["r/b-bundle:1", "r/odd@sha256:1"].map((image) =>
      unpackJob(image, "Failed: DeadlineExceeded"),
    );
    assert.match(
      stepWith(other, own).message,
      /^OLM could not unpack bundle a\.v1\.0\.0 from the image r\/odd@sha256:1: [^\n]*\nMake[^\n]*$/,
    );
    assert.equal(stepWith(own, unpackJob("r/odd@sha256:1", "Complete", "again")).state, "waiting");
  });

  it("finds config applied to a Deployment whose bundle has a nodeSelector and envFrom of its own", () => {
    const config = { env: [{ name: "A", value: "1" }], tolerations: [{ key: "k", value: "" }] };
    const csv = { ...csvOf(a1), spec: { install: { spec: { deployments: [{ name: "d" }] } } } };
    const messageWith = (env) => {
      const containers = [{ env, envFrom: [{ secretRef: { name: "own" } }] }];
      const spec = { template: { spec: { nodeSelector: { os: "linux" }, tolerations: [{ key: "k" }], containers } } };
      const objects = { subscriptions: [subscriptionOf("a", { config }, at(a1.name))], csvs: [csv] };
      return judge(goalFor("a"), objects, nudged, {
        deployments: [{ kind: "Deployment", metadata: { name: "d" }, spec }],
      }).message;
    };
    assert.match(messageWith([]), /not yet applied config/);
    assert.doesNotMatch(messageWith(config.env), /not yet applied config/);
  });

  it("can tell which requirements are unmet", () => {
    const requirementStatus = [
      { kind: "ServiceAccount", name: "a", status: "Present" },
      { kind: "CustomResourceDefinition", name: "widgets.example.com", status: "NotPresent" },
    ];
    assert.deepEqual(unmetRequirements(csvOf(a1, { requirementStatus })), [
      "unmet requirement: CustomResourceDefinition widgets.example.com is NotPresent",
    ]);
  });
});

describe("a namespace", () => {
  const goal = {
    owner: OWNER,
    namespace: "ns",
    name: "ns",
    targets: [],
    provided: false,
    packages: [],
    subscriptions: [],
  };

  it("gets no group where the platform provides one", () => {
    assert.equal(judgeGroup(goal, namespaceOf({ groups: [] })).state, "acting");
    assert.match(judgeGroup({ ...goal, provided: true }, namespaceOf({ groups: [] })).message, /has no OperatorGroup/);
  });

  it("does not take a group with a selector for one that serves all namespaces", () => {
    const group = {
      metadata: { name: "g" },
      spec: { selector: { matchLabels: { a: "b" } } },
      status: { namespaces: ["x"] },
    };
    assert.match(judgeGroup(goal, namespaceOf({ groups: [group] })).message, /Set targetNamespaces: \[x\]/);
  });

  it("is cleared only of the stack's own Subscriptions that were neither installed nor kept", () => {
    const stateWith = (annotations, csvs = []) =>
      judgeNamespace(goal, namespaceOf({ subscriptions: [subscriptionOf("a", {}, {}, annotations)], csvs })).state;
    assert.deepEqual(
      [
        stateWith(ownedWith()),
        stateWith({}),
        stateWith(ownedWith({ kept: true })),
        stateWith(ownedWith(), [csvOf(bundle("a", "1.0.0"))]),
      ],
      ["acting", "ready", "ready", "ready"],
    );
  });

  it("leaves an abandoned Subscription to the successor that has its name", () => {
    const ns = namespaceOf({ subscriptions: [subscriptionOf("a", {}, {}, ownedWith())] });
    assert.equal(judgeNamespace({ ...goal, packages: ["b"], subscriptions: ["a"] }, ns).state, "ready");
  });

  it("keeps an operator whose Subscription is someone else's, and finishes a removal that was cut short", () => {
    const csvs = [csvOf(bundle("a", "1.0.0"))];
    const removal = { owner: OWNER, package: "a" };
    assert.equal(judgeRemoval(removal, namespaceOf({ csvs, subscriptions: [subscriptionOf("a")] })).state, "ready");
    assert.equal(judgeRemoval(removal, namespaceOf({ csvs })).actions[0].do, "uninstall");
  });
});

describe("a catalog", () => {
  const live = { spec: { image: "new", priority: 5, updateStrategy: { registryPoll: { interval: "10m0s" } } } };

  it("is not ready on a READY that dates from before its new pod", () => {
    const pod = (image) => ({
      metadata: { creationTimestamp: "2026-01-01T00:10:00Z" },
      spec: { containers: [{ image }] },
      status: { conditions: [{ type: "Ready", status: "True" }] },
    });
    const stateWith = (image, minute) => {
      const connectionState = { lastObservedState: "READY", lastConnect: `2026-01-01T00:${minute}:00Z` };
      return judgeCatalog({ name: "c" }, { ...live, metadata: { generation: 2 }, status: { connectionState } }, [
        pod(image),
      ]).state;
    };
    assert.deepEqual(
      [stateWith("old", 11), stateWith("new", "09"), stateWith("new", 11)],
      ["waiting", "waiting", "ready"],
    );
  });

  it("is refused where OpenShift would revert the edit, and only then", () => {
    const metadata = { name: "c", annotations: { "operatorframework.io/managed-by": "marketplace-operator" } };
    const own = { metadata, spec: { ...live.spec, sourceType: "grpc" } };
    assert.match(checkDefaultCatalog({ image: "mirror" }, own)[0].message, /disableAllDefaultSources/);
    assert.deepEqual(checkDefaultCatalog({ image: "new", priority: 5, pollInterval: "10m" }, own), []);
    assert.deepEqual(checkDefaultCatalog({ image: "mirror" }, { ...own, metadata: { name: "c" } }), []);
  });

  it("is taken over with its own spelling of the interval, and only with all of its settings stated", () => {
    const spec = { image: "new", pollInterval: "10m" };
    assert.deepEqual(catalogSourceSpec(spec, live).updateStrategy, live.spec.updateStrategy);
    assert.deepEqual(unstatedCatalogKeys(spec, live), { priority: 5 });
  });
});
