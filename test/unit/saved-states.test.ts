import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { test } from "node:test";
import { STATES, savedStates } from "../support/saved-states.ts";

// Not read from the contract, which grows with every release.
const DYNAMIC_KINDS = {
  cni: [
    "CalicoCrds",
    "CalicoTeardown",
    "CalicoWait",
    "FlannelBaseline",
    "FlannelRestart",
    "HubbleRepair",
    "HubbleSecretWait",
    "NetworkWait",
  ],
  helm: ["Groundwork", "Rollout", "UninstallGuard"],
  manifests: ["Admission", "Patches", "Ready"],
  olm: ["CatalogWait", "CsvWait", "InstallPlan", "OperatorGroup", "Owner"],
  ovn: ["ControllerWait", "Handover", "PrePull"],
  stack: ["DestroyGuard", "Identity"],
};
const ADD_ONS = ["Cilium", "Calico", "Flannel", "Ovn", "Catalog", "Operator", "Release", "Manifests"];

const typesOf = (format: number): Set<string> =>
  new Set(
    savedStates()
      .filter((saved) => saved.format === format)
      .flatMap(({ file }) => JSON.parse(readFileSync(file, "utf8")).deployment.resources.map(({ type }) => type)),
  );

test("the states of format 1 together hold all its 24 dynamic kinds", () => {
  const expected = Object.entries(DYNAMIC_KINDS).flatMap(([subject, kinds]) =>
    kinds.map((kind) => `pulumi-nodejs:dynamic/keelson/${subject}:${kind}`),
  );
  assert.equal(expected.length, 24);
  assert.deepEqual([...typesOf(1)].filter((type) => type.startsWith("pulumi-nodejs:dynamic")).sort(), expected);
});

test("the states of format 1 together hold every kind of add-on", () => {
  const types = typesOf(1);
  assert.deepEqual(
    ADD_ONS.filter((kind) => !types.has(`keelson:index:${kind}`)),
    [],
  );
});

test("every state has its config, and every config its state", () => {
  assert.deepEqual(
    readdirSync(STATES)
      .filter((file) => file.endsWith(".json"))
      .sort(),
    savedStates()
      .flatMap(({ files }) => files.map((file) => basename(file)))
      .sort(),
  );
});

test("no state holds a path or an address of the machine that saved it", () => {
  for (const file of savedStates().flatMap(({ files }) => files)) {
    const found = readFileSync(file, "utf8").match(
      /keelson-test-|node_modules|file:\/\/|sourcePosition|"\/(home|root|tmp|Users)\/|https:\/\/127\.0\.0\.1/g,
    );
    assert.equal(found, null, basename(file));
  }
});
