import assert from "node:assert/strict";
import { test } from "node:test";
import { flannel, startRealSandbox } from "../support/real.ts";
import { createStack, fails, succeeds } from "../support/stack.ts";

test("a network that carries IPv4 alone is red until IPv6 passes too", async (t) => {
  const podCidr = ["10.244.0.0/16", "fd00:244::/56"];
  const sandbox = await startRealSandbox({ podCidr });
  t.after(() => sandbox.stop());
  const stack = await createStack(sandbox, flannel({ podCidr, verify: { mode: "require" } }));

  await sandbox.faults.dropIpv6(["node-2"]);
  assert.doesNotMatch(fails(await stack.up(), /over IPv6: node-2 reaches no one/).output, /over IPv4/);
  await sandbox.faults.repair();
  assert.match(succeeds(await stack.up()).output, /verified on 3 nodes/);
});
