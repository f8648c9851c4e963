import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { holdsData } from "../../../../components/addon/plan/data.ts";
import { fateOf, planObjects } from "../../../../components/addon/plan/fates.ts";
import { describePlan } from "../../../../components/addon/plan/findings.ts";
import { objectId } from "../../../../components/kube/types.ts";

const core = (kind, name, namespace) => ({ apiVersion: "v1", kind, name, namespace });
const CRD = { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", name: "pages.example.com" };
const OBJECTS = [
  core("ConfigMap", "a", "one"),
  core("ConfigMap", "b", "two"),
  core("PersistentVolumeClaim", "c", "one"),
  core("PersistentVolumeClaim", "d", "two"),
  core("PersistentVolume", "e"),
  core("Namespace", "one"),
  CRD,
  { apiVersion: "example.com/v1", kind: "Page", name: "f", namespace: "two", crd: CRD.name },
];
const takesWith = (container, ref) =>
  ref === container || (container.kind === "Namespace" ? ref.namespace : ref.crd) === container.name;

const addon = fc.constantFrom("x", "y", "z");
const object = fc.constantFrom(...OBJECTS);
const edit = fc.oneof(
  { weight: 4, arbitrary: fc.record({ do: fc.constant("add or move"), addon, object, isRelease: fc.boolean() }) },
  fc.record({ do: fc.constantFrom("drop", "patch"), addon, object }),
  fc.record({ do: fc.constant("rename"), addon, to: addon }),
  fc.record({ do: fc.constantFrom("remove", "disable and keep"), addon }),
  fc.record({ do: fc.constant("set onRemove"), addon, onRemove: fc.constantFrom("keep", "delete", undefined) }),
);

function edited(config, change) {
  const next = new Map([...config].map(([name, entry]) => [name, { ...entry }]));
  const entry = next.get(change.addon);
  if (/move|drop|patch/.test(change.do) && change.object)
    for (const each of next.values()) each.objects = each.objects.filter((ref) => ref !== change.object);
  if (change.do === "add or move") {
    const target = entry ?? { isRelease: change.isRelease, objects: [], patches: [] };
    next.set(change.addon, { ...target, objects: [...target.objects, change.object] });
  }
  if (!entry) return next;
  if (change.do === "patch") entry.patches = [...entry.patches, change.object];
  if (change.do === "set onRemove") entry.onRemove = change.onRemove;
  if (change.do === "disable and keep") Object.assign(entry, { disabled: true, onRemove: "keep" });
  if (change.do === "remove" || change.do === "rename") next.delete(change.addon);
  if (change.do === "rename") next.set(change.to, entry);
  return next;
}

const enabledIn = (config) => new Map([...config].filter(([, { disabled }]) => !disabled));
const idOf = (name, { isRelease }) => `${isRelease ? "release" : "manifests"} ${name}`;

/** The holdings that the stack's components and its state give for going from `state` to `config`. */
function holdingsFor(state, config, cluster) {
  const byId = (entries) => new Map([...entries].map(([name, entry]) => [idOf(name, entry), entry]));
  const [before, stated, after] = [byId(state), byId(config), byId(enabledIn(config))];
  return [...new Set([...before.keys(), ...after.keys()])].map((id) => {
    const { isRelease, onRemove } = stated.get(id) ?? before.get(id);
    const route = isRelease ? (after.has(id) ? "upgrade" : "uninstall") : "prune";
    const holder = { id, addon: id, route, keep: onRemove === "keep", deletesData: onRemove === "delete" };
    const observed = new Map([...cluster].map((ref) => [objectId(ref), { data: holdsData(ref) ? "data" : undefined }]));
    return { holder, before: before.get(id)?.objects ?? [], after: after.get(id)?.objects ?? [], observed };
  });
}

/** Deletes what the plan says, with all that it contains, and checks each deletion. */
function carryOut(rows, holdings, entries, cluster) {
  const declared = entries.flatMap(([, { objects, patches }]) => [...objects, ...patches]);
  const deleted = rows.filter(({ fate }) => fate === "deleted").map(({ ref }) => ref);
  const holderOf = (ref) => holdings.find(({ before }) => before.includes(ref))?.holder;
  for (const ref of new Set([...cluster, ...declared])) {
    const holder = holderOf(ref);
    if (!deleted.some((each) => takesWith(each, ref))) {
      const lingers = holder && !holder.keep && !holdsData(ref) && !declared.includes(ref) && cluster.has(ref);
      assert.ok(!lingers, `${objectId(ref)} is left behind`);
      continue;
    }
    assert.ok(!declared.includes(ref), `${objectId(ref)} is still declared`);
    if (holder && cluster.has(ref)) {
      assert.ok(holder.deletesData || !holdsData(ref), `${objectId(ref)} holds data`);
      assert.ok(!holder.keep || holder.route === "upgrade", `${objectId(ref)} was to be kept`);
    }
    cluster.delete(ref);
  }
}

test("no sequence of edits deletes data, or what the config still declares, unasked", () => {
  const seen = new Set();
  fc.assert(
    fc.property(fc.array(fc.array(edit, { maxLength: 4 }), { minLength: 4, maxLength: 10 }), (runs) => {
      let [state, config] = [new Map(), new Map()];
      const cluster = new Set();
      for (const edits of runs) {
        config = edits.reduce(edited, config);
        const holdings = holdingsFor(state, config, cluster);
        const entries = [...enabledIn(config)];
        const uses = entries.flatMap(([name, { patches }]) => patches.map((ref) => ({ ref, addon: name })));
        const rows = planObjects(holdings, uses);
        for (const { fate, refused } of rows) seen.add(refused ? "refused" : fate);
        if (describePlan(rows).some(({ finding }) => finding.level === "refuse")) continue;

        carryOut(rows, holdings, entries, cluster);
        for (const ref of entries.flatMap(([, { objects }]) => objects)) cluster.add(ref);
        state = enabledIn(config);
      }
    }),
    { seed: 1, numRuns: 1500 },
  );
  assert.deepEqual([...seen].sort(), ["created", "deleted", "handed over", "kept", "refused", "stays"]);
});

test("what a holder does with each kind of object that it lets go of", () => {
  const outcome = (route, ref, observed, more = {}) => {
    const { fate, refused } = fateOf({ route, keep: false, deletesData: false, ...more }, ref, observed);
    return refused ? "refused" : fate;
  };
  const [settings, , volume] = OBJECTS;
  const data = { data: "data" };
  const byRoute = (...args) => ["prune", "uninstall", "upgrade"].map((route) => outcome(route, ...args));
  assert.deepEqual(byRoute(settings, {}), ["deleted", "deleted", "deleted"]);
  assert.deepEqual(byRoute(settings, {}, { keep: true }), ["kept", "kept", "deleted"]);
  assert.deepEqual(byRoute(volume, data), ["kept", "kept", "refused"]);
  assert.deepEqual(byRoute(CRD, data), ["kept", "refused", "refused"]);
  assert.deepEqual(byRoute(CRD, data, { deletesData: true }), ["deleted", "deleted", "deleted"]);
  assert.deepEqual(byRoute(volume, { ...data, keptBecause: "asked" }, { deletesData: true }), ["kept", "kept", "kept"]);
  assert.deepEqual(
    new Set(byRoute(volume, { ...data, takenBy: "other" }, { deletesData: true })),
    new Set(["handed over"]),
  );
});
