import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { readStackFile } from "../../../cli/stack-file.ts";
import { loadStack } from "../../../components/stack/load.ts";
import { refuseStrayKeys } from "../../../components/stack/stray-keys.ts";
import { directoryWith, exactly, faultsOf } from "../../support/cli.ts";

const load = (raw, files) => loadStack(raw, { directory: directoryWith(files) });
const faults = (raw, files) => faultsOf(() => load(raw, files));
const chart = { repo: "https://example.com", name: "a", version: "1.0.0" };
const X = "${vars.x}";

test("an empty variable does not unset a key whose default means something else", () => {
  const files = { "a.yaml": `apiVersion: v1\nkind: Secret\nmetadata: {name: a, namespace: "${X}"}\n` };
  for (const x of ["", null]) {
    const raw = {
      vars: { x, indirect: X, chart: { version: X } },
      olm: { catalog: X },
      cni: { plugin: "cilium", chart: "${vars.chart}" },
      operators: { a: { namespace: "a", version: X, csv: "${vars.indirect}", channel: X, targetNamespaces: X } },
      releases: {
        b: { namespace: X, release: X, onRemove: X, enabled: X, chart: { ...chart, version: X } },
        off: { enabled: false, onRemove: X, release: X },
      },
      manifests: { c: { files: ["a.yaml"] } },
    };
    const keys = [
      ...["olm.catalog", "cni.chart.version", "releases.off.onRemove"],
      ...["version", "channel", "targetNamespaces"].map((key) => `operators.a.${key}`),
      ...["namespace", "release", "onRemove", "enabled", "chart.version"].map((key) => `releases.b.${key}`),
    ];
    exactly(
      faults(raw, files),
      ...keys.map((key) => new RegExp(`^keelson:${key}: \\$\\{vars.x\\} is empty.*Give the variable a value`)),
      /operators.a.csv: \$\{vars.indirect\} is empty/,
      /^a.yaml:3:32: keelson:manifests.c.files\[0\]: .* leave namespace unset/,
    );
  }
});

test("what is written as empty still unsets, and an empty variable is fine where it changes nothing", () => {
  const files = { "base.yaml": `operators: {a: {namespace: a, version: "${X}", channel: b}}`, "v.yaml": `b: "${X}"` };
  const raw = {
    extends: ["base.yaml"],
    vars: { x: "" },
    operators: { a: { version: null, channel: "", timeout: X } },
    releases: {
      b: { namespace: "b", chart: { ...chart, caFile: X }, values: { version: X } },
      c: { namespace: "b", chart, values: null, valuesFiles: ["v.yaml"] },
    },
  };
  const [a, b, c] = load(raw, files).addons.map(({ spec }) => spec);
  assert.deepEqual([a.version, a.channel, a.timeout], [undefined, undefined, "10m"]);
  assert.deepEqual([b.chart, b.values, c.values], [chart, { version: "" }, { b: "" }]);
});

const ENC = "ENC[AES256_GCM,data:Zm9v,iv:YmFy,tag:YmF6,type:str]";
const SOPS = `sops:\n  mac: ${ENC}\n  version: 3.9.0\n`;

test("a stack file or a shared file that SOPS has encrypted is refused, once", () => {
  const files = {
    "base.yaml": `vars:\n  a: ${ENC}\n${SOPS}`,
  };
  exactly(faults({ extends: ["base.yaml"] }, files), /^base.yaml:2:6: keelson:extends\[0\]: is encrypted with SOPS/);
  exactly(faults({ secrets: { a: ENC } }), /^keelson:secrets.a: is encrypted with SOPS/);
  const directory = directoryWith({
    "Pulumi.yaml": "name: keelson\n",
    "Pulumi.a.yaml": `config:\n  kubernetes:context: ${ENC}\n${SOPS}`,
  });
  for (const read of [() => refuseStrayKeys(directory, "a"), () => readStackFile(join(directory, "Pulumi.a.yaml"))])
    exactly(faultsOf(read), /Pulumi.a.yaml:2:23: is encrypted with SOPS/);
});

test("a chart's own sops settings pass, and so does what the cluster decrypts", () => {
  const files = {
    "values.yaml": "sops: {enabled: true, version: 3.9.0}\n",
    "a.yaml": `apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\nspec:\n  a: ${ENC}\n${SOPS}`,
  };
  const raw = {
    releases: { a: { namespace: "a", chart, valuesFiles: ["values.yaml"] } },
    manifests: { b: { files: ["a.yaml"] } },
  };
  const [a, b] = load(raw, files).addons;
  assert.deepEqual([a.spec.values.sops.enabled, b.spec.objects[0].spec.a], [true, ENC]);
});

const olm = (kind, namespace, name, spec = {}) => ({
  objects: [{ apiVersion: "operators.coreos.com/v1alpha1", kind, metadata: { name, namespace }, spec }],
});
const OWN = {
  catalogs: { mirror: { image: "index" }, local: { image: "index", namespace: "n" } },
  operators: { db: { namespace: "n" } },
};

test("a Subscription or CatalogSource cannot stand both in a manifest and in its own section", () => {
  const manifests = {
    both: olm("Subscription", "n", "db", { name: "db" }),
    name: olm("Subscription", "n", "db", { name: "other" }),
    package: olm("Subscription", "n", "other", { name: "db" }),
    stated: olm("CatalogSource", "n", "local"),
    upstream: olm("CatalogSource", "olm", "mirror"),
    openshift: olm("CatalogSource", "openshift-marketplace", "mirror"),
  };
  exactly(
    faults({ ...OWN, manifests }),
    /both.objects\[0\]: the Subscription n\/db is also set by keelson:operators.db/,
    /name.objects\[0\]: the Subscription n\/db is also set by keelson:operators.db/,
    /package.objects\[0\]: the package db in the namespace n is also set by keelson:operators.db/,
    /stated.objects\[0\]: the CatalogSource n\/local is also set by keelson:catalogs.local/,
    /upstream.objects\[0\]: the CatalogSource olm\/mirror is also set by keelson:catalogs.mirror/,
    /openshift.objects\[0\]: .* is also set by keelson:catalogs.mirror/,
  );
});

test("the same name in another namespace or API group, or in a patch, is no clash", () => {
  const manifests = {
    a: olm("Subscription", "m", "db", { name: "db" }),
    b: olm("CatalogSource", "n", "mirror"),
    c: {
      objects: [
        { ...olm("Subscription", "n", "db", { name: "db" }).objects[0], apiVersion: "messaging.knative.dev/v1" },
      ],
    },
    d: { patches: olm("Subscription", "n", "db").objects },
  };
  assert.equal(load({ ...OWN, manifests }).addons.length, 7);
});
