import assert from "node:assert/strict";
import { test } from "node:test";
import { loadStack } from "../../../components/stack/load.ts";
import { directoryWith, exactly, faultsOf } from "../../support/cli.ts";

const directory = directoryWith({ "base.yaml": "releases:\n  web: {onRemove: '${vars.fate}'}\n" });
const load = (raw) => loadStack(raw, { directory });
const fates = ({ addons }) => Object.fromEntries(addons.map(({ name, spec }) => [name, spec.onRemove]));
const chart = { repo: "https://example.com", name: "a", version: "1.0.0" };
const KEPT = { enabled: false, onRemove: "keep" };

test("a disabled add-on is kept when it says so, after extends and variables", () => {
  const stack = load({
    extends: ["base.yaml"],
    vars: { fate: "keep" },
    cni: KEPT,
    releases: {
      web: { enabled: false, namespace: "${vars.undefined}" },
      "argo.cd": { enabled: false, manage: "bootstrap" },
      gone: { enabled: false, onRemove: "delete" },
      unset: { enabled: false, onRemove: null },
    },
  });
  assert.deepEqual(stack.keptWhileDisabled, ["keelson:cni", "keelson:releases.argo.cd", "keelson:releases.web"]);
  assert.deepEqual(load({ cni: { enabled: false } }).keptWhileDisabled, []);
});

test("a disabled add-on that is kept keeps what it depends on, enabled or not", () => {
  const stack = load({
    olm: { catalog: "mirror" },
    cni: { enabled: false, onRemove: "delete" },
    catalogs: { index: { enabled: false, name: "mirror" }, other: { enabled: false } },
    operators: { db: { enabled: false, dependsOn: ["crds", "long-gone"] } },
    manifests: { data: { ...KEPT, dependsOn: ["db"] }, crds: { dependsOn: ["base"] }, base: {}, apart: {} },
  });
  const keys = ["cni", "catalogs.index", "operators.db", "manifests.data"].map((key) => `keelson:${key}`);
  assert.deepEqual(stack.keptWhileDisabled, keys);
  assert.deepEqual(fates(stack), { apart: undefined, base: "keep", crds: "keep" });
});

test("what decides the fate of a disabled add-on is checked", () => {
  const releases = {
    a: { enabled: false, onRemove: "Keep" },
    b: { enabled: false, onremove: "keep" },
    c: { enabled: false, onRemove: "${vars.fate}" },
    d: { enabled: false, onRemove: "delete", manage: "bootstrap" },
    e: { ...KEPT, dependsOn: "a" },
  };
  exactly(
    faultsOf(() => load({ releases })),
    /releases.a.onRemove: .*found "Keep"/,
    /releases.b.onremove: .*Did you mean "onRemove"/,
    /releases.c.onRemove: .*is not defined/,
    /releases.d.onRemove: .*manage: bootstrap/,
    /releases.e.dependsOn: /,
  );
});

test("a bootstrap release keeps what it depends on", () => {
  const argo = { namespace: "argo", chart, manage: "bootstrap", dependsOn: ["crds"] };
  const stack = load({ releases: { argo }, manifests: { crds: {}, apart: {} } });
  assert.deepEqual(fates(stack), { argo: undefined, crds: "keep", apart: undefined });
});
