import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { warningsAbout } from "../../../cli/check/warnings.ts";
import { readStackFile } from "../../../cli/stack-file.ts";
import { formatFault } from "../../../components/config/faults.ts";
import { loadStack } from "../../../components/stack/load.ts";
import { refuseStrayKeys } from "../../../components/stack/stray-keys.ts";
import { directoryWith, exactly, faultsOf } from "../../support/cli.ts";

const PROJECT = "name: keelson\nruntime: nodejs\n";
const project = (text, own = PROJECT) => directoryWith({ "Pulumi.yaml": own, "Pulumi.dev.yaml": text });
const faults = (text, own) => faultsOf(() => refuseStrayKeys(project(text, own), "dev"));
const POOL = "{files: [pool.yaml]}";
const MANIFESTS = "config:\n  keelson:manifests:\n    a: {}\n";

const SLIPS = {
  "a section at column 0": [
    "config:\nkeelson:manifests:\n  a: {}\n",
    /:2:1: keelson:manifests: .*Indent it under config/,
  ],
  "a section above config": ["keelson:ovn: {}\nconfig: {}\n", /:1:1: keelson:ovn: /],
  "a section without its prefix": ["manifests: {}\nconfig: {}\n", /:1:1: manifests: /],
  "a misspelt config": ["Config:\n  keelson:ovn: {}\n", /:1:1: Config: .*Did you mean "config"/],
  "a misspelt config above the real one": ["confg:\n  keelson:ovn: {}\nconfig: {}\n", /:1:1: confg: .*mean "config"/],
  "an entry at column 0": [`${MANIFESTS}pool: ${POOL}\n`, /:4:1: pool: .*indent it under its section/],
  "a setting at column 0": [`${MANIFESTS}onRemove: keep\n`, /:4:1: onRemove: /],
  "an entry under config": [`${MANIFESTS}  pool: ${POOL}\n`, /:4:3: pool: stands directly under config/],
  "an entry called secrets under config": [`${MANIFESTS}  secrets: ${POOL}\n`, /:4:3: secrets: stands directly/],
  "an entry under a disabled one": [
    `${MANIFESTS}    b:\n      enabled: false\n      pool: ${POOL}\n`,
    /:6:7: pool: is indented under b, which is disabled/,
  ],
  "a section under the context": [
    "config:\n  kubernetes:context:\n    keelson:ovn: {}\n",
    /:3:5: keelson:ovn: is indented under kubernetes:context/,
  ],
  "a bare section under a foreign map": [`config:\n  aws:tags:\n    manifests: {a: ${POOL}}\n`, /:3:5: manifests: /],
  "a section under the variables": ["config:\n  keelson:vars:\n    keelson:ovn: {}\n", /:3:5: .*under keelson:vars/],
  "a section under the environment": ["environment:\n  imports: []\n  keelson:ovn: {}\n", /:3:3: keelson:ovn: /],
  "a section in a block of text": [
    "config:\n  kubernetes:kubeconfig: |\n    kind: Config\n    keelson:ovn: {}\n",
    /:2:3: keelson:ovn: is part of the text of kubernetes:kubeconfig/,
  ],
  "a second document": ["config: {}\n---\nconfig:\n  keelson:ovn: {}\n", /:3:1: starts a second document/],
};

for (const [name, [text, pattern]] of Object.entries(SLIPS)) {
  test(`${name} is refused, by the program and by check`, () => {
    const found = faults(text);
    exactly(found, pattern);
    assert.match(found[0], /^Pulumi.dev.yaml:.*on purpose.*enabled: false.*pulumi destroy/);
    const checked = faultsOf(() => readStackFile(join(project(text), "Pulumi.dev.yaml")));
    assert.ok(
      checked.some((line) => pattern.test(line)),
      checked.join("\n"),
    );
  });
}

test("in a project of another name, a key without a prefix is not Keelson's", () => {
  exactly(faults(`config:\n  manifests: {a: ${POOL}}\n  region: east\n`, "name: mine\n"), /Write keelson:manifests/);
});

test("the stack's file is found as Pulumi finds it", () => {
  const stray = '{"config": {},\n"keelson:ovn": {}}';
  const at = (files, stack, below = "") => faultsOf(() => refuseStrayKeys(join(directoryWith(files), below), stack));
  const moved = { "Pulumi.yaml": `${PROJECT}stackConfigDir: stacks\n`, "stacks/Pulumi.a.b.yaml": stray };
  exactly(at(moved, "org/keelson/a.b"), /^stacks.Pulumi.a.b.yaml:2:1/);
  exactly(at(moved, "a.b", "stacks"), /^stacks.Pulumi.a.b.yaml:2:1/);
  exactly(at({ "Pulumi.yml": PROJECT, "Pulumi.a.yml": stray, "Pulumi.a.yaml": "" }, "a"), /^Pulumi.a.yml:2:1/);
  exactly(at({ "Pulumi.json": '{"name": "keelson"}', "Pulumi.a.json": stray }, "a"), /^Pulumi.a.json:2:1/);
  assert.doesNotThrow(() => refuseStrayKeys(project(stray), "other"));
});

test("what was written on purpose passes", () => {
  const text = `---
x-shared: &shared
  keelson:ovn: {}
defaults: &defaults {timeout: 1m}
environment:
  values: {pulumiConfig: {keelson:vars: {}}}
config:
  <<: *shared
  aws:account: 12345678901234567890
  vars: {namespace: a, releases: {a: {namespace: b}}}
  keelson:manifests:
    a:
      <<: *defaults
      objects:
        - {kind: Stack, spec: {config: {keelson:cni: {}}}}
        - {kind: ConfigMap, data: {file: "config:\\n  keelson:cni: {}\\n"}}
encryptionsalt: v1:abc
---
`;
  for (const each of [text, "", "encryptionsalt: v1:abc\n"])
    assert.doesNotThrow(() => refuseStrayKeys(project(each), "dev"));
});

test("a section with nothing under it passes, and check warns", () => {
  const directory = project(`${MANIFESTS}  releases:\n  keelson:operators: {}\n`);
  assert.doesNotThrow(() => refuseStrayKeys(directory, "dev"));
  const file = join(directory, "Pulumi.dev.yaml");
  exactly(warningsAbout(file, readStackFile(file)).map(formatFault), /:4:3: releases: has nothing under it/);
});

test("a section that slid under another key of a shared file is refused", () => {
  const directory = directoryWith({ "base.yaml": "keelson:vars:\n  a: b\n  keelson:ovn: {}\n" });
  exactly(
    faultsOf(() => loadStack({ extends: ["base.yaml"] }, { directory })),
    /^base.yaml:3:3: keelson:ovn: is indented under keelson:vars/,
  );
});
