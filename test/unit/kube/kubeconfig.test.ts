import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { stringify } from "yaml";
import { KeelsonError } from "../../../components/base/errors.ts";
import { proxyFor, requestOptions } from "../../../components/kube/credentials.ts";
import { holdsCredentials, kubeconfigForProvider, resolveContext } from "../../../components/kube/kubeconfig.ts";

const dir = mkdtempSync(join(tmpdir(), "keelson-kubeconfig-"));
after(() => rmSync(dir, { recursive: true }));

function save(name, content) {
  writeFileSync(
    join(dir, name),
    typeof content === "string" || Buffer.isBuffer(content) ? content : stringify(content),
  );
  return join(dir, name);
}

const kubeconfig = (name, cluster = {}, user = { token: `${name}-token` }) => ({
  "current-context": name,
  clusters: [{ name, cluster: { server: `https://${name}.invalid:6443`, ...cluster } }],
  users: [{ name, user }],
  contexts: [{ name, context: { cluster: name, user: name } }],
});
const targetOf = (config, more = {}) => resolveContext({ kubeconfig: JSON.stringify(config), ...more }, {});
const A = { context: "a", cluster: { server: "https://a.invalid:6443" }, user: { token: "a-token" } };

test("a kubeconfig reads the same inline and in a file, however it was saved", () => {
  const text = stringify(kubeconfig("a"));
  const forms = [
    text,
    JSON.stringify(kubeconfig("a")),
    save("plain", text),
    save("windows", `\uFEFF${text.replaceAll("\n", "\r\n")}`),
    save("returns", text.replaceAll("\n", "\r")),
    save("powershell", Buffer.from(`\uFEFF${text}`, "utf16le")),
    save("documents", `---\n${text}---\n`),
  ];
  for (const form of forms) assert.deepEqual(resolveContext({ kubeconfig: form }, {}), A, form);
});

test("of the files in KUBECONFIG, the first to say something wins", () => {
  const { users, ...withoutUser } = kubeconfig("a");
  const later = {
    ...kubeconfig("b"),
    clusters: [...kubeconfig("b").clusters, ...kubeconfig("a", { server: "x" }).clusters],
  };
  const files = [
    join(dir, "absent"),
    "",
    save("empty", ""),
    save("1", withoutUser),
    save("2", later),
    save("3", { users }),
  ];
  const env = { KUBECONFIG: files.join(delimiter) };
  assert.deepEqual(resolveContext({}, env), A);
  assert.equal(resolveContext({ context: "b" }, env).user.token, "b-token");
  assert.equal(resolveContext({ cluster: "b" }, env).cluster.server, "https://b.invalid:6443");
  assert.equal(resolveContext({ kubeconfig: files[4] }, env).context, "b");
});

test("the provider gets a path as it is, unless the file has relative paths", () => {
  const absolute = save(
    "absolute",
    kubeconfig("a", { "certificate-authority": "/ca.crt" }, { exec: { command: "aws" } }),
  );
  assert.equal(kubeconfigForProvider(absolute), absolute);
  const user = { "client-key": "../key", exec: { command: "./login" } };
  const relative = save("relative", kubeconfig("a", { "certificate-authority": "ca.crt" }, user));
  const target = resolveContext({ kubeconfig: kubeconfigForProvider(relative) }, {});
  assert.deepEqual(target, resolveContext({ kubeconfig: relative }, {}));
  assert.equal(target.cluster["certificate-authority"], join(dir, "ca.crt"));
  assert.deepEqual(target.user, { "client-key": join(dir, "../key"), exec: { command: join(dir, "login") } });
});

test("inline content counts as holding credentials unless it only refers to them", () => {
  const holds = (user) => holdsCredentials(stringify(kubeconfig("a", {}, user)));
  for (const key of ["token", "password", "client-key-data", "auth-provider"]) assert.ok(holds({ [key]: "x" }), key);
  for (const key of ["tokenFile", "client-key", "exec"]) assert.ok(!holds({ [key]: "x" }), key);
  assert.ok(!holdsCredentials(save("path", kubeconfig("a"))));
});

test("a server may lack its scheme, and plain HTTP gets no credentials", () => {
  const secured = targetOf(kubeconfig("a", { server: "a.invalid:6443", "insecure-skip-tls-verify": true }));
  assert.deepEqual([secured.cluster.server, secured.user], [A.cluster.server, A.user]);
  for (const server of ["localhost:8001", "http://localhost:8001"]) {
    const { cluster, user } = targetOf(kubeconfig("a", { server }));
    assert.deepEqual([cluster.server, user], ["http://localhost:8001", {}]);
  }
});

test("a bad kubeconfig is refused with a cure, and is never quoted", async () => {
  const good = kubeconfig("a", {}, { token: "marker" });
  const withUser = (user) => ({ kubeconfig: JSON.stringify(kubeconfig("a", {}, user)) });
  const plugin = (script) => withUser({ exec: { command: "sh", args: ["-c", script, "marker"] } });
  const cases = [
    [{ kubeconfig: "users:\n\t- token: marker" }, /is not a kubeconfig/],
    [{ kubeconfig: "users:\n-\n- marker" }, /is not a kubeconfig/],
    [{ kubeconfig: "users: [{name: a, user: {token: marker}}]" }, /does not exist/],
    [{ kubeconfig: btoa(stringify(good)) }, /kubeconfig that kubernetes:kubeconfig names does not exist/],
    [{ kubeconfig: `a${delimiter}b` }, /Several files go in the variable KUBECONFIG/],
    [{ kubeconfig: dir }, /is a directory/],
    [{ kubeconfig: stringify(good), context: "b" }, /no context "b". Set kubernetes:context to one of: a/],
    [{ kubeconfig: stringify({ ...good, "current-context": "" }) }, /has no current context/],
    [{ kubeconfig: stringify({ ...good, clusters: null }) }, /no server for cluster "a"/],
    [{ kubeconfig: stringify(kubeconfig("a", { server: "https://me:marker@" })) }, /is not a URL/],
    [withUser({ tokenFile: join(dir, "absent") }), /Cannot get credentials.*absent/],
    [withUser({ token: "marker\nmarker" }), /line break/],
    [withUser({ exec: { command: join(dir, "absent"), installHint: "Get it." } }), /is not installed. Get it. Fix/],
    [plugin('echo "$0"'), /printed no ExecCredential/],
    [plugin("exit 3"), /plugin sh failed: 3/],
  ];
  for (const [connection, pattern] of cases) {
    await assert.rejects(
      async () => requestOptions(resolveContext(connection, {})),
      (error) => error instanceof KeelsonError && pattern.test(error.message) && !error.message.includes("marker"),
      String(pattern),
    );
  }
  assert.throws(() => resolveContext({}, { KUBECONFIG: join(dir, "absent") }), /No kubeconfig was found/);
});

test("HTTPS_PROXY and NO_PROXY are read as Go reads them", () => {
  const isProxied = (server, NO_PROXY) =>
    proxyFor({ cluster: { server } }, { HTTPS_PROXY: "proxy.invalid:3128", NO_PROXY }) === "http://proxy.invalid:3128";
  const exempt = [
    ["https://api.example.com:6443", "*", "example.com", ".example.com", "*.example.com", "a, API.example.com:6443"],
    ["https://api.example.com", "example.com:443"],
    ["https://10.1.2.3:6443", "10.0.0.0/8", "10.1.2.3", "10.1.2.3:6443"],
    ["https://[fd00::1]:6443", "fd00::/8", "fd00::1", "[fd00::1]:6443"],
    ["https://localhost:6443", ""],
    ["https://127.0.0.2:6443", ""],
  ];
  const proxied = [
    ["https://api.example.com:6443", "", "ample.com", "example.com:443", ".api.example.com", "10.0.0.0/8"],
    ["https://10.1.2.3:6443", "10.1.2.4", "fd00::/8"],
  ];
  for (const [server, ...lists] of exempt) for (const list of lists) assert.ok(!isProxied(server, list), list);
  for (const [server, ...lists] of proxied) for (const list of lists) assert.ok(isProxied(server, list), list);
  const cluster = { server: "https://localhost", "proxy-url": "socks5://own.invalid" };
  assert.equal(proxyFor({ cluster }, { NO_PROXY: "*" }), "socks5://own.invalid");
});

test("an auth-provider gives its stored token, or that of its command once that has expired", async () => {
  const bearer = async (name, config) =>
    (await requestOptions(targetOf(kubeconfig("a", {}, { "auth-provider": { name, config } })))).headers.Authorization;
  const command = { "cmd-path": "echo", "cmd-args": '{"a":{"b":"new"}}', "token-key": "{.a.b}", "access-token": "old" };
  assert.equal(await bearer("oidc", { "id-token": "id" }), "Bearer id");
  assert.equal(await bearer("file", { tokenFile: save("token", "saved\n") }), "Bearer saved");
  assert.equal(await bearer("azure", { ...command, expiry: "2999-01-01T00:00:00Z" }), "Bearer old");
  assert.equal(await bearer("gcp", { ...command, expiry: "2001-01-01T00:00:00Z" }), "Bearer new");
});
