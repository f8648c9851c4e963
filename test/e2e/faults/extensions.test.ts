// The migration to OLM v1, the way back and an extension's removal, killed at chosen writes. Each operator is held at
// a write of its own, so one run meets many. KEELSON_FAULTS=all takes every write, before and after it is carried out.
import assert from "node:assert/strict";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { writeCatalog } from "../../support/catalog.ts";
import { PLENTY_OF_SLOTS } from "../../support/fault-interrupt.ts";
import { startProxy } from "../../support/fault-proxy.ts";
import { kindOf, plantData, runsUnder } from "../../support/olm-v1.ts";
import { invented } from "../../support/olm-v1-catalog.ts";
import { eventually, startSandbox } from "../../support/sandbox.ts";
import { createStack, isEmpty, succeeds } from "../../support/stack.ts";

const ALL = process.env.KEELSON_FAULTS === "all";
const SEED = Number(process.env.KEELSON_SEED ?? 1);
/** A removal has four writes. A migration has as many after the creation of its extension, and then retries. */
const WRITES = 4;
const LANES = Array.from({ length: ALL ? 2 * WRITES : 2 }, (_, index) => ({
  name: `tree${"abcdefgh"[index]}`,
  write: ((SEED + index) % WRITES) + 1,
  applied: index < WRITES,
}));

/** Kills the run once each lane is held at its write. */
async function kill(stack, proxy, command: string) {
  const counts = new Map(LANES.map((lane) => [lane, 0]));
  const held = new Set();
  const killed = Promise.withResolvers();
  const laneOf = ({ writes, ours, path }) => writes && ours && LANES.find(({ name }) => path.includes(`/${name}`));
  const rule = proxy.inject(laneOf, async ({ response, forward, pass }, seen) => {
    const lane = laneOf(seen);
    counts.set(lane, counts.get(lane) + 1);
    if (counts.get(lane) < lane.write) return pass();
    if (lane.applied && !held.has(lane)) await buffer(await forward());
    held.add(lane);
    await killed.promise;
    response.destroy();
  });
  const run = stack.spawn(command, "--yes", "--skip-preview", ...PLENTY_OF_SLOTS);
  let ended = false;
  void run.done.then(() => (ended = true));
  await eventually(() => ended || held.size === LANES.length, { timeout: 600_000 });
  assert.ok(!ended, run.output());
  await run.kill();
  rule.lift();
  killed.resolve();
  succeeds(await stack.pulumi("cancel", "--yes"));
}

test(`seed ${SEED}: a killed migration or removal loses no data, and the next run finishes it`, async (t) => {
  const packages = LANES.map(({ name }) =>
    invented(name, { versions: ["1.0.0", "1.1.0"], crds: [kindOf(name)], extras: true }),
  );
  const sandbox = await startSandbox({ nodes: 1, network: true, olm: "both", catalogs: [writeCatalog(packages)] });
  const proxy = await startProxy(sandbox);
  t.after(() => Promise.all([proxy.stop(), sandbox.stop()]));
  const allow = ["migrate", "custom-resources"];
  const under = (section: string) => ({
    [`keelson:${section}`]: Object.fromEntries(
      LANES.map(({ name }) => [name, { namespace: name, version: "1.0.0", allow }]),
    ),
  });
  const stack = await createStack(sandbox, under("operators"), { env: { KUBECONFIG: proxy.kubeconfig } });
  succeeds(await stack.up(...PLENTY_OF_SLOTS));
  const checks = await Promise.all(LANES.map(({ name }) => plantData(sandbox, name)));

  async function expect(running: string[]) {
    for (const { name } of LANES) assert.deepEqual(await runsUnder(sandbox, name), running, name);
    for (const isIntact of checks) await isIntact({ freed: running[0] !== "v1 1.0.0" });
  }
  async function migrate(section: string, running: string) {
    stack.configure(under(section));
    await kill(stack, proxy, "up");
    succeeds(await stack.up(...PLENTY_OF_SLOTS));
    await expect([running]);
  }

  await migrate("extensions", "v1 1.0.0");
  if (ALL) {
    await migrate("operators", "v0 1.0.0");
    await migrate("extensions", "v1 1.0.0");
    isEmpty(await stack.preview());
  }
  await kill(stack, proxy, "destroy");
  succeeds(await stack.destroy(...PLENTY_OF_SLOTS));
  await expect([]);
});
