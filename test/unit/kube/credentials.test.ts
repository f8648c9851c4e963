// Signing in, against a server on loopback whose certificate comes from an intermediate authority.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import https from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { stringify } from "yaml";
import { Client } from "../../../components/kube/client.ts";
import { homeDirectory } from "../../../components/kube/kubeconfig.ts";

const dir = mkdtempSync(join(tmpdir(), "keelson-credentials-"));
const jwt = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString("base64url")}.c2ln`;
const [EXPIRED, FRESH] = [jwt(1), jwt(9e9)];
let server;
let url;

function certify(name, ...more) {
  const flags = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt`;
  execFileSync("openssl", [...flags.split(" "), ...more], { cwd: dir, stdio: "ignore" });
}

before(async () => {
  const authority = ["-addext", "basicConstraints=critical,CA:TRUE"];
  for (const name of ["root", "stranger"]) certify(name, ...authority);
  certify("middle", "-CA", "root.crt", "-CAkey", "root.key", ...authority);
  certify("server", "-CA", "middle.crt", "-CAkey", "middle.key", "-addext", "subjectAltName=IP:127.0.0.1");
  const [cert, key] = ["server.crt", "server.key"].map((name) => readFileSync(join(dir, name)));
  const unspent = new Set(["first-refresh"]);
  server = https.createServer({ cert, key }, async (request, response) => {
    const answer = (code, body) => response.writeHead(code).end(JSON.stringify(body));
    if (request.url.endsWith("/openid-configuration")) return answer(200, { token_endpoint: `${url}/token` });
    if (request.url !== "/token") return answer(200, request.headers.authorization ?? "");
    return unspent.delete(new URLSearchParams(await text(request)).get("refresh_token"))
      ? answer(200, { id_token: FRESH, refresh_token: "second-refresh" })
      : answer(400, { error: "invalid_grant" });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  url = `https://127.0.0.1:${server.address().port}`;
});
after(() => {
  server?.close().closeAllConnections();
  rmSync(dir, { recursive: true });
});

function clientOf(user, authority = "middle.crt") {
  const config = {
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
    clusters: [{ name: "a", cluster: { server: url, "certificate-authority": authority } }],
    users: [{ name: "a", user }],
  };
  writeFileSync(join(dir, "config"), `# Mine.\n${stringify(config)}`);
  return new Client({ kubeconfig: join(dir, "config") });
}
const bearerOf = async (client) => JSON.parse(await text(await client.stream("/", "get")));
const plugin = (script, ...args) => ({
  exec: { command: "sh", args: ["-c", script, ...args], interactiveMode: "Never" },
});

test("the authority may be an intermediate one, but no other", async () => {
  assert.equal(await bearerOf(clientOf({ token: "abc" })), "Bearer abc");
  await assert.rejects(bearerOf(clientOf({ token: "abc" }, "stranger.crt")), /Check the certificate authority/);
});

test("a plugin runs again once its credential has expired, and not before", async () => {
  const script = `test -e "$0" && set -- "new$$" 2999 || set -- old 2001; touch "$0"
    echo '{"status":{"token":"'$1'","expirationTimestamp":"'$2'-01-01T00:00:00Z"}}'`;
  const client = clientOf(plugin(script, join(dir, "ran")));
  const bearers = [...(await Promise.all([bearerOf(client), bearerOf(client)])), await bearerOf(client)];
  assert.match(bearers[0], /^Bearer new/);
  assert.equal(new Set(bearers).size, 1);
});

test("a plugin's device code is shown while it waits", async (t) => {
  const seen = join(dir, "seen");
  t.mock.method(process.stderr, "write", (chunk) => String(chunk).includes("ABCD") && writeFileSync(seen, ""));
  const script = `echo "Enter the code ABCD" >&2; for _ in $(seq 600); do test -e "$0" && break; sleep 0.1; done
    test -e "$0" && echo '{"status":{"token":"abc"}}'`;
  assert.equal(await bearerOf(clientOf(plugin(script, seen))), "Bearer abc");
});

test("an expired OIDC token is renewed, and saved as kubectl saves it", async () => {
  const config = {
    "id-token": EXPIRED,
    "refresh-token": "first-refresh",
    "idp-issuer-url": url,
    "idp-certificate-authority": join(dir, "middle.crt"),
  };
  const user = { "auth-provider": { name: "oidc", config } };
  assert.equal(await bearerOf(clientOf(user)), `Bearer ${FRESH}`);
  assert.match(readFileSync(join(dir, "config"), "utf8"), /^# Mine.[\s\S]*refresh-token: second-refresh/);
  assert.equal(await bearerOf(new Client({ kubeconfig: join(dir, "config") })), `Bearer ${FRESH}`);
  await assert.rejects(bearerOf(clientOf(user)), /the OIDC issuer answers 400 invalid_grant. .*log in again/);
});

test("on Windows the home directory is the first of client-go's that holds a kubeconfig", () => {
  const env = { HOME: join(dir, "home"), HOMEDRIVE: dir, HOMEPATH: "/share", USERPROFILE: join(dir, "profile") };
  assert.equal(homeDirectory(env, "win32"), env.HOME);
  for (const name of ["profile", "share", "home"]) {
    mkdirSync(join(dir, name, ".kube"), { recursive: true });
    writeFileSync(join(dir, name, ".kube/config"), "");
    assert.equal(homeDirectory(env, "win32"), join(dir, name));
  }
});
