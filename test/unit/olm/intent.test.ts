// What an inspection decides, in cases that neither the recordings nor the simulator readily bring about.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { SecretText } from "../../../components/base/secrets.ts";
import { checkAgainstCatalog } from "../../../components/olm/rules/catalog-check.ts";
import { chooseCatalog } from "../../../components/olm/rules/catalog-choice.ts";
import { decideSubscription } from "../../../components/olm/rules/intent.ts";
import { checkOverlap, previewInstallPlan } from "../../../components/olm/rules/preview.ts";
import { LAYOUTS, operatorSchema } from "../../../components/olm/schema.ts";
import { bundle, csvOf, namespaceOf, OWNER, ownedWith, subscriptionOf } from "../../support/olm-objects.ts";

const MANUAL = { installPlanApproval: "Manual" };
const at = (installedCSV, currentCSV = installedCSV) => ({ installedCSV, currentCSV });

describe("the Subscription that a run writes", () => {
  const manifest = (name, versions, defaultChannel = "stable") => {
    const entries = versions.map((version) => ({ name: `${name}.v${version}`, version })).reverse();
    const channel = { currentCSV: entries[0].name, currentCSVDesc: { version: entries[0].version }, entries };
    return {
      status: { packageName: name, defaultChannel, channels: ["stable", "next"].map((name) => ({ ...channel, name })) },
    };
  };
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
      decide("a", {}, running("1.0.0", {}, annotation), [manifest("a", ["1.0.0"], "next")]).spec.channel;
    assert.deepEqual([channelWith({ defaultChannel: true }), channelWith({})], ["stable", "next"]);
  });

  it("brings a deleted CSV back at the version that it had", () => {
    const lost = (spec) => ({ ...running("2.0.0", spec, {}), csvs: [] });
    const offers = [manifest("a", ["1.0.0", "2.0.0", "3.0.0"])];
    assert.equal(decide("a", { approval: "Manual" }, lost(MANUAL), offers).spec.startingCSV, "a.v2.0.0");
    assert.equal(
      decide("a", { approval: "Automatic", csv: "a.v1.0.0" }, lost({ startingCSV: "a.v1.0.0" }), offers).spec
        .startingCSV,
      "a.v2.0.0",
    );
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
        decide("a", { version: "2.0.0" }, running("1.0.0", MANUAL, {}, status), [manifest("a", ["1.0.0"])]),
      )[0].level;
    assert.deepEqual([levelWith(at("a.v1.0.0")), levelWith(at("a.v1.0.0", "a.v2.0.0"))], ["refuse", "warn"]);
  });

  it("is refused when it comes after a pinned neighbour of the same run, and not when it comes with it", () => {
    const offers = [manifest("a", ["1.0.0", "2.0.0"]), manifest("b", ["1.0.0"])];
    const levelAt = (depth) => {
      const intents = [decide("a", { version: "1.0.0" }, {}, offers), decide("b", {}, {}, offers, depth)];
      return previewInstallPlan(intents[1], namespaceOf(), intents)[0].level;
    };
    assert.deepEqual([levelAt(0), levelAt(1)], ["notice", "refuse"]);
  });

  it("is refused where a group elsewhere provides its API, going by the targets that the stack gives that group", () => {
    const offer = manifest("a", ["1.0.0"]);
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
