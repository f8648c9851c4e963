// What an inspection decides, in cases that neither the recordings nor the simulator readily bring about.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { SecretText } from "../../../components/base/secrets.ts";
import { checkAgainstCatalog } from "../../../components/olm/rules/catalog-check.ts";
import { chooseCatalog } from "../../../components/olm/rules/catalog-choice.ts";
import { decideSubscription, goalOf, heldBeside } from "../../../components/olm/rules/intent.ts";
import { checkOverlap, previewInstallPlan } from "../../../components/olm/rules/preview.ts";
import { LAYOUTS, operatorSchema } from "../../../components/olm/schema.ts";
import {
  bundle,
  csvOf,
  manifestOf,
  namespaceOf,
  OWNER,
  ownedWith,
  planOf,
  subscriptionOf,
} from "../../support/olm-objects.ts";

const MANUAL = { installPlanApproval: "Manual" };
const at = (installedCSV, currentCSV = installedCSV) => ({ installedCSV, currentCSV });

describe("the Subscription that a run writes", () => {
  const decide = (name, args, objects, manifests, depth = 0) => {
    const entry = {
      key: name,
      owner: OWNER,
      package: name,
      spec: operatorSchema.parse({ namespace: "ns", ...args }),
      depth,
    };
    return decideSubscription(
      entry,
      namespaceOf(objects),
      { catalog: "catalog", catalogNamespace: "olm", manifests },
      [],
    );
  };
  const running = (version, spec, annotation, status = at(`a.v${version}`)) => ({
    subscriptions: [subscriptionOf("a", { channel: "stable", ...spec }, status, ownedWith(annotation))],
    csvs: [csvOf(bundle("a", version))],
  });

  it("keeps a default channel when the catalog's default moves, and goes to it when the key is removed", () => {
    const channelWith = (annotation) =>
      decide("a", {}, running("1.0.0", {}, annotation), [manifestOf("a", ["1.0.0"], "next")]).spec.channel;
    assert.deepEqual([channelWith({ defaultChannel: true }), channelWith({})], ["stable", "next"]);
  });

  it("brings a deleted CSV back at the version that it had", () => {
    const lost = (spec) => ({ ...running("2.0.0", spec, {}), csvs: [] });
    const offers = [manifestOf("a", ["1.0.0", "2.0.0", "3.0.0"])];
    assert.equal(decide("a", { approval: "Manual" }, lost(MANUAL), offers).spec.startingCSV, "a.v2.0.0");
    assert.equal(
      decide("a", { approval: "Automatic", csv: "a.v1.0.0" }, lost({ startingCSV: "a.v1.0.0" }), offers).spec
        .startingCSV,
      "a.v2.0.0",
    );
  });

  it("has OLM plan again when the plan that waits is for another release than the preview names", () => {
    const editFor = (waiting, args) => {
      const subscriptions = [subscriptionOf("a", { ...MANUAL, channel: "stable" }, { currentCSV: `a.v${waiting}` })];
      const objects = { subscriptions, plans: [planOf([bundle("a", waiting)])] };
      const { target, annotation } = decide("a", args, objects, [manifestOf("a", ["1.0.0", "2.0.0"])]);
      assert.equal(target.csv, "a.v2.0.0");
      return annotation.change?.replan;
    };
    assert.deepEqual(
      [editFor("1.0.0", { approval: "Manual" }), editFor("2.0.0", { approval: "Manual" })],
      ["terms", undefined],
    );
  });

  it("tells a wait only of the neighbours that an earlier run left short of their pin", () => {
    const pinned = (name, version) =>
      subscriptionOf(name, MANUAL, at(`${name}.v1.0.0`), ownedWith({ pin: { version } }));
    const objects = {
      subscriptions: [pinned("rests", "1.0.0"), ...["beside", "later", "gone"].map((name) => pinned(name, "2.0.0"))],
      csvs: ["rests", "beside", "later", "gone"].map((name) => csvOf(bundle(name, "1.0.0"))),
    };
    const intent = decide("a", {}, objects, []);
    const peers = [intent.entry, { package: "beside", depth: 0 }, { package: "later", depth: 1 }];
    assert.deepEqual(heldBeside(intent, namespaceOf(objects), peers), ["later", "gone"]);
    assert.equal(goalOf(intent.entry).held, undefined);
  });

  it("notices a rotated secret in config, and records nothing of it", () => {
    const live = running("1.0.0", { config: { env: [{ name: "A", value: "old" }] } }, { settings: 1 });
    const annotationWith = (value) =>
      decide("a", { config: { env: [{ name: "A", value: new SecretText(value) }] } }, live, []).annotation;
    assert.equal(annotationWith("old").change, undefined);
    assert.ok(annotationWith("hunter2").change.deployments);
    assert.doesNotMatch(JSON.stringify(annotationWith("hunter2")), /hunter2/);
  });

  it("is left to OLM when the package server is behind it", () => {
    const levelWith = (status) =>
      checkAgainstCatalog(
        decide("a", { version: "2.0.0" }, running("1.0.0", MANUAL, {}, status), [manifestOf("a", ["1.0.0"])]),
      )[0].level;
    assert.deepEqual([levelWith(at("a.v1.0.0")), levelWith(at("a.v1.0.0", "a.v2.0.0"))], ["refuse", "warn"]);
  });

  it("is refused when it comes after a pinned neighbour of the same run, and not when it comes with it", () => {
    const offers = [manifestOf("a", ["1.0.0", "2.0.0"]), manifestOf("b", ["1.0.0"])];
    const levelAt = (depth) => {
      const intents = [decide("a", { version: "1.0.0" }, {}, offers), decide("b", {}, {}, offers, depth)];
      return previewInstallPlan(intents[1], namespaceOf(), intents)[0].level;
    };
    assert.deepEqual([levelAt(0), levelAt(1)], ["notice", "refuse"]);
  });

  it("is refused where a group elsewhere provides its API, going by the targets that the stack gives that group", () => {
    const offer = manifestOf("a", ["1.0.0"]);
    const owned = [{ name: "widgets.example.com", kind: "Widget", version: "v1" }];
    offer.status.channels[0].currentCSVDesc.customresourcedefinitions = { owned };
    const intent = decide("a", { targetNamespaces: ["ns"] }, {}, [offer]);
    const refusals = (api, ...others) => {
      const group = { metadata: { name: "all", namespace: "other", annotations: { "olm.providedAPIs": api } } };
      return checkOverlap(intent, [group], [intent.entry, ...others]).length;
    };
    const narrowed = { package: "b", spec: { namespace: "other", targetNamespaces: ["other"] } };
    assert.equal(refusals("Widget.v1.example.com"), 1);
    assert.equal(refusals("Gadget.v1.example.com"), 0);
    assert.equal(refusals("Widget.v1.example.com", narrowed), 0);
  });

  it("has no default catalog on a cluster of unknown layout", () => {
    const sourceOf = (args, layout) =>
      chooseCatalog({ namespace: "ns", ...args }, { layout, live: [], stack: new Map() });
    assert.equal(sourceOf({}, undefined), undefined);
    assert.equal(sourceOf({}, LAYOUTS[1]).catalog, "operatorhubio-catalog");
    assert.equal(sourceOf({ catalog: "a", catalogNamespace: "b" }, undefined).catalogNamespace, "b");
  });
});
