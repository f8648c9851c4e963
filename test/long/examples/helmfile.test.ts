import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse, stringify } from "yaml";
import { provide } from "../../../sandbox/tools/provide.mjs";
import { chartFiles, crdFor } from "../../support/chart.ts";
import { CREDENTIALS, startMirror, trusting } from "../../support/chart-mirror.ts";
import { directoryWith } from "../../support/cli.ts";
import { serveFiles } from "../../support/file-server.ts";
import { ROOT, startSandbox } from "../../support/sandbox.ts";
import { createStack, isEmpty, succeeds } from "../../support/stack.ts";

const EXAMPLE = join(ROOT, "examples/helmfile");

const TRAEFIK = `apiVersion: apps/v1
kind: Deployment
metadata: { name: traefik }
spec:
  replicas: {{ .Values.deployment.replicas }}
  selector: { matchLabels: { app: traefik } }
  template:
    metadata: { labels: { app: traefik } }
    spec:
      securityContext: { runAsUser: 65532, runAsGroup: 65532 }
      containers: [{ name: main, image: images.invalid/traefik, env: {{ toJson .Values.env }} }]
`;
const STORAGE = stringify({
  apiVersion: "storage.k8s.io/v1",
  kind: "StorageClass",
  metadata: { name: "local-path" },
  provisioner: "rancher.io/local-path",
});

test("helmfile: every kind of source comes up, and later runs need no download", async (t) => {
  await provide(["sops"]);
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: false });
  t.after(() => sandbox.stop());
  const issuer = stringify(crdFor("ClusterIssuer", { group: "cert-manager.io", scope: "Cluster" }));
  const charts = directoryWith({
    ...chartFiles("cert-manager", { name: "cert-manager", version: "v1.20.3", templates: { "crd.yaml": issuer } }),
    ...chartFiles("traefik", { name: "traefik", version: "40.3.0", templates: { "deployment.yaml": TRAEFIK } }),
    "traefik/crds/middleware.yaml": crdFor("Middleware", { group: "traefik.io" }),
  });
  const mirror = await startMirror(t, sandbox, join(charts, "cert-manager"), join(charts, "traefik"));
  const files = await serveFiles({ "storage.yaml": STORAGE });
  const logins = join(sandbox.dir, "logins.json");
  const auth = btoa(`${CREDENTIALS.username}:${CREDENTIALS.password}`);
  writeFileSync(logins, JSON.stringify({ auths: { [mirror]: { auth } } }));

  // The example runs as it is written, except for its context and the addresses of its downloads.
  const { "kubernetes:context": _, ...config } = parse(readFileSync(join(EXAMPLE, "Pulumi.edge.yaml"), "utf8")).config;
  config["keelson:releases"]["cert-manager"].chart.name = `oci://${mirror}/cert-manager`;
  Object.assign(config["keelson:releases"].traefik.chart, { repo: `https://${mirror}`, ...CREDENTIALS });
  config["keelson:manifests"].storage.files = [{ url: `${files.url}/storage.yaml`, sha256: hash("sha256", STORAGE) }];
  const env = {
    ...trusting(sandbox),
    PULUMI_K8S_HELM_REGISTRY_CONFIG_PATH: logins,
    SOPS_AGE_KEY_FILE: join(EXAMPLE, "example-key.txt"),
    KEELSON_CACHE: join(sandbox.dir, "cache"),
  };
  const stack = await createStack(sandbox, config, { env });
  const { output } = succeeds(await stack.pulumi("up", "--yes", "--diff"));

  const { replicas, template } = (await sandbox.get("Deployment", "traefik", "traefik")).spec;
  assert.deepEqual([replicas, template.spec.securityContext], [2, { runAsGroup: 65532 }]);
  assert.equal(template.spec.containers[0].env[0].value, "made-up-chart-token");
  assert.equal(atob((await sandbox.get("Secret", "dns-token", "cert-manager")).data.token), "made-up-dns-token");
  assert.equal((await sandbox.get("ClusterIssuer", "letsencrypt")).spec.acme.email, "admin@edge.example.com");
  assert.equal((await sandbox.get("Deployment", "status-page", "status-page")).status.readyReplicas, 2);
  assert.ok(await sandbox.get("StorageClass", "local-path"));
  assert.ok(await sandbox.get("LimitRange", "defaults", "traefik"));
  assert.doesNotMatch(output + JSON.stringify(await stack.exportState()), /made-up-/);

  await files.stop();
  isEmpty(await stack.preview());
});
