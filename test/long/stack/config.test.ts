import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { parse } from "yaml";
import { buildByHand } from "../../support/by-hand.ts";
import { keelson } from "../../support/cli.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

let sandbox;
before(async () => {
  sandbox = await startSandbox();
});
after(() => sandbox.stop());

const cli = (stack, ...args) => keelson([...args, stack.name], { cwd: stack.dir, env: sandbox.env });

const BAD = `keelson:extends: [shared.yaml]
keelson:operator: {}
keelson:cni: {plugin: weave, podCidr: 10.244.0.0/33}
keelson:vars: {day: 2025-01-31}
keelson:operators:
  a:
    namespace: Not_A_Name
    channel: 4.10
    approval: manual
    csv:
    chanel: stable
    dependsOn: [pool]
keelson:manifests:
  pool: {dependsOn: [a], files: [missing.yaml]}
  sound: {objects: [{apiVersion: v1, kind: Namespace, metadata: {name: untouched}}]}`;

test("bad config is refused with every fault at once, just as check says", async () => {
  const stack = await createStack(sandbox, BAD, { files: { "shared.yaml": "olm:\n  sharedPlans: Trim\n" } });
  const { output } = fails(
    await stack.up(),
    /has 11 faults/,
    /Did you mean "channel"/,
    /write "4.10"/,
    /a -> pool -> a/,
  );
  assert.doesNotMatch(output, /^\s+at .*:\d+/m, "no stack trace");
  assert.equal(await sandbox.get("namespace", "untouched"), undefined);

  const { faults } = JSON.parse(fails(await cli(stack, "check", "--json")).stdout).stacks[0];
  assert.equal(faults.length, 11);
  for (const { key, message } of faults)
    assert.ok(output.includes(`${key}: ${message}`), `${key}: ${message}\n${output}`);
});

const ODD = `keelson:operators:
keelson:extends: [shared.yaml]
keelson:vars: {count: 3, version: "4.10"}
keelson:manifests:
  odd:
    timeout: null
    objects:
      - apiVersion: example.com/v1
        kind: Odd
        metadata: {name: odd, namespace: default}
        spec:
          base: &base {a: 1}
          merged: {<<: *base, b: True}
          scalars: [yes, off, 0644, 089, 0x1f, 1_000, 1e3, 4.10, 12:30, "", "2025-01-31", 1.2.3]
          8080: port
          filled: ["\${vars.count}", "v\${vars.version}", "$\${vars.count}", "\${HOME}"]`;

test("check and the program read a stack file alike", async () => {
  const program = `import { allConfig } from "@pulumi/pulumi/runtime/config.js";
    import { rawFromPulumi, resolveStack } from "./components/stack/load.ts";
    export const settings = JSON.stringify(resolveStack(rawFromPulumi(allConfig()), { directory: "." }).settings);`;
  const files = { "main.mjs": program, "shared.yaml": "manifests: {odd: {timeout: 1m, wait: false}}\n" };
  const stack = await createStack(sandbox, ODD, { files });
  succeeds(await stack.up());
  const { manifests } = JSON.parse((await stack.outputs()).settings);
  const { config } = JSON.parse(succeeds(await cli(stack, "check", "--print", "--json")).stdout).stacks[0];
  assert.deepEqual(config, { "keelson:manifests": manifests });
  assert.deepEqual(manifests.odd.objects[0].spec.filled, [3, "v4.10", "${vars.count}", "${HOME}"]);
  assert.deepEqual([manifests.odd.timeout, manifests.odd.wait], [undefined, false]);
});

test("a slip in the file, an empty pin and ciphertext are refused, and nothing is removed", async () => {
  const kept = `keelson:manifests:
  kept: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, namespace: default}}]}`;
  const secret = `apiVersion: v1
kind: Secret
metadata: {name: sealed, namespace: default}
stringData:
  token: ENC[AES256_GCM,data:Zm9v,iv:YmFy,tag:YmF6,type:str]
sops:
  mac: ENC[AES256_GCM,data:Zm9v,iv:YmFy,tag:YmF6,type:str]
`;
  const stack = await createStack(sandbox, kept, { files: { "sealed.yaml": secret } });
  succeeds(await stack.up());
  const { uid } = (await sandbox.get("configmap", "kept", "default")).metadata;

  const file = `Pulumi.${stack.name}.yaml`;
  const text = readFileSync(`${stack.dir}/${file}`, "utf8");
  stack.writeFiles({ [file]: text.replace("  keelson:manifests:", "keelson:manifests:") });
  fails(await stack.up(), /Pulumi.test.yaml:\d+:1: keelson:manifests: .*Indent it under config.*pulumi destroy/);

  stack.configure(`keelson:vars: {pin: ""}
keelson:operators: {a: {namespace: a, version: "\${vars.pin}"}}
keelson:manifests: {sealed: {files: [sealed.yaml]}}`);
  fails(await stack.up(), /operators.a.version: \$\{vars.pin\} is empty/, /manifests.sealed.files\[0\]: .*sops/);
  assert.equal((await sandbox.get("configmap", "kept", "default")).metadata.uid, uid);
  assert.equal(await sandbox.get("secret", "sealed", "default"), undefined);
});

const KINDS = [
  "namespace",
  "pod",
  "daemonset",
  "deployment",
  "statefulset",
  "configmap",
  "subscription",
  "operatorgroup",
  "installplan",
  "clusterserviceversion",
];

async function identities() {
  const objects = (await Promise.all(KINDS.map((kind) => sandbox.get(kind)))).flat();
  return objects
    .map(({ metadata: { namespace, name, uid, generation } }) => `${namespace}/${name} ${uid} ${generation}`)
    .sort();
}

test("a cluster built by hand is taken over unchanged with what import cluster prints", async () => {
  const chartOptions = await buildByHand(sandbox);
  const stack = await createStack(sandbox);
  await eventually(async () => succeeds(await cli(stack, "status")));
  const { config } = parse(succeeds(await cli(stack, "import", "cluster", ...chartOptions)).stdout);
  // What the notes at the top of the file ask for.
  Object.assign(config["keelson:releases"].site, { enabled: true, allow: ["adopt-credentials"] });
  stack.configure(config);
  await stack.setSecret("keelson:secrets.site_settings_password", "marker-51ab");
  succeeds(await cli(stack, "check"));

  const state = async () => [await identities(), (await sandbox.get("configmap", "site", "web")).data];
  const found = await state();
  succeeds(await stack.up());
  assert.deepEqual(await state(), found);
  isEmpty(await stack.preview());
  assert.doesNotMatch(succeeds(await cli(stack, "status")).stdout, /not in this stack/);
});
