// Replays every recording of real OLM against the simulator, and compares each state in which the cluster came to rest.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { parseBlobs } from "../../../../sandbox/olm/catalog/parse.ts";
import { installOlm, runOlm } from "../../../../sandbox/olm/index.ts";
import { LISTING, PULLS, STALE_UPGRADES } from "../../../../sandbox/olm/knobs.ts";
import { publish } from "../../../support/catalog.ts";
import { catalogObject, namespaceObject } from "../../../support/olm.ts";
import {
  imageCatalogDir,
  loadScenarios,
  recordedCatalogDir,
  recordedManifestFile,
  toObject,
} from "../../../support/recordings.ts";
import { eventually, SHARED, startSandbox } from "../../../support/sandbox.ts";

const KINDS = ["OperatorGroup", "Subscription", "InstallPlan", "ClusterServiceVersion", "Deployment"];

/** The two details that the simulator does not reproduce. Steps count from 0. All else is compared, in every recording. */
const DIFFERENCES = {
  // The recorded cluster's garbage collector removed the Deployment only during the next step.
  "delete-csv-no-crd": { step: 2, omit: (state) => delete state.deployments },
  // OLM listed the owners just before the seventh Subscription arrived, and resolved just after.
  "plan-pruning": { step: 7, omit: (state) => delete state["InstallPlan plan-pruning/install-7"]?.owners },
};

/** Real OLM gets past the end of an upgrade only by chance, and in this one it did not. */
const STUCK_AFTER_UPGRADE = ["unpack-slow-hop"];
const IMAGE_INDEX = "images.invalid/image-bundles:v1";
/** Recorded pulls and listings are replayed this much faster. */
const SPEED = 25;

/** Each recording with image bundles gets a catalog of its own, so that its Jobs and its slowness touch no other. */
function withOwnCatalog(scenario) {
  const text = JSON.stringify(scenario).replaceAll("openshift-marketplace", scenario.namespace);
  return { ...JSON.parse(text), ownCatalog: true };
}

const pick = (object, ...keys) => Object.fromEntries(keys.map((key) => [key, object?.[key]]));

/** The reason of a healthy catalog's condition differs from one real run to the next. */
const conditionsOf = (status) =>
  Object.fromEntries(
    (status?.conditions ?? []).map(({ type, status, reason, message }) => [
      type,
      { status, message, reason: type === "CatalogSourcesUnhealthy" && status === "False" ? undefined : reason },
    ]),
  );

const COMPARED = {
  OperatorGroup: ({ metadata, status }) => ({
    provides: metadata.annotations?.["olm.providedAPIs"],
    namespaces: status?.namespaces,
    conditions: conditionsOf(status),
  }),
  Subscription: ({ metadata, status }, planName) => ({
    labels: metadata.labels,
    generatedBy: planName(metadata.annotations?.["olm.generated-by"]),
    ...pick(status, "state", "currentCSV", "installedCSV", "installPlanGeneration"),
    plan: planName(status?.installPlanRef?.name),
    conditions: conditionsOf(status),
  }),
  InstallPlan: ({ metadata, spec, status }) => ({
    owners: metadata.ownerReferences.map(({ name }) => name).sort(),
    ...pick(spec, "approval", "approved", "generation"),
    csvs: spec.clusterServiceVersionNames.toSorted(),
    phase: status?.phase,
    conditions: conditionsOf(status),
  }),
  ClusterServiceVersion: ({ metadata, spec, status }) => ({
    labels: metadata.labels,
    ...pick(metadata.annotations, "olm.operatorGroup", "olm.operatorNamespace", "olm.targetNamespaces"),
    properties: metadata.annotations?.["operatorframework.io/properties"],
    ...pick(spec, "version", "replaces"),
    ...pick(status, "phase", "reason", "message"),
  }),
};

const imageOf = ({ spec }) => spec.template.spec.containers[0].env[0].value;

function summarize(objects, planName = (name) => name) {
  const state = { deployments: {} };
  for (const object of objects) {
    const { kind, metadata, spec } = object;
    const name = kind === "InstallPlan" ? planName(metadata.name) : metadata.name;
    if (kind === "Deployment") state.deployments[name] = spec.template.spec.containers[0].image;
    else state[`${kind} ${metadata.namespace}/${name}`] = COMPARED[kind](object, planName);
  }
  return JSON.parse(JSON.stringify(state));
}

describe("the simulator against real OLM", () => {
  let sandbox;
  let simulator;
  /** By namespace, then by UID. */
  const mirrored = new Map();
  /** Every plan there has been, in order of appearance. */
  const plansSeen = [];

  before(async () => {
    sandbox = await startSandbox({ nodes: 1, olm: false });
    const realCrds = join(SHARED, "olm/crds");
    await installOlm(sandbox.api, { crdDir: existsSync(realCrds) ? realCrds : undefined });
    simulator = await runOlm(sandbox.api, { catalogDirs: [recordedCatalogDir] });
    const note = (object, type) => {
      const { namespace, uid } = object.metadata;
      mirrored.set(namespace, (mirrored.get(namespace) ?? new Map()).set(uid, object));
      if (type === "DELETED") mirrored.get(namespace).delete(uid);
      if (type === "ADDED" && object.kind === "InstallPlan") plansSeen.push(object.metadata);
    };
    for (const kind of KINDS) await sandbox.api.mirror(await sandbox.path(kind), note).synced;
  });

  after(async () => {
    simulator?.stop();
    await sandbox?.stop();
  });

  async function pickPlan(namespace, { csv, oldest }) {
    const plans = (await sandbox.get("InstallPlan", undefined, namespace))
      .filter(({ spec }) => spec.clusterServiceVersionNames.includes(csv))
      .sort((a, b) => a.spec.generation - b.spec.generation);
    return plans.at(oldest ? 0 : -1);
  }

  async function perform(action, namespace) {
    const { type, kind, name, merge, subresource } = action;
    const plan = action.csv && (await pickPlan(namespace, action));
    const patchPlan = (body, suffix = "") => sandbox.patch("InstallPlan", plan.metadata.name + suffix, namespace, body);
    const annotateCatalog = (annotations) =>
      sandbox.patch("CatalogSource", "redhat-operators", namespace, { metadata: { annotations } });
    const { image, takes, listingTakes } = action;
    const actions = {
      pull: () => {
        const outcome = { unpullable: "fail", crash: "crash" }[takes] ?? takes / SPEED;
        return annotateCatalog({ [PULLS]: JSON.stringify({ [image]: outcome }) });
      },
      reconnectCatalog: () => annotateCatalog({ [LISTING]: String(listingTakes / (listingTakes < 60 ? SPEED : 1)) }),
      deleteUnpackJob: async () => {
        const { metadata } = (await sandbox.get("Job", undefined, namespace)).find((job) => imageOf(job) === image);
        for (const kind of ["Job", "ConfigMap"]) await sandbox.remove(kind, metadata.name, namespace);
      },
      apply: () => sandbox.apply(action.objects),
      patch: () => sandbox.patch(kind, subresource ? `${name}/${subresource}` : name, namespace, merge),
      delete: () => sandbox.remove(kind, name, namespace),
      // An idle simulator has no timer that is due within a recorded wait.
      wait: () => assert.ok(action.seconds < 30),
      approvePlan: () => patchPlan({ spec: { approved: true } }),
      deletePlan: () => sandbox.remove("InstallPlan", plan.metadata.name, namespace),
      patchPlan: () => patchPlan(merge),
      dropPlanSteps: () =>
        patchPlan(
          { status: { plan: plan.status.plan.filter((step) => step.resolving !== action.resolving) } },
          "/status",
        ),
    };
    await actions[type]();
  }

  /** Ends once the cluster is as recorded while the simulator has nothing left to do. */
  async function comesToRest(scenario, step, timeout = 180_000) {
    const { settled, others } = scenario.steps[step];
    const namespaces = [scenario.namespace, ...(scenario.alsoWatched ?? [])];
    const isOurs = ({ namespace }) => namespaces.includes(namespace);
    const planName = (name) =>
      name && `install-${plansSeen.filter(isOurs).findIndex((plan) => plan.name === name) + 1}`;
    const comparable = (state) => {
      if (DIFFERENCES[scenario.name]?.step === step) DIFFERENCES[scenario.name].omit(state);
      return state;
    };
    const recorded = summarize(settled.map((view) => toObject(scenario, view)));
    const expected = comparable({ ...recorded, deployments: others.deployments ?? {} });
    let actual;
    const matches = (objects) => {
      actual = comparable(summarize(objects, planName));
      return isDeepStrictEqual(actual, expected);
    };
    const isAtRest = async () => {
      // The mirrors cost nothing to ask, but may be behind, so they only say when a real look is worth it.
      if (!matches(namespaces.flatMap((namespace) => [...(mirrored.get(namespace)?.values() ?? [])]))) return false;
      const found = await Promise.all(namespaces.map(simulator.atRest));
      return found.every(Boolean) && matches(found.flat().filter(({ kind }) => KINDS.includes(kind)));
    };
    for (const deadline = Date.now() + timeout; !(await isAtRest()); await sleep(150)) {
      if (Date.now() < deadline) continue;
      assert.deepEqual({ [`step ${step}`]: actual }, { [`step ${step}`]: expected });
      assert.fail(`Step ${step} is as recorded, but the simulator does not come to rest.`);
    }
  }

  async function jobsIn({ namespace }) {
    const stateOf = ({ type, reason } = {}) => (reason ? `${type}: ${reason}` : type);
    const jobs = await sandbox.get("Job", undefined, namespace);
    return Object.fromEntries(jobs.map((job) => [imageOf(job), stateOf(job.status.conditions?.at(-1))]));
  }

  async function replay(scenario, afterFirstStep?) {
    for (const [index, { action, others }] of scenario.steps.entries()) {
      await perform(action, action.namespace ?? scenario.namespace);
      const elsewhere = action.namespace ?? action.objects?.[0].metadata.namespace ?? scenario.namespace;
      if (elsewhere !== scenario.namespace) await eventually(async () => !!(await simulator.atRest(elsewhere)));
      await comesToRest(scenario, index);
      if (index === 0) await afterFirstStep?.();
      if (scenario.ownCatalog)
        await eventually(async () => assert.deepEqual(await jobsIn(scenario), others.unpackJobs ?? {}));
    }
  }

  const scenarios = loadScenarios();

  for (const scenario of scenarios.filter(({ alone }) => alone)) test(scenario.name, () => replay(scenario));

  describe("side by side", { concurrency: true }, () => {
    for (const scenario of scenarios.filter(({ alone }) => !alone)) test(scenario.name, () => replay(scenario));
  });

  describe("with image bundles", { concurrency: true }, () => {
    before(() =>
      publish(
        sandbox,
        readdirSync(imageCatalogDir).map((file) => parseBlobs(readFileSync(join(imageCatalogDir, file), "utf8"))),
        { image: IMAGE_INDEX },
      ),
    );
    for (const scenario of loadScenarios("images").map(withOwnCatalog))
      test(scenario.name, async () => {
        const { name, namespace } = scenario;
        const annotations = { [STALE_UPGRADES]: String(STUCK_AFTER_UPGRADE.includes(name)) };
        await sandbox.apply([
          namespaceObject(namespace),
          catalogObject(namespace, "redhat-operators", { image: IMAGE_INDEX }),
        ]);
        await eventually(async () => {
          const { status } = await sandbox.get("CatalogSource", "redhat-operators", namespace);
          return status?.connectionState.lastObservedState === "READY";
        });
        await replay(scenario, () => sandbox.patch("Namespace", namespace, undefined, { metadata: { annotations } }));
      });
  });

  test("a recording that says otherwise does not match", async () => {
    const recorded = JSON.stringify(scenarios.find(({ name }) => name === "manual-pinned"));
    const lastStep = JSON.parse(recorded).steps.length - 1;
    await comesToRest(JSON.parse(recorded), lastStep);
    for (const [truth, lie] of [
      ['"phase":"Succeeded"', '"phase":"Failed"'],
      ['"currentCSV":"birch.v1.2.0"', '"currentCSV":"birch.v1.1.0"'],
      ['"reason":"RequiresApproval"', '"reason":"Installing"'],
      ['"approved":false', '"approved":true'],
      ["birch:1.1.0", "birch:1.2.0"],
    ])
      await assert.rejects(
        comesToRest(JSON.parse(recorded.replaceAll(truth, lie)), lastStep, 0),
        assert.AssertionError,
        lie,
      );
  });

  test("the package server gives the recorded reply", async () => {
    const recorded = JSON.parse(readFileSync(recordedManifestFile, "utf8"));
    const served = await sandbox.get("PackageManifest", "birch", "openshift-marketplace");
    recorded.metadata.creationTimestamp = served.metadata.creationTimestamp;
    Object.assign(recorded.status, {
      catalogSourceDisplayName: "Sandbox operators",
      catalogSourcePublisher: "Keelson",
    });
    assert.deepEqual(served, recorded);
  });
});
