import { judge, Samples } from "../figures.ts";
import { interleaved, type Plan, settingsIn } from "../plan.ts";
import { emptyStack, keelsonStack, TUNED } from "../pulumi.ts";
import { onFreshSite } from "../site.ts";

export async function preview(plan: Plan): Promise<void> {
  console.log("Preview stack dev with nothing changed");
  const samples = new Samples();
  await onFreshSite({}, async (site) => {
    const [dev, empty] = [await keelsonStack(site), await emptyStack(site)];
    await dev.up(TUNED);
    const contestants = settingsIn(plan).flatMap((settings) => [
      { name: settings.name, stack: dev, settings },
      { name: `empty program, as ${settings.name}`, stack: empty, settings },
    ]);
    for (const { name, stack, settings } of interleaved(plan, contestants))
      samples.add(name, await stack.previewUnchanged(settings));
  });
  samples.printMedians();
  for (const { name } of settingsIn(plan)) {
    const ratio = samples.median(name) / samples.median(`empty program, as ${name}`);
    judge(`${name} over an empty program`, ratio, "times", { max: 2 });
  }
}
