// The wait loop, through a proxy that fails it.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { Client } from "../../../components/kube/client.ts";
import { CONFIG_MAP } from "../../../components/kube/kinds.ts";
import { acting, failed, ready, waiting } from "../../../components/wait/verdict.ts";
import { expired, loseAnswer, reset, silence, status, torn } from "../../support/fault-proxy.ts";
import { any, scene, watches, writes } from "../../support/fault-scene.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";

let sandbox;
before(async () => {
  sandbox = await startSandbox({ apiOnly: true, nodes: 1 });
});
after(() => sandbox?.stop());

const DONE = { ready: true, value: "done" };

describe("the wait loop", { concurrency: true }, () => {
  test("says that the cluster is gone, and goes on when it is back", async (t) => {
    const { proxy, set, wait, watching, lines, seen } = await scene(sandbox, t);
    const outcome = wait();
    await watching();
    proxy.down();
    await eventually(() => lines.some((line) => /^flag: waiting \(\d+s\): Cannot reach the cluster at/.test(line)), {
      timeout: 40_000,
    });
    await set("ready");
    await proxy.up();
    assert.deepEqual(await outcome, DONE);
    assert.ok(!seen.includes("absent"));
  });

  const watchFaults = { reset, torn, expired, 410: status(410), 429: status(429), 500: status(500), 504: status(504) };
  for (const [name, fault] of Object.entries(watchFaults)) {
    test(`sees a change although every watch fails: ${name}`, async (t) => {
      const { proxy, set, wait } = await scene(sandbox, t);
      const rule = proxy.inject(watches, fault);
      const outcome = wait();
      await eventually(() => rule.hits >= 2);
      await set("ready");
      assert.deepEqual(await outcome, DONE);
    });
  }

  test("gives up a silent watch long before the deadline", async (t) => {
    const { proxy, set, wait, watching } = await scene(sandbox, t);
    proxy.inject(watches, silence, 1);
    const outcome = wait();
    await watching();
    await set("ready");
    assert.deepEqual(await outcome, DONE);
    assert.equal(proxy.seen.filter((seen) => seen.query.has("limit")).length, 2, "it listed again");
  });

  test("takes a fresh look at the deadline", async (t) => {
    const { proxy, set, wait } = await scene(sandbox, t);
    proxy.inject(watches, (exchange) => set("ready").then(() => silence(exchange)));
    assert.deepEqual(await wait({ timeoutMs: 10_000 }), DONE);
  });

  for (const stale of ["ready", "failed", "acting"]) {
    test(`does not believe a stale cache that says ${stale}`, async (t) => {
      const { proxy, set, wait, stateOf, watching } = await scene(sandbox, t);
      proxy.inject(watches, silence);
      await set(stale);
      await wait({ judge: async (read) => ready(await stateOf(read)) });
      await watching();
      await set("starting");
      const verdicts = { ready: ready(), failed: failed("stale"), acting: acting("stale", assert.fail) };
      const states = [];
      async function judge(read) {
        states.push(await stateOf(read));
        return verdicts[states.at(-1)] ?? waiting("it is starting");
      }
      await assert.rejects(wait({ judge, timeoutMs: 3_000 }), /not ready after 3s. Last seen: it is starting/);
      assert.equal(states[0], stale, "the cache was stale");
    });
  }

  test("200 waits share one list and one watch, and pause after a watch fails", async (t) => {
    const { proxy, set, wait } = await scene(sandbox, t);
    const rule = proxy.inject(watches, status(429, { "Retry-After": "2" }), 1);
    const outcomes = Promise.all(Array.from({ length: 200 }, () => wait()));
    await eventually(() => proxy.seen.filter(watches).length === 2);
    const [first, second] = proxy.seen.filter((seen) => seen.query.has("limit"));
    assert.deepEqual([rule.hits, proxy.seen.length], [1, 4]);
    assert.ok(second.at - first.at >= 1_900);
    await set("ready");
    assert.deepEqual(await outcomes, Array(200).fill(DONE));
  });

  /** Adds one "+" to the state, and so shows a write that was made twice. */
  const appendOnce = (ref) => async (read) => {
    const { data, metadata } = await read.get(CONFIG_MAP, ref);
    if (data.state.endsWith("+")) return ready(data.state);
    const body = { metadata: { resourceVersion: metadata.resourceVersion }, data: { state: `${data.state}+` } };
    return acting("appending", (client) => client.patch(CONFIG_MAP, ref, body));
  };
  for (const [name, fault] of Object.entries({ reset, loseAnswer, 429: status(429), 500: status(500) })) {
    test(`writes exactly once when a write meets ${name}`, async (t) => {
      const { proxy, ref, wait } = await scene(sandbox, t);
      const rule = proxy.inject(writes, fault, 1);
      assert.deepEqual(await wait({ judge: appendOnce(ref) }), { ready: true, value: "starting+" });
      assert.equal(rule.hits, 1);
    });
  }

  test("judges again after a conflict", async (t) => {
    const { proxy, ref, set, wait } = await scene(sandbox, t);
    proxy.inject(writes, ({ pass }) => set("theirs").then(() => pass()), 1);
    assert.deepEqual(await wait({ judge: appendOnce(ref) }), { ready: true, value: "theirs+" });
  });

  test("ends with the reason why its write kept failing", async (t) => {
    const { proxy, ref, wait } = await scene(sandbox, t);
    proxy.inject(writes, status(500));
    const outcome = () => wait({ judge: appendOnce(ref), timeoutMs: 8_000 });
    const reason = /Last seen: appending: Cannot patch configmaps flag in .*: 500 injected/;
    // On a busy machine the deadline can come before the first write.
    await eventually(() => assert.rejects(outcome, reason), { timeout: 120_000 });
  });

  test("ends with the outage when that outlasts it", async (t) => {
    const { proxy, wait } = await scene(sandbox, t);
    proxy.down();
    await assert.rejects(wait({ timeoutMs: 1_000 }), /not ready after 1s. Last seen: Cannot reach the cluster at/);
  });

  const renewals = {
    "a token file": (file) => ({ tokenFile: file }),
    "a credential plugin": (file) => {
      const script = `printf '{"kind":"ExecCredential","status":{"token":"%s"}}' "$(cat "$0")"`;
      return { exec: { command: "sh", args: ["-c", script, file] } };
    },
  };
  for (const [name, userOf] of Object.entries(renewals)) {
    test(`renews the token of ${name} that expires meanwhile`, async (t) => {
      const { proxy, namespace, set, wait, watching } = await scene(sandbox, t, { tokens: ["first", "second"] });
      const file = join(sandbox.dir, `${namespace}.token`);
      writeFileSync(file, "first\n");
      const outcome = wait({ client: new Client({ kubeconfig: JSON.stringify(proxy.config({}, userOf(file))) }) });
      await watching();
      writeFileSync(file, "second\n");
      const expiry = proxy.inject(({ headers }) => headers.authorization !== "Bearer second", status(401));
      await set("ready");
      assert.deepEqual(await outcome, DONE);
      assert.ok(expiry.hits > 0);
    });
  }

  for (const code of [401, 403]) {
    test(`fails at once on a real ${code}, naming verb and resource`, async (t) => {
      const { proxy, wait, seen, namespace } = await scene(sandbox, t);
      const user = code === 401 ? { token: "wrong" } : { ...proxy.config().users[0].user, as: "nobody" };
      const client = new Client({ kubeconfig: JSON.stringify(proxy.config({}, user)) });
      await assert.rejects(
        wait({ client }),
        new RegExp(`flag: Cannot list configmaps in namespace ${namespace}: ${code} `),
      );
      assert.deepEqual([seen, proxy.seen.length], [[], code === 401 ? 2 : 1]);
    });
  }

  test("outlasts the 403 of an API server that is still starting", async (t) => {
    const { proxy, set, wait } = await scene(sandbox, t);
    proxy.inject(any, reset, 1);
    const starting = proxy.inject(any, status(403), 1);
    await set("ready");
    assert.deepEqual([await wait(), starting.hits], [DONE, 1]);
  });
});
