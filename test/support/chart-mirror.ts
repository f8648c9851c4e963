// A private mirror on loopback, which is a Helm repository and an OCI registry at once.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { localChart } from "../../components/helm/chart.ts";
import { filesOf } from "../../sandbox/options.ts";
import type { Sandbox } from "./sandbox.ts";

export const CREDENTIALS = { username: "reader", password: "marker-mirror-password" };

const MANIFEST = "application/vnd.oci.image.manifest.v1+json";
const digestOf = (body) => `sha256:${createHash("sha256").update(body).digest("hex")}`;

/** The mirror borrows the API server's certificate. Programs trust it with this in their environment. */
export const trusting = (sandbox: Sandbox) => ({ SSL_CERT_FILE: filesOf(sandbox.dir).certificate });

async function filesFor(sandbox: Sandbox, charts: string[]) {
  const dir = mkdtempSync(join(sandbox.dir, "mirror-"));
  await sandbox.helm("package", ...charts, "--destination", dir);
  const files = new Map();
  const entries = {};
  for (const { name, version } of charts.map(localChart)) {
    const archive = `${name}-${version}.tgz`;
    const body = readFileSync(join(dir, archive));
    const metadata = { apiVersion: "v2", name, version };
    const blob = (mediaType, content) => {
      files.set(`/v2/${name}/blobs/${digestOf(content)}`, content);
      return { mediaType, digest: digestOf(content), size: content.length };
    };
    const manifest = JSON.stringify({
      schemaVersion: 2,
      mediaType: MANIFEST,
      config: blob("application/vnd.cncf.helm.config.v1+json", JSON.stringify(metadata)),
      layers: [blob("application/vnd.cncf.helm.chart.content.v1.tar+gzip", body)],
    });
    for (const reference of [version, digestOf(manifest)]) files.set(`/v2/${name}/manifests/${reference}`, manifest);
    files.set(`/v2/${name}/tags/list`, JSON.stringify({ name, tags: [version] })).set(`/${archive}`, body);
    entries[name] = [{ ...metadata, urls: [archive] }];
  }
  return files.set("/v2/", "{}").set("/index.yaml", JSON.stringify({ apiVersion: "v1", entries }));
}

/** Gives `host:port`. The mirror answers only to CREDENTIALS, and ends with the test. */
export async function startMirror(t, sandbox: Sandbox, ...charts: string[]): Promise<string> {
  const files = await filesFor(sandbox, charts);
  const { certificate } = filesOf(sandbox.dir);
  const tls = { cert: readFileSync(certificate), key: readFileSync(certificate.replace(/crt$/, "key")) };
  const server = createServer(tls, ({ url, headers }, response) => {
    const body = files.get(url);
    if (headers.authorization !== `Basic ${btoa(`${CREDENTIALS.username}:${CREDENTIALS.password}`)}`)
      return response.writeHead(401, { "www-authenticate": 'Basic realm="mirror"' }).end();
    if (body === undefined) return response.writeHead(404).end();
    const type = url.includes("/manifests/") ? MANIFEST : "application/octet-stream";
    response.writeHead(200, {
      "content-type": type,
      "content-length": body.length,
      "docker-content-digest": digestOf(body),
    });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `127.0.0.1:${server.address().port}`;
}
