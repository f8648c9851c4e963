import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { chartFiles } from "../../support/chart.ts";
import { keelson } from "../../support/cli.ts";
import type { Result } from "../../support/run.ts";
import { type Sandbox, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, type Stack, succeeds } from "../../support/stack.ts";

// Every planted value starts with this. The second form is how it starts in base64.
const MARKER = /marker-\w+|bWFya2Vy/;

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
});
after(() => sandbox.stop());

function holdsNoMarker(text: string, where: string): void {
  const at = text.search(MARKER);
  assert.equal(at, -1, `A marker shows in ${where}:\n${text.slice(Math.max(0, at - 1500), at + 200)}`);
}

function clean<T extends Result>(result: T): T {
  holdsNoMarker(result.stdout + result.stderr, "the output");
  return result;
}

/** Searches the exported state and every file of the backend: the state, its history and its backups. */
async function storesNoMarker(stack: Stack): Promise<void> {
  holdsNoMarker(JSON.stringify(await stack.exportState()), "the exported state");
  const entries = readdirSync(join(stack.dir, "../.pulumi"), { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  for (const kind of ["history", "backups"]) assert.ok(files.some((file) => file.includes(kind)));
  for (const file of files) holdsNoMarker(readFileSync(file, "utf8"), file);
}

test("what kubectl wrote to an object shows nowhere, when it is adopted or later", async () => {
  const secret = (name: string, token: string) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name, namespace: "default" },
    stringData: { token },
  });
  const deployment = (env: object[]) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "shop", namespace: "default" },
    spec: {
      selector: { matchLabels: { app: "shop" } },
      template: {
        metadata: { labels: { app: "shop" } },
        spec: { containers: [{ name: "main", image: "images.invalid/shop:1", env }] },
      },
    },
  });
  const objects = [secret("adopted", "${secrets.token}"), secret("own", "${secrets.token}"), deployment([])];
  const stack = await createStack(sandbox, { "keelson:manifests": { shop: { objects } } });
  const apply = (...items: object[]) => {
    stack.writeFiles({ "by-hand.json": JSON.stringify({ apiVersion: "v1", kind: "List", items }) });
    return sandbox.kubectl("apply", "-f", join(stack.dir, "by-hand.json"));
  };
  // The config knows neither value, so Pulumi cannot recognise them.
  await apply(secret("adopted", "marker-old"), deployment([{ name: "PASSWORD", value: "marker-env" }]));
  await stack.setSecret("keelson:secrets.token", "marker-new");

  succeeds(clean(await stack.pulumi("up", "--yes", "--diff")));
  isEmpty(clean(await stack.preview("--show-sames")));

  await apply(secret("own", "marker-applied"));
  await sandbox.patch("Secret", "adopted", "default", { stringData: { token: "marker-patched", more: "marker-more" } });
  assert.match(succeeds(clean(await stack.pulumi("preview", "--refresh", "--diff"))).output, /2 to update/);
  succeeds(clean(await stack.up("--refresh", "--json")));
  assert.equal(atob((await sandbox.get("Secret", "own", "default")).data.token), "marker-new");
  await storesNoMarker(stack);
});

test("a release's secrets show nowhere: at its adoption, after a hand upgrade, or once the state is lost", async () => {
  const files = chartFiles("charts/web");
  // Nothing but the config tells that this value is a secret.
  const values = { settings: { greeting: "${secrets.greeting}", host: "example.com" } };
  const config = (allow: string[] = []) => ({
    "keelson:releases": { web: { namespace: "web", chart: { path: "charts/web" }, values, allow } },
  });
  const stack = await createStack(sandbox, config(), { files });
  const helm = (verb: string, ...flags: string[]) =>
    sandbox.helm(verb, "web", join(stack.dir, "charts/web"), "-n", "web", "--server-side=false", ...flags);
  await helm("install", "--create-namespace", "--set", "settings.greeting=marker-hello");
  await stack.setSecret("keelson:secrets.greeting", "marker-hello");

  fails(clean(await stack.preview()), /credentials: settings.greeting/, /adopt-credentials/);
  stack.configure(config(["adopt-credentials"]));
  assert.match(succeeds(clean(await stack.preview())).output, /exists and is adopted/);
  succeeds(clean(await stack.up("--diff")));
  isEmpty(await stack.preview());
  stack.configure(config());

  const imported = succeeds(clean(await keelson(["import", "cluster"], { cwd: stack.dir, env: stack.env })));
  assert.match(imported.stdout, /greeting: "?\$\{secrets.web_settings_greeting\}/);
  assert.match(imported.stdout, /host: "?example.com/);

  await helm("upgrade", "--reuse-values", "--set", "token=marker-set");
  succeeds(clean(await stack.pulumi("preview", "--refresh", "--diff")));
  succeeds(clean(await stack.up("--refresh", "--json")));
  await storesNoMarker(stack);

  const lost = await createStack(sandbox, config(), { files });
  // Pulumi masks some of its output by the config's secrets, which must not be what hides the live one here.
  await lost.setSecret("keelson:secrets.greeting", "marker-rotated");
  fails(clean(await lost.preview()), /\[refused\] keelson:releases.web: .* not in Pulumi's state/);
  fails(clean(await lost.up()), /adopt-credentials/);
  lost.configure(config(["adopt-credentials"]));
  succeeds(clean(await lost.preview()));
  succeeds(clean(await lost.pulumi("preview", "--diff")));
  await lost.setSecret("keelson:secrets.greeting", "marker-hello");
  succeeds(clean(await lost.up("--json")));
  await storesNoMarker(lost);
  succeeds(clean(await lost.destroy()));
});

test("a run that is not told which keys are secret does nothing", async () => {
  const program = `import { getStore } from "@pulumi/pulumi/runtime/state.js";
delete getStore().config.PULUMI_CONFIG_SECRET_KEYS;
export default async () => (await import("./index.ts")).default;`;
  const stack = await createStack(sandbox, {}, { files: { "main.mjs": program } });
  fails(await stack.up(), /did not tell which config keys are secret/);
});
