import assert from "node:assert/strict";
import { judge, Samples } from "../figures.ts";
import { assertInstalled, fleetOf } from "../fleet.ts";
import { interleaved, type Plan, settingsIn } from "../plan.ts";
import { keelsonStack } from "../pulumi.ts";
import { onFreshSite } from "../site.ts";

const READY_AFTER = 60;

export async function slow(plan: Plan): Promise<void> {
  console.log(`Install ${plan.operators} operators that each take ${READY_AFTER} s to become ready`);
  const fleet = fleetOf(plan.operators, () => ({ readyAfter: READY_AFTER }));
  const samples = new Samples();
  for (const settings of interleaved(plan, settingsIn(plan))) {
    await onFreshSite({ catalogs: [fleet.catalog] }, async (site) => {
      const cost = await (await keelsonStack(site, fleet.config)).up(settings);
      await assertInstalled(site, fleet);
      assert.ok(cost.seconds > READY_AFTER, "The operators were not slow.");
      samples.add(settings.name, cost);
    });
  }
  samples.printMedians();
  for (const { name } of settingsIn(plan)) judge(name, samples.median(name), "s", { max: 90 });
}
