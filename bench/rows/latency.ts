import assert from "node:assert/strict";
import { judge, median, show } from "../figures.ts";
import { CSVS, type Fleet, fleetOf, hasSucceeded } from "../fleet.ts";
import { interleaved, type Plan, settingsIn } from "../plan.ts";
import { keelsonStack, type Settings } from "../pulumi.ts";
import { onFreshSite, type Site } from "../site.ts";

/** By then every wait has begun. */
const FIRST_READY_AFTER = 10;

/** For each operator, the milliseconds from a watch showing its CSV succeeded until the CLI prints that its wait is over. */
async function delaysOf(site: Site, fleet: Fleet, settings: Settings): Promise<number[]> {
  const [ready, seen] = [new Map<string, number>(), new Map<string, number>()];
  const note = (times: Map<string, number>, name: string) => times.set(name, times.get(name) ?? performance.now());
  await site.api.mirror(CSVS, (csv) => hasSucceeded(csv) && note(ready, csv.metadata.namespace)).synced;
  let unfinished = "";
  await (await keelsonStack(site, fleet.config)).up(settings, (text) => {
    for (const [, name = ""] of (unfinished + text).matchAll(/:CsvWait (\S+)\/\S+ created/g)) note(seen, name);
    unfinished = (unfinished + text).split("\n").at(-1) ?? "";
  });
  const delays = fleet.names.map((name) => (seen.get(name) ?? Number.NaN) - (ready.get(name) ?? Number.NaN));
  assert.ok(delays.every(Number.isFinite), "An operator was never ready, or never reported.");
  return delays;
}

export async function latency(plan: Plan): Promise<void> {
  console.log(`From ready in the cluster to printed by Pulumi, for ${plan.operators} operators a second apart`);
  // The last to start is the first to be ready, so that it cannot count on having been first in a queue.
  const fleet = fleetOf(plan.operators, (index) => ({ readyAfter: FIRST_READY_AFTER + plan.operators - 1 - index }));
  const all = new Map<string, number[]>();
  for (const settings of interleaved(plan, settingsIn(plan))) {
    const delays = await onFreshSite({ catalogs: [fleet.catalog] }, (site) => delaysOf(site, fleet, settings));
    console.log(`  ${settings.name}: median ${show(median(delays), "ms")}, at most ${show(Math.max(...delays), "ms")}`);
    all.set(settings.name, [...(all.get(settings.name) ?? []), ...delays]);
  }
  for (const [name, delays] of all) judge(`${name}, median`, median(delays), "ms", { max: 200 });
}
