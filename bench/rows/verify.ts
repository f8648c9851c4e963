import assert from "node:assert/strict";
import { join } from "node:path";
import { REAL_NODE_TOOLS } from "../../sandbox/tools/pins.mjs";
import { directoryOf, provide } from "../../sandbox/tools/provide.mjs";
import { judge, Samples } from "../figures.ts";
import { interleaved, type Plan } from "../plan.ts";
import { DEFAULTS, keelsonStack } from "../pulumi.ts";
import { onFreshSite } from "../site.ts";

/** Installs differ by more than the verification takes, so it is timed by itself, from its first line to its last. */
export async function verify(plan: Plan): Promise<void> {
  console.log("Install flannel on three real nodes, and verify the pod network");
  await provide(REAL_NODE_TOOLS);
  const chart = { path: join(directoryOf("flannel"), "kube-flannel") };
  const config = { "keelson:cni": { plugin: "flannel", chart, verify: { mode: "require" } } };
  const samples = new Samples();
  for (const settings of interleaved(plan, [DEFAULTS])) {
    await onFreshSite({ real: true }, async (site) => {
      let output = "";
      let [began, ended] = [0, 0];
      const cost = await (await keelsonStack(site, config)).up(settings, (text) => {
        output += text;
        if (/testing the pod network/.test(output)) began ||= performance.now();
        if (/verified on 3 nodes/.test(output)) ended ||= performance.now();
      });
      assert.ok(began > 0 && ended > began, `The network was not verified:\n${output}`);
      samples.add("install", cost);
      samples.add("verification", { seconds: (ended - began) / 1000 });
    });
  }
  samples.printMedians();
  judge("verification", samples.median("verification"), "s", { max: 20 });
}
