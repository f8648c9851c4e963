// One stack with planted secrets, taken through outages and through kubeconfigs as people have them.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { parse, stringify } from "yaml";
import { chartFiles } from "../../support/chart.ts";
import { chartPath } from "../../support/charts.ts";
import { keelson } from "../../support/cli.ts";
import { servingKeys, startProxy, startTunnel, status } from "../../support/fault-proxy.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, succeeds } from "../../support/stack.ts";

const ALL = process.env.KEELSON_FAULTS === "all";
const MARKERS = {
  values: "marker-in-values-5d1c",
  operator: "marker-in-operator-config-77ab",
  sshKey: "marker-in-ssh-key-09fe",
  kubeconfig: "marker-in-kubeconfig-c3e4",
};

let sandbox;
let proxy;
/** Stands for another cluster, which a kubeconfig also names. */
let decoy;
let tunnel;
let stack;
/** The kubeconfig's content, as a secret of the stack. */
let inline;
const printed = [];

function kept(result) {
  printed.push(result.output, result.stdout);
  return result;
}

const flag = (state) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "flag", namespace: "default" },
  data: { state },
});

const config = (form, connection) => ({
  ...connection,
  "keelson:releases": {
    web: { namespace: "web", chart: { path: "charts/web" }, values: { settings: { form, word: "${secrets.values}" } } },
  },
  "keelson:operators": {
    sextant: {
      namespace: "sextant",
      targetNamespaces: ["sextant"],
      config: { env: [{ name: "WORD", value: "${secrets.operator}" }] },
    },
  },
  "keelson:manifests": {
    last: {
      dependsOn: ["web", "sextant"],
      ready: [{ kind: "ConfigMap", name: "flag", namespace: "default", jsonPath: ".data.state", equals: "ready" }],
    },
  },
});

before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true });
  [proxy, decoy] = [await startProxy(sandbox, { tokens: [MARKERS.kubeconfig] }), await startProxy(sandbox)];
  tunnel = await startTunnel(proxy.port);
  const env = { KUBECONFIG: decoy.kubeconfig };
  stack = await createStack(sandbox, {}, { files: chartFiles("charts/web"), env });
  for (const name of ["values", "operator", "sshKey"]) await stack.setSecret(`keelson:secrets.${name}`, MARKERS[name]);
  succeeds(await stack.pulumi("config", "set", "--secret", "--", "test:kubeconfig", stringify(proxy.config())));
  const saved = parse(readFileSync(join(stack.dir, "Pulumi.test.yaml"), "utf8"));
  inline = { "kubernetes:kubeconfig": saved.config["test:kubeconfig"] };
  await sandbox.apply(flag("ready"));
});
after(async () => {
  for (const server of [proxy, decoy, tunnel]) server?.stop();
  await sandbox?.stop();
});

test("inline credentials that are no secret are refused, since Pulumi would store them in clear", async () => {
  stack.configure(config("plain", { "kubernetes:kubeconfig": stringify(proxy.config()) }));
  fails(kept(await stack.pulumi("up", "--yes")), /pulumi config set --secret kubernetes:kubeconfig/);
});

test("a wait outlasts 30 s without an API server, and says so meanwhile", async () => {
  stack.configure(config("inline", inline));
  await sandbox.apply(flag("starting"));
  const run = stack.spawn("up", "--yes", "--diff");
  await run.printed(/keelson:manifests.last: waiting/);
  // A real restart also stalls the sandbox's controllers, which makes the next tests slow.
  const [stop, start] = ALL ? [sandbox.stopApiServer, sandbox.startApiServer] : [proxy.down, proxy.up];
  await stop();
  try {
    await Promise.all([sleep(30_000), run.printed(/manifests.last: waiting \(\w+\): Cannot reach the cluster/)]);
  } finally {
    await start();
    await sandbox.apply(flag("ready"));
  }
  succeeds(kept(await run.done));
  assert.ok((await sandbox.get("configmap", "web", "web")).data.settings.includes(MARKERS.values));
  assert.equal((await sandbox.get("subscription", "sextant", "sextant")).spec.config.env[0].value, MARKERS.operator);
});

const urns = async () => (await stack.exportState()).deployment.resources.map(({ urn }) => urn).sort();
const isObject = ({ path }) => path.includes("/namespaces/");
const OUTAGES = {
  "refuses connections": () => {
    proxy.down();
    return proxy.up;
  },
  "forbids reading objects": () => proxy.inject(isObject, status(403)).lift,
  ...(ALL && {
    "fails on every object": () => proxy.inject(isObject, status(500)).lift,
    "rejects the credentials": () => proxy.inject(() => true, status(401)).lift,
  }),
};
for (const [name, begin] of Object.entries(OUTAGES)) {
  test(`a refresh drops nothing from the state when the cluster ${name}`, async (t) => {
    const known = await urns();
    t.after(begin());
    fails(kept(await stack.refresh()));
    assert.deepEqual(await urns(), known);
  });
}

const BEHIND_TUNNEL = { server: "https://api.invalid:6443", "tls-server-name": "kubernetes" };
const LOGIN = `#!/bin/sh
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"${MARKERS.kubeconfig}"}}'
`;

/** Each sets itself up, and gives the stack's settings. */
const FORMS = {
  "a path, with a relative authority and a credential plugin": () => {
    const exec = { apiVersion: "client.authentication.k8s.io/v1", interactiveMode: "Never", command: "sh" };
    const cluster = { "certificate-authority-data": undefined, "certificate-authority": "ca.crt" };
    stack.writeFiles({
      "my kube/config": proxy.config(cluster, { exec: { ...exec, args: [join(stack.dir, "login")] } }),
      "my kube/ca.crt": servingKeys(sandbox).cert,
      login: LOGIN,
    });
    return { "kubernetes:kubeconfig": "my kube/config" };
  },
  "several files in KUBECONFIG, with proxy-url and a relative token file": () => {
    const { users, ...rest } = proxy.config({ ...BEHIND_TUNNEL, "proxy-url": tunnel.url }, { tokenFile: "token" });
    stack.writeFiles({ "one/config": rest, "two/config": { users }, "two/token": MARKERS.kubeconfig });
    const files = ["one/config", "absent", "two/config"].map((file) => join(stack.dir, file));
    stack.env.KUBECONFIG = [...files, decoy.kubeconfig].join(delimiter);
    return { "kubernetes:context": undefined };
  },
  ...(ALL && {
    "a path, with HTTPS_PROXY": () => {
      stack.writeFiles({ kubeconfig: proxy.config(BEHIND_TUNNEL) });
      Object.assign(stack.env, { KUBECONFIG: decoy.kubeconfig, HTTPS_PROXY: tunnel.url, NO_PROXY: "other.invalid" });
      return { "kubernetes:kubeconfig": join(stack.dir, "kubeconfig") };
    },
  }),
};
for (const [form, setUp] of Object.entries(FORMS)) {
  test(`the waits and the provider reach the same cluster through ${form}`, async () => {
    stack.configure(config(form, setUp()));
    proxy.seen.length = 0;
    const { output } = succeeds(kept(await stack.up("--diff")));
    assert.doesNotMatch(output, /\d+ replaced/);
    assert.equal(JSON.parse((await sandbox.get("configmap", "web", "web")).data.settings).form, form);
    assert.ok(proxy.seen.some(({ ours, watches }) => ours && watches));
    assert.ok(proxy.seen.some(({ ours, writes }) => !ours && writes));
    assert.deepEqual(decoy.seen, []);
  });
}

/** A marker as it is, and as base64 makes it at each of the three offsets. */
const disguises = (marker) => [
  marker,
  ...[0, 1, 2].map((skipped) => btoa(marker.slice(skipped)).replace(/=/g, "").slice(0, -1)),
];

test("no planted secret is in any output, or in the state, its history or its backups", async () => {
  const ovn = {
    chart: { path: chartPath("ovn") },
    prePull: { via: "ssh", hosts: ["node.invalid"], knownHostsFile: "known_hosts", privateKey: "${secrets.sshKey}" },
  };
  stack.configure(config("inline again", inline));
  succeeds(kept(await stack.up("--diff", "--refresh")));
  for (const command of [["check", "--print"], ["status"]])
    kept(await keelson(command, { cwd: stack.dir, env: stack.env }));

  stack.writeFiles({ known_hosts: "other.invalid ssh-ed25519 AAAA\n" });
  stack.configure({ ...config("inline again", inline), "keelson:ovn": ovn });
  fails(kept(await stack.preview()), /no usable host key/);
  succeeds(kept(await stack.destroy("--diff", "--refresh")));

  const stored = readdirSync(join(stack.dir, "../.pulumi"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  for (const part of ["stacks", "history", "backups"]) assert.ok(stored.some((file) => file.includes(`/${part}/`)));
  const texts = [...printed.entries(), ...stored.map((file) => [file, readFileSync(file, "utf8")])];
  const leaks = texts.flatMap(([place, text]) =>
    Object.values(MARKERS)
      .flatMap(disguises)
      .filter((form) => text.includes(form))
      .map((form) => `${place}: ${text.slice(Math.max(0, text.indexOf(form) - 300), text.indexOf(form) + 40)}`),
  );
  assert.deepEqual(leaks, []);
});
