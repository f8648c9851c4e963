import { readFileSync } from "node:fs";
import { test } from "node:test";
import { operator, publish } from "../../support/catalog.ts";
import { crdFor } from "../../support/chart.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack } from "../../support/stack.ts";
import { holds, standIn } from "../../support/stand-in.ts";
const R = "/tmp/scratch/olm-real";
test("real", async (t) => {
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: "none" });
  t.after(() => sandbox.stop());
  publish(sandbox, [operator("plain")], { image: "quay.io/operatorhubio/catalog:latest" }).catch(() => {});
  const group = "cert-manager.io";
  for (const p of ["certificates","issuers","clusterissuers"]) standIn(t, sandbox, `/apis/${group}/v1/${p}`, holds("Ready"));
  await sandbox.patch("node", "node-1", undefined, { metadata: { labels: { "node-role.kubernetes.io/control-plane": "" } } });
  const config = {
    "keelson:olm": { install: { files: [`${R}/v0.46.0/crds.yaml`, `${R}/v0.46.0/olm.yaml`], onRemove: "delete", timeout: "90s" } },
    "keelson:olmV1": { install: { files: [`${R}/v1.11.0/operator-controller.yaml`], dependsOn: ["cert-manager"], onRemove: "delete", timeout: "90s" } },
    "keelson:operators": { plain: { namespace: "operators", version: "1.0.0", timeout: "90s" } },
    "keelson:manifests": { "cert-manager": { namespace: "cert-manager", objects: [crdFor("Certificate", { group }), crdFor("Issuer", { group }), crdFor("ClusterIssuer", { group, scope: "Cluster" })] } },
  };
  const stack = await createStack(sandbox, config);
  const show = (n, r) => console.log(`##### ${n} ${r.code} ${new Date().toISOString()}\n${r.output.split("\n").filter((l) => !/^ [+-]  /.test(l) && !/^@/.test(l)).join("\n")}`);
  const up = await stack.pulumi("up", "--yes"); show("up", up);
  if (up.code) return;
  show("preview", await stack.preview());
  show("destroy", await stack.destroy());
  console.log((await sandbox.get("deployment")).map((d) => d.metadata.name), (await sandbox.get("apiservice")).map((d) => d.metadata.name).filter(n => /packages/.test(n)));
});
