// The client, through a proxy that fails it, and with kubeconfigs as people have them.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { rootCertificates } from "node:tls";
import { stringify } from "yaml";
import { Client } from "../../../components/kube/client.ts";
import { CONFIG_MAP } from "../../../components/kube/kinds.ts";
import { loseAnswer, reset, servingKeys, startTunnel, status } from "../../support/fault-proxy.ts";
import { any, reads, scene, writes } from "../../support/fault-scene.ts";
import { run } from "../../support/run.ts";
import { ROOT, startSandbox } from "../../support/sandbox.ts";

let sandbox;
before(async () => {
  sandbox = await startSandbox({ apiOnly: true, nodes: 1 });
});
after(() => sandbox?.stop());

describe("the client", { concurrency: true }, () => {
  for (const [name, fault] of Object.entries({ reset, loseAnswer, 500: status(500), 504: status(504) })) {
    test(`repeats a read, but no write, after ${name}`, async (t) => {
      const { proxy, client, ref, stateOf } = await scene(sandbox, t);
      await stateOf(client);
      proxy.inject(reads, fault, 2);
      assert.equal(await stateOf(client), "starting");
      const rule = proxy.inject(writes, fault);
      await assert.rejects(client.remove(CONFIG_MAP, ref), { transient: true });
      assert.equal(rule.hits, 1);
    });
  }

  test("waits as long as Retry-After says", async (t) => {
    const { proxy, client, stateOf } = await scene(sandbox, t);
    proxy.inject(any, status(429, { "Retry-After": "1" }), 1);
    assert.equal(await stateOf(client), "starting");
    assert.ok(proxy.seen[1].at - proxy.seen[0].at >= 990);
  });

  for (const code of [401, 403]) {
    test(`never takes ${code} for absence`, async (t) => {
      const { proxy, client, ref } = await scene(sandbox, t);
      proxy.inject(any, status(code));
      await assert.rejects(client.get(CONFIG_MAP, ref), /Cannot get configmaps flag in namespace case-\S+: 40/);
      await assert.rejects(client.list(CONFIG_MAP), /Cannot list configmaps: 40/);
      await assert.rejects(client.remove(CONFIG_MAP, ref), /Cannot delete configmaps flag/);
      await assert.rejects(client.serves(CONFIG_MAP), /Cannot discover v1/);
      await assert.rejects(client.resolveKind({ kind: "Deployment", group: "apps" }), /Cannot list the API groups/);
    });
  }

  test("tells a gateway's 404 from the API server's", async (t) => {
    const { proxy, client, ref, stateOf } = await scene(sandbox, t);
    assert.equal(await client.get(CONFIG_MAP, { ...ref, name: "other" }), undefined);
    assert.deepEqual(await client.list({ ...CONFIG_MAP, apiVersion: "unserved.example.com/v1" }), []);
    proxy.inject(any, ({ response }) => response.writeHead(404).end("404 page not found\n"), 2);
    assert.equal(await stateOf(client), "starting");
  });

  test("reads every page, and starts over when a continue token expires", async (t) => {
    const { proxy, client, namespace, set } = await scene(sandbox, t);
    const names = ["a", "b", "c", "d", "flag"];
    for (const name of names) await set("x", name);
    const listed = async () => (await client.listing(CONFIG_MAP, { namespace }, 2)).items.map((it) => it.metadata.name);
    assert.deepEqual([await listed(), proxy.seen.length], [names, 3]);
    const expiry = proxy.inject(({ query }) => query.has("continue"), status(410));
    assert.deepEqual([await listed(), expiry.hits], [names, 1]);
  });

  test("follows a page that is empty but not the last", async (t) => {
    const { proxy, client, namespace, set } = await scene(sandbox, t);
    await set("x", "a");
    const emptied = async ({ forward, response }) =>
      response.end(JSON.stringify({ ...(await json(await forward())), items: [] }));
    proxy.inject(any, emptied, 1);
    assert.deepEqual((await client.listing(CONFIG_MAP, { namespace }, 1)).items[0].metadata.name, "flag");
  });
});

const inline = (config) => new Client({ kubeconfig: JSON.stringify(config) });
const NO_AUTHORITY = { "certificate-authority-data": undefined };
const shell = (script, ...args) => ({ exec: { command: "sh", args: ["-c", script, ...args] } });

describe("a kubeconfig", { concurrency: true }, () => {
  test("may name its authority, token and plugin by relative paths", async (t) => {
    const { proxy, stateOf } = await scene(sandbox, t, { tokens: ["abc"] });
    const dir = mkdtempSync(join(sandbox.dir, "my kube "));
    writeFileSync(join(dir, "ca.crt"), servingKeys(sandbox).cert);
    writeFileSync(join(dir, "token"), "abc\r\n");
    writeFileSync(join(dir, "login"), `#!/bin/sh\necho '{"status":{"token":"abc"}}'`, { mode: 0o755 });
    for (const user of [{ tokenFile: "token" }, { exec: { command: "./login" } }]) {
      const config = proxy.config({ ...NO_AUTHORITY, "certificate-authority": "ca.crt" }, user);
      writeFileSync(join(dir, "config"), stringify(config));
      assert.equal(await stateOf(new Client({ kubeconfig: join(dir, "config") })), "starting");
    }
  });

  test("may sign in with a certificate, its own or a plugin's", async (t) => {
    const [key, cert] = ["user.key", "user.crt"].map((name) => join(sandbox.dir, name));
    const flags = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=user".split(" ");
    try {
      execFileSync("openssl", [...flags, "-keyout", key, "-out", cert], { stdio: "ignore" });
    } catch {
      return t.skip("needs openssl");
    }
    const [clientKeyData, clientCertificateData] = [key, cert].map((file) => readFileSync(file, "utf8"));
    const tls = { requestCert: true, rejectUnauthorized: false, ca: clientCertificateData };
    const { proxy, stateOf } = await scene(sandbox, t, { tls });
    const users = [
      { "client-certificate": cert, "client-key": key },
      { "client-certificate-data": btoa(clientCertificateData), "client-key-data": btoa(clientKeyData) },
      shell('printf %s "$0"', JSON.stringify({ status: { clientKeyData, clientCertificateData } })),
    ];
    for (const user of users) assert.equal(await stateOf(inline(proxy.config({}, user))), "starting");
    await assert.rejects(stateOf(inline(proxy.config({}, {}))), { status: 403 });
    const damaged = proxy.config({}, { ...users[1], "client-key-data": btoa("half a key") });
    await assert.rejects(stateOf(inline(damaged)), /Cannot get credentials for context "keelson-sandbox"/);
  });

  test("gives its plugin the cluster, and tries a plugin that failed again", async (t) => {
    const { proxy, stateOf, namespace } = await scene(sandbox, t, { tokens: ["abc"] });
    const file = join(sandbox.dir, `${namespace}.info`);
    const script = `test -e "$0" || { touch "$0"; echo "login is down" >&2; exit 1; }
      read -r prompt; printf %s "$KUBERNETES_EXEC_INFO" >"$0"; echo '{"status":{"token":"'$TOKEN'"}}'`;
    const exec = { ...shell(script, file).exec, provideClusterInfo: true, env: [{ name: "TOKEN", value: "abc" }] };
    const client = inline(proxy.config({}, { exec }));
    await assert.rejects(stateOf(client), /the credential plugin sh failed: login is down/);
    assert.equal(await stateOf(client), "starting");
    assert.equal(JSON.parse(readFileSync(file, "utf8")).spec.cluster.server, `https://127.0.0.1:${proxy.port}`);

    const unused = join(sandbox.dir, `${namespace}.unused`);
    await stateOf(inline(proxy.config({}, { token: "abc", ...shell('touch "$0"', unused) })));
    assert.ok(!existsSync(unused), "a stated token wins");
  });

  test("is verified against its authority and server name, before any credential is sent", async (t) => {
    const { proxy, stateOf } = await scene(sandbox, t);
    const tunnel = await startTunnel(proxy.port);
    t.after(() => tunnel.stop());
    const distrusted = [
      NO_AUTHORITY,
      { "certificate-authority-data": btoa(rootCertificates[0]) },
      { "tls-server-name": "other.invalid" },
      { ...NO_AUTHORITY, "proxy-url": tunnel.url },
      { server: "https://other.invalid", "proxy-url": tunnel.url },
    ];
    for (const changes of distrusted) {
      const refusal = { transient: false, message: /Check the certificate authority/ };
      await assert.rejects(stateOf(inline(proxy.config(changes))), refusal);
    }
    assert.deepEqual(proxy.seen, []);
    assert.equal(
      await stateOf(inline(proxy.config({ ...NO_AUTHORITY, "insecure-skip-tls-verify": true }))),
      "starting",
    );
  });

  const BEHIND_PROXY = { server: "https://api.invalid:6443", "tls-server-name": "kubernetes" };

  test("may go through proxy-url, in one tunnel, whose password stays out of messages", async (t) => {
    const { proxy, stateOf } = await scene(sandbox, t);
    const tunnel = await startTunnel(proxy.port);
    t.after(() => tunnel.stop());
    const config = proxy.config({ ...BEHIND_PROXY, "proxy-url": tunnel.url.replace("//", "//me:marker@") });
    const client = inline(config);
    assert.deepEqual([await stateOf(client), await stateOf(client)], ["starting", "starting"]);
    tunnel.stop();
    assert.deepEqual(tunnel.asked, [{ host: "api.invalid:6443", authorization: `Basic ${btoa("me:marker")}` }]);
    await assert.rejects(stateOf(inline(config)), /^(?!.*marker).*through the proxy 127.0.0.1:\d+: /);
  });

  test("follows HTTPS_PROXY, and trusts the machine's authorities when it names none", async (t) => {
    const { proxy } = await scene(sandbox, t);
    const tunnel = await startTunnel(proxy.port);
    t.after(() => tunnel.stop());
    const script = `const { identify } = await import("./components/kube/identity.ts");
      console.log((await identify({ kubeconfig: process.argv[1] })).id);`;
    const SSL_CERT_FILE = join(sandbox.dir, "pki/apiserver.crt");
    const env = { ...sandbox.env, HTTPS_PROXY: tunnel.url, NO_PROXY: "other.invalid", SSL_CERT_FILE };
    const config = JSON.stringify(proxy.config({ ...BEHIND_PROXY, ...NO_AUTHORITY }));
    const { output } = await run(process.execPath, ["--input-type=module", "-e", script, config], { cwd: ROOT, env });
    assert.equal(output.trim(), (await sandbox.get("namespace", "kube-system")).metadata.uid);
  });

  test("that is rewritten in mid-run renews the token, but never with another server's", async (t) => {
    const { proxy, client, stateOf } = await scene(sandbox, t, { tokens: ["first", "second"] });
    await stateOf(client);
    proxy.inject(({ headers }) => headers.authorization === "Bearer first", status(401));
    writeFileSync(proxy.kubeconfig, stringify(proxy.config({ server: "https://other.invalid" }, { token: "foreign" })));
    await assert.rejects(stateOf(client), { status: 401 });
    assert.ok(proxy.seen.every(({ headers }) => headers.authorization === "Bearer first"));
    writeFileSync(proxy.kubeconfig, stringify(proxy.config({}, { token: "second" })));
    assert.equal(await stateOf(client), "starting");
  });
});
