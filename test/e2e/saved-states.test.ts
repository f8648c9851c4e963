// An upgrade of Keelson replaces nothing: a release installs a cluster, and the checkout goes on from its saved state.
import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { test } from "node:test";
import { useCheckout, useRelease } from "../support/released.ts";
import { run } from "../support/run.ts";
import { ROOT, type Sandbox, startSandbox } from "../support/sandbox.ts";
import { CLUSTER_ID, configFile, type SavedState, savedStates } from "../support/saved-states.ts";
import { createStack, isEmpty, type Stack, succeeds } from "../support/stack.ts";

/** KEELSON_RECORD=<n> saves the states of format n that are missing. A saved one is never rewritten. */
const RECORD = Number(process.env.KEELSON_RECORD);

/** A new format gets the newest config of each stack, and the last commit as its release. */
async function copyConfigs(format: number) {
  const head = succeeds(await run("git", ["rev-parse", "HEAD"], { cwd: ROOT })).stdout.trim();
  for (const saved of savedStates().toReversed()) {
    if (saved.format > format || existsSync(configFile(saved.name, format))) continue;
    const text = readFileSync(configFile(saved.name, saved.format), "utf8");
    writeFileSync(configFile(saved.name, format), text.replace(saved.commit, head).replace(/^earlier:.*\n/m, ""));
  }
}

async function installWithRelease(sandbox: Sandbox, saved: SavedState) {
  const stack = await createStack(sandbox, saved.config, { name: saved.stack, env: { PULUMI_DEBUG_COMMANDS: "true" } });
  const release = await useRelease(stack, saved.commit);
  // The release's charts stay for good, so that an edit of a miniature is no upgrade.
  rmSync(join(stack.dir, "sandbox"));
  symlinkSync(join(release, "sandbox"), join(stack.dir, "sandbox"));
  for (const [name, value] of Object.entries(saved.secrets ?? {})) {
    await stack.setSecret(`keelson:secrets.${name}`, value);
  }
  succeeds(await stack.up());
  return stack;
}

/** With its made-up secrets in clear: ciphertext could hide a path, or a mark that has to be exchanged. */
async function exportState(stack: Stack, clusterId: string) {
  const { stdout } = succeeds(await stack.pulumi("stack", "export", "--show-secrets"));
  const withoutPaths = (key, value) => (["sourcePosition", "stackTrace"].includes(key) ? undefined : value);
  return `${JSON.stringify(JSON.parse(stdout), withoutPaths, 1).replaceAll(clusterId, CLUSTER_ID)}\n`;
}

/** What a resource drew at random when it was installed. */
const marksOf = ({ inputs, outputs }) => [
  outputs?.metadata?.uid,
  inputs?.metadata?.annotations?.["keelson/instance"],
  /^Keelson \S+ \S+ \S+$/.exec(inputs?.description)?.[0],
];

/** The saved state as it would read had it been made on this cluster. With another mark, Helm would upgrade. */
function transplant(saved: string, installed: string, clusterId: string) {
  const here = new Map(JSON.parse(installed).deployment.resources.map((each) => [each.urn, marksOf(each)]));
  let text = saved.replaceAll(CLUSTER_ID, clusterId);
  for (const resource of JSON.parse(saved).deployment.resources) {
    for (const [index, mark] of marksOf(resource).entries()) {
      const local = here.get(resource.urn)?.[index]?.replace(CLUSTER_ID, clusterId);
      if (mark && local) text = text.replaceAll(mark, local);
    }
  }
  return text;
}

/** `Kind namespace/name uid` of every object of every kind, but for events and what is already on its way out. */
async function everyObject({ api }: Sandbox): Promise<string[]> {
  const { groups } = await api.get("/apis");
  // Not only the preferred versions: OLM spreads its kinds over three.
  const bases = groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => `/apis/${groupVersion}`));
  const found = [];
  for (const base of ["/api/v1", ...bases]) {
    for (const { name, kind, verbs } of (await api.get(base)).resources) {
      if (kind === "Event" || !verbs.includes("list") || !verbs.includes("delete")) continue;
      for (const { metadata } of (await api.get(`${base}/${name}`)).items) {
        if (!metadata.deletionTimestamp)
          found.push(`${kind} ${metadata.namespace ?? ""}/${metadata.name} ${metadata.uid}`);
      }
    }
  }
  return [...new Set(found)];
}

/** Runs `up`, and gives the steps that the engine really took. */
async function stepsOfUp(stack: Stack) {
  const log = join(stack.dir, "events.jsonl");
  const { output } = succeeds(await stack.up("--event-log", log));
  const steps = readFileSync(log, "utf8")
    .trim()
    .split("\n")
    .flatMap((line) => JSON.parse(line).resourcePreEvent?.metadata ?? []);
  assert.notEqual(steps.length, 0, "the event log shows the steps");
  return { steps, output };
}

async function upReplacesNothing(sandbox: Sandbox, stack: Stack) {
  const before = await everyObject(sandbox);
  assert.ok(before.some((object) => object.startsWith("Pod ")));
  const { steps, output } = await stepsOfUp(stack);
  const after = await everyObject(sandbox);
  const found = {
    steps: steps.filter(({ op }) => /replace|delete|discard|import/.test(op)).map(({ op, urn }) => `${op} ${urn}`),
    lost: before.filter((object) => !after.includes(object)),
    revisions: after.filter((object) => object.includes("/sh.helm.release.") && !before.includes(object)),
  };
  assert.deepEqual(found, { steps: [], lost: [], revisions: [] }, `${JSON.stringify(found, null, 2)}\n${output}`);
  isEmpty(await stack.preview());
}

if (RECORD) await copyConfigs(RECORD);

for (const saved of savedStates()) {
  test(`a cluster with ${saved.name}, installed in format ${saved.format}`, async (t) => {
    const sandbox = await startSandbox(saved.sandbox);
    t.after(() => sandbox.stop());
    const stack = await installWithRelease(sandbox, saved);
    const clusterId = (await sandbox.get("Namespace", "kube-system")).metadata.uid;
    const installed = await exportState(stack, clusterId);
    if (saved.format === RECORD && !existsSync(saved.file)) writeFileSync(saved.file, installed);

    useCheckout(stack);
    for (const file of saved.files) {
      await t.test(`up from ${basename(file)} replaces, deletes and restarts nothing`, async () => {
        stack.writeFiles({ "saved.json": transplant(readFileSync(file, "utf8"), installed, clusterId) });
        succeeds(await stack.pulumi("stack", "import", "--file", "saved.json"));
        await upReplacesNothing(sandbox, stack);
      });
    }
  });
}
