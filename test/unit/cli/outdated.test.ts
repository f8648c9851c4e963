import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { stepRuleOf } from "../../../components/cni/outdated.ts";
import { PLUGINS, pluginNamed } from "../../../components/cni/plugin.ts";
import { versionFindings } from "../../../components/cni/rules/changes.ts";
import { bySemver, stepsFrom } from "../../../components/helm/outdated.ts";
import { stepsIn } from "../../../components/olm/outdated.ts";
import { directoryWith, keelson } from "../../support/cli.ts";

const published = (text) => text.split(" ").map((version) => ({ version }));

test("a chart's safe step stays within its major version, and within its minor below 1.0", () => {
  const all = published("v2.0.0 1.10.0 1.9.0 1.2.0 3.0.0-rc.1 3.0.0-rc.2 0.4.0 0.3.9 0.3.1 latest sha256-ab.sig");
  const step = (current) => stepsFrom(current, all, bySemver);
  assert.deepEqual([step("1.2.0").safe, step("1.2.0").newest], ["1.10.0", "v2.0.0"]);
  assert.match(step("1.10.0").note, /new major version/);
  assert.deepEqual(
    [step("1.10.0").safe, step("0.3.1").safe, step("3.0.0-rc.1").safe],
    [undefined, "0.3.9", "3.0.0-rc.2"],
  );
  assert.deepEqual(step("2.0.0"), { current: "2.0.0", safe: undefined, newest: "v2.0.0", note: undefined });
  assert.equal(step("2.5.0").note, "2.5.0 is not published");
});

test("Cilium goes to its latest patch, and then one minor version at a time", () => {
  const all = published("1.17.1 1.17.9 1.18.0 1.18.7 1.19.4 1.20.0-pre.1");
  const next = (current) => stepsFrom(current, all, stepRuleOf(pluginNamed("cilium"))).safe;
  assert.deepEqual(["1.17.1", "1.17.9", "1.18.7", "1.19.4"].map(next), ["1.17.9", "1.18.7", "1.19.4", undefined]);
});

test("no safe step of a pod network is one that a preview refuses", () => {
  const version = fc.tuple(fc.nat(2), fc.nat(5), fc.nat(2)).map((parts) => parts.join("."));
  fc.assert(
    fc.property(fc.constantFrom(...PLUGINS), version, fc.array(version), (plugin, live, others) => {
      const { safe } = stepsFrom(live, published([live, ...others].join(" ")), stepRuleOf(plugin));
      assert.deepEqual(versionFindings({ plugin, live, wanted: safe }), []);
    }),
    { seed: 3 },
  );
});

test("an operator's safe step is its channel's head, and another channel is only named", () => {
  const channel = (name, ...versions) => ({
    name,
    currentCSV: `a.v${versions[0]}`,
    currentCSVDesc: { version: versions[0] },
    entries: versions.map((version) => ({ name: `a.v${version}`, version })),
  });
  const channels = [channel("stable", "1.3.0", "1.1.0"), channel("fast", "2.0.0", "1.3.0")];
  const step = (release, held = true) =>
    stepsIn({ status: { packageName: "a", channels } }, channels[0], release, held);
  assert.deepEqual(step({ csv: "a.v1.1.0" }), {
    source: "a (stable)",
    current: "1.1.0",
    safe: "1.3.0",
    newest: "2.0.0",
    note: "the newest is in channel fast",
  });
  assert.equal(step({ version: "1.3.0" }).safe, undefined);
  assert.match(step({ version: "1.1.0" }, false).note, /OLM upgrades it by itself/);
  assert.match(step({ version: "1.0.0" }).note, /channel stable does not list the current version/);
});

async function serve(t, handler) {
  const server = createServer(handler);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("keelson outdated asks each repository once, and says which it could not ask", async (t) => {
  const entries = {
    web: published("1.0.0 1.4.0 2.0.0"),
    cilium: published("1.19.4 1.20.2 1.21.0"),
    ovn: published("1.1.0 1.1.3 1.2.0"),
  };
  const index = JSON.stringify({ apiVersion: "v1", entries });
  const [asked, passedOn] = [[], []];
  const storage = await serve(t, ({ headers }, response) => {
    passedOn.push(headers.authorization);
    response.end(index);
  });
  const origin = await serve(t, ({ url, headers }, response) => {
    asked.push(url);
    if (url === "/open/index.yaml") response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(index));
    else if (url === "/page/index.yaml") response.end("<html>Sign in: here</html>");
    else if (headers.authorization === `Basic ${btoa("me:pw")}`) response.writeHead(302, { location: storage }).end();
    else response.writeHead(401).end();
  });
  const release = (path, name = "web") => ({ namespace: "a", chart: { repo: origin + path, name, version: "1.0.0" } });
  const config = {
    "keelson:cni": { plugin: "cilium", chart: { repo: `${origin}/open`, version: "1.19.4" } },
    "keelson:ovn": { chart: { repo: `${origin}/open/` } },
    "keelson:releases": {
      added: release("/private"),
      locked: release("/other"),
      page: release("/page"),
      typo: release("/open", "wbe"),
      local: { namespace: "a", chart: { path: "chart" } },
    },
  };
  const cwd = directoryWith({
    "Pulumi.prod.yaml": { config },
    "chart/Chart.yaml": { name: "own", version: "0.1.0" },
    "repositories.yaml": { repositories: [{ name: "p", url: `${origin}/private/`, username: "me", password: "pw" }] },
  });
  const { code, stdout, output } = await keelson(["outdated"], { cwd, env: { HELM_CONFIG_HOME: cwd } });
  assert.equal(code, 1, output);
  for (const row of [
    /^cni +cilium +1\.19\.4 +1\.20\.2 +1\.21\.0 +cilium upgrades one minor version at a time/m,
    /^ovn +ovn +1\.1\.0 +1\.1\.3 +1\.2\.0 /m,
    /^added +web +1\.0\.0 +1\.4\.0 +2\.0\.0 /m,
    /^local +own +0\.1\.0 +not checked +not checked +a local chart/m,
    /^locked .* not checked .*answers 401\. Log in with `helm repo add`/m,
    /^page .* is not a Helm repository/m,
    /^typo .* has no chart wbe/m,
  ])
    assert.match(stdout, row);
  assert.equal(asked.filter((url) => url.startsWith("/open")).length, 1);
  assert.deepEqual(passedOn, [undefined], "the login stays with the repository's own server");
});
