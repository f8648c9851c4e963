// Whole runs in which single requests fail. KEELSON_SEED changes which requests meet which fault.
import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { writeCatalog } from "../../support/catalog.ts";
import { chartFiles } from "../../support/chart.ts";
import { SCENARIOS, WALKER } from "../../support/fault-lanes.ts";
import { expired, loseAnswer, paged, reset, silence, startProxy, status, torn } from "../../support/fault-proxy.ts";
import { reads, watches, writes } from "../../support/fault-scene.ts";
import { startSandbox } from "../../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../../support/stack.ts";

const SEED = Number(process.env.KEELSON_SEED ?? 1);
const PASSING = { reset, 429: status(429, { "Retry-After": "1" }), 500: status(500), 504: status(504) };

let sandbox;
let proxy;
before(async () => {
  sandbox = await startSandbox({ nodes: 1, network: true, catalogs: [writeCatalog([WALKER])] });
  proxy = await startProxy(sandbox, { tokens: ["first", "second"] });
});
after(async () => {
  proxy?.stop();
  await sandbox?.stop();
});

/** Fails about one in `odds` of Keelson's requests of a sort, with each fault in turn, `times` over. */
function scatter(sort, faults, odds: number, times: number) {
  const lot = (what) => hash("sha256", `${SEED} ${sort.name} ${what}`);
  const names = Object.keys(faults).sort((a, b) => lot(a).localeCompare(lot(b)));
  let asked = 0;
  const isDrawn = (seen) => seen.ours && sort(seen) && Number.parseInt(lot(asked++).slice(0, 6), 16) % odds === 0;
  const next = (...request) => faults[names[(rule.hits - 1) % names.length]](...request);
  const rule = proxy.inject(isDrawn, next, names.length * times);
  return { lift: rule.lift, unmet: () => names.slice(rule.hits).map((name) => `${sort.name}: ${name}`) };
}

function storm(t) {
  const rules = [
    scatter(reads, { ...PASSING, loseAnswer }, 6, 4),
    scatter(watches, { ...PASSING, 410: status(410), expired, torn, silence }, 1, 1),
    scatter(writes, { ...PASSING, loseAnswer, 409: status(409) }, 2, 1),
  ];
  const paging = proxy.inject(({ ours, query }) => ours && query.has("limit"), paged);
  t.after(() => {
    for (const { lift } of [...rules, paging]) lift();
  });
  return () => rules.flatMap(({ unmet }) => unmet());
}

test(`seed ${SEED}: installs, pin walks and their removal are unharmed by failing requests`, async (t) => {
  const lanes = ["install", "install", "takeover", "takeover", "release"].map((scenario, index) =>
    SCENARIOS[scenario].lane(sandbox, `${scenario}-${index}`),
  );
  const section = (kind) =>
    Object.fromEntries(lanes.filter(({ component }) => component === kind).map((lane) => [lane.namespace, lane.args]));
  const config = { "keelson:operators": section("Operator"), "keelson:releases": section("Release") };
  const options = { files: chartFiles("charts/web"), env: { KUBECONFIG: proxy.kubeconfig } };
  const stack = await createStack(sandbox, config, options);
  await Promise.all(lanes.map(({ prepare }) => prepare?.()));

  const unmet = storm(t);
  succeeds(await stack.up());
  for (const { converged } of lanes) await converged();
  assert.deepEqual(unmet(), []);
  assert.ok(proxy.seen.some(({ query }) => query.has("continue")));

  storm(t);
  isEmpty(await stack.preview());
  succeeds(await stack.destroy());
  for (const { removed } of lanes) await removed?.();
});

const configMap = (name, state) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace: "default" },
  data: { state },
});

/** Starts a run that waits for ConfigMap `name`, and then creates another. */
async function runUntilWaiting(name: string, user: (dir: string) => object, files = {}) {
  await sandbox.apply(configMap(name, "starting"));
  const manifests = {
    flag: { ready: [{ kind: "ConfigMap", name, namespace: "default", jsonPath: ".data.state", equals: "ready" }] },
    later: { dependsOn: ["flag"], objects: [configMap(`after-${name}`, "made")] },
  };
  const config = { "kubernetes:kubeconfig": "kubeconfig", "keelson:manifests": manifests };
  const stack = await createStack(sandbox, config, { files });
  stack.writeFiles({ kubeconfig: proxy.config({}, user(stack.dir)) });
  const run = stack.spawn("up", "--yes", "--skip-preview");
  await run.printed(/keelson:manifests.flag: waiting/);
  return { stack, run };
}

const TOKEN_SECONDS = 2;
const LOGIN = `printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"%s","expirationTimestamp":"%s"}}' \
  "$(cat "$0")" "$(date -u -d '${TOKEN_SECONDS} seconds' +%FT%TZ)"`;

test("a token that expires during a wait is renewed, for the wait and for what follows it", async (t) => {
  const exec = { apiVersion: "client.authentication.k8s.io/v1", interactiveMode: "Never", command: "sh" };
  const user = (dir) => ({ exec: { ...exec, args: ["-c", LOGIN, join(dir, "token")] } });
  const { stack, run } = await runUntilWaiting("expiring", user, { token: "first" });
  stack.writeFiles({ token: "second" });
  await sleep(TOKEN_SECONDS * 1000);
  const expiry = proxy.inject(({ headers }) => headers.authorization !== "Bearer second", status(401));
  t.after(expiry.lift);
  await sandbox.apply(configMap("expiring", "ready"));
  succeeds(await run.done);
  assert.equal(expiry.hits, 0, "the expiry time is enough, without a 401");
  assert.ok(await sandbox.get("configmap", "after-expiring", "default"));
});

for (const code of [401, 403]) {
  test(`${code} in mid-wait ends the run before its timeout, with the verb and the resource`, async (t) => {
    const name = `refused-${code}`;
    const { run } = await runUntilWaiting(name, () => ({ token: "first" }));
    t.after(proxy.inject(({ path }) => path.includes("/configmaps"), status(code)).lift);
    await sandbox.apply(configMap(name, "ready"));
    const refusal = new RegExp(`manifests.flag: Cannot (get|list) configmaps.* in namespace default: ${code} `);
    assert.doesNotMatch(fails(await run.done, refusal).output, /not ready after/);
    assert.equal(await sandbox.get("configmap", `after-${name}`, "default"), undefined);
  });
}
