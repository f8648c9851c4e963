import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { writeFiles } from "../../support/project.ts";
import { run } from "../../support/run.ts";
import { ROOT, startSandbox } from "../../support/sandbox.ts";
import { fails, succeeds } from "../../support/stack.ts";

const KIND = `import { z } from "zod";
import { objectClaim } from "../addon/claims.ts";
import { defineKind } from "../addon/kind.ts";
import { addonKeys, freeForm } from "../config/schema.ts";
import { CONFIG_MAP } from "../kube/kinds.ts";
import { manifests } from "../manifests/kind.ts";

export const banners = defineKind({
  section: "banners",
  description: "Messages of the day.",
  schema: z.strictObject({ ...addonKeys([]), text: freeForm }),
  component: "Banner",
  load: async () => (await import("./banner.ts")).Banner,
  holder: manifests.holder,
  freeFormKeys: ["text"],
  chartKeys: [],
  claims: (name) => [objectClaim({ ...CONFIG_MAP, name, namespace: "default" }, [], "Rename it")],
  async survey(read) {
    const found = await read.list(CONFIG_MAP, { labels: { banner: "true" } });
    const health = { ready: true, message: "shown" };
    return found.map(({ metadata, data }) => ({ section: "banners", name: metadata.name, config: { text: data }, health }));
  },
});
`;

test("a kind from one folder and one list entry shows in check, status, report and the schema", async (t) => {
  const sandbox = await startSandbox({ apiOnly: true });
  t.after(() => sandbox.stop());
  const dir = join(sandbox.dir, "project");
  mkdirSync(join(dir, "docs"), { recursive: true });
  for (const name of ["components", "cli", "schema", "package.json", "Pulumi.yaml"])
    cpSync(join(ROOT, name), join(dir, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  const list = readFileSync(join(dir, "components/stack/kinds.ts"), "utf8");
  const hello = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "hello", namespace: "default" } };
  const parent = "urn:pulumi:toy::keelson::keelson:index:Banner::hello";
  const urn = "urn:pulumi:toy::keelson::keelson:index:Banner$kubernetes:core/v1:ConfigMap::default/hello";
  const config = { "keelson:banners": { hello: { text: {} }, absent: { text: {} } } };
  writeFiles(dir, {
    "components/message-of-the-day/kind.ts": KIND,
    "components/stack/kinds.ts": `import { banners } from "../message-of-the-day/kind.ts";\n${list.replace("AddonKind[] = [", "$&banners, ")}`,
    "Pulumi.toy.yaml": { config },
    "Pulumi.clash.yaml": { config: { ...config, "keelson:manifests": { other: { objects: [hello] } } } },
    "preview.json": JSON.stringify({
      steps: [{ op: "create", urn, newState: { custom: true, parent, inputs: hello } }],
      changeSummary: { create: 1 },
    }),
  });
  const node = (...args) => run(process.execPath, args, { cwd: dir, env: sandbox.env });

  assert.match(succeeds(await node("cli/main.ts", "check", "toy")).output, /ok, 2 add-ons/);
  fails(await node("cli/main.ts", "check", "clash"), /ConfigMap default\/hello is also set by keelson:banners.hello/);

  await sandbox.apply({ ...hello, metadata: { ...hello.metadata, labels: { banner: "true" } } });
  fails(await node("cli/main.ts", "status", "toy"), /absent +banners +- +absent/, /hello +banners +- +ready/);

  const { objects } = JSON.parse(succeeds(await node("cli/main.ts", "report", "--json", "preview.json")).stdout);
  assert.deepEqual(objects, [
    { addon: "keelson:banners.hello", text: "ConfigMap default/hello is created.", details: [] },
  ]);

  succeeds(await node("schema/generate.ts"));
  assert.match(readFileSync(join(dir, "schema/stack.schema.json"), "utf8"), /"keelson:banners"/);
  assert.match(readFileSync(join(dir, "docs/reference.md"), "utf8"), /Messages of the day/);
});
