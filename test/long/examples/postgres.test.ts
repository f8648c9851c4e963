import assert from "node:assert/strict";
import { test } from "node:test";
import { startPostgres } from "../../support/postgres.ts";
import { keelsonReport, reportOn } from "../../support/report.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, succeeds } from "../../support/stack.ts";

const NAMES = ["east", "west"];
const configMap = (name, data) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace: "default" },
  data,
});

// Each `up` waits for a ConfigMap that the test creates, so both are certain to be running at once.
const base = {
  config: {
    "keelson:manifests": {
      site: {
        objects: [configMap("site", { name: "${vars.site}" })],
        ready: [{ kind: "ConfigMap", name: "go", namespace: "default", jsonPath: "{.data.go}", equals: "now" }],
      },
    },
  },
};

test("two stacks share one PostgreSQL backend, and each has one writer at a time", async (t) => {
  const postgres = await startPostgres();
  t.after(() => postgres.stop());
  const [east, west] = await Promise.all(
    NAMES.map(async () => {
      const sandbox = await startSandbox({ apiOnly: true, olm: false, nodes: 1 });
      t.after(() => sandbox.stop());
      return { sandbox };
    }),
  );
  // One after the other: the first login creates the backend's table.
  for (const [index, site] of [east, west].entries()) {
    const name = NAMES[index];
    const config = { "keelson:extends": ["base.yaml"], "keelson:vars": { site: name } };
    const env = { PULUMI_BACKEND_URL: postgres.url };
    site.stack = await createStack(site.sandbox, config, { name, env, files: { "base.yaml": base } });
  }
  const locks = () => postgres.query("select key from pulumi_state where key like '%/locks/%'");

  const running = [east, west].map(({ stack }) => stack.spawn("up", "--yes", "--skip-preview"));
  t.after(() => Promise.all(running.map((up) => up.kill())));
  for (const [index, { sandbox }] of [east, west].entries()) {
    await running[index].printed(/go does not exist/);
    const site = await eventually(async () => (await sandbox.get("ConfigMap", "site", "default")).data);
    assert.deepEqual(site, { name: NAMES[index] });
  }
  assert.deepEqual((await locks()).map((key) => key.split("/").at(-2)).sort(), NAMES);

  fails(await east.stack.up(), /the stack is currently locked by 1 lock/);
  assert.equal((await reportOn(east.stack)).verdict, "changes", "a preview takes no lock");

  for (const { sandbox } of [east, west]) await sandbox.apply(configMap("go", { go: "now" }));
  for (const up of running) succeeds(await up.done);
  assert.deepEqual(await locks(), []);
  for (const { sandbox, stack } of [east, west]) {
    assert.equal((await stack.outputs()).clusterId, (await sandbox.get("Namespace", "kube-system")).metadata.uid);
  }

  const env = { ...east.stack.env, PULUMI_BACKEND_URL: postgres.url.replace("//pulumi:", "//stranger:") };
  const refused = fails(await keelsonReport(["--stack", "east"], { cwd: east.stack.dir, env }), /The preview failed/);
  assert.ok(!refused.output.includes(postgres.password), refused.output);
});
