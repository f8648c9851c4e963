import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { operator, writeCatalog } from "../../support/catalog.ts";
import { crdFor } from "../../support/chart.ts";
import { chartPath } from "../../support/charts.ts";
import { serveFiles } from "../../support/file-server.ts";
import { asRelease, olmFiles } from "../../support/olm-release.ts";
import { ROOT, startSandbox } from "../../support/sandbox.ts";
import { createStack, isEmpty, succeeds } from "../../support/stack.ts";
import { holds, standIn } from "../../support/stand-in.ts";

test("the bare-cluster example previews with nothing there, and comes up in one run", async (t) => {
  const objects = [crdFor("Cluster", { group: "postgresql.cnpg.io" })];
  const catalog = writeCatalog([
    operator("cloudnative-pg", { channels: { "stable-v1": ["1.27.0"] }, objects, unpack: 0 }),
  ]);
  const sandbox = await startSandbox({ nodes: 1, olm: "none", catalogs: [catalog] });
  const { served, sha256 } = asRelease(olmFiles(), "0.46.0");
  const mirror = await serveFiles(served);
  t.after(() => Promise.all([sandbox.stop(), mirror.stop()]));
  standIn(t, sandbox, "/apis/postgresql.cnpg.io/v1/clusters", holds("Ready"));

  const file = join(ROOT, "examples/bare-cluster/Pulumi.bare-cluster.yaml");
  const { "kubernetes:context": _context, ...config } = parse(readFileSync(file, "utf8")).config;
  config["keelson:cni"].chart = { path: chartPath("flannel") };
  Object.assign(config["keelson:olm"].install, { baseUrl: mirror.url, sha256 });
  const stack = await createStack(sandbox, config, { env: { KEELSON_CACHE: join(sandbox.dir, "cache") } });

  const { output } = succeeds(await stack.pulumi("up", "--yes"));
  assert.match(output, /\[operator\] keelson:operators\.cloudnative-pg: .* not installed/);
  assert.doesNotMatch(output, /\[(warning|refused)\] (?!keelson:cni: The pod network is unverified)/);
  const { status } = await sandbox.get("ClusterServiceVersion", "cloudnative-pg.v1.27.0", "cnpg-system");
  assert.equal(status.phase, "Succeeded");
  assert.ok(await sandbox.api.get("/apis/postgresql.cnpg.io/v1/namespaces/shop/clusters/shop"));
  isEmpty(await stack.preview());
});
