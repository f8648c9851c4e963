import { existsSync } from "node:fs";
import { installAnsible, PLAYBOOK_DIR, PLAYBOOKS, type Playbook, preparePlaybook } from "../ansible.ts";
import { judge, Samples } from "../figures.ts";
import { applyAtOnce, assertInstalled, fleetOf } from "../fleet.ts";
import { interleaved, type Plan, settingsIn, WITH_WRAPPER } from "../plan.ts";
import { DEFAULTS, emptyStack, keelsonStack, type Settings } from "../pulumi.ts";
import { onFreshSite, type Site } from "../site.ts";

async function playbooksIn({ contenders }: Plan): Promise<Playbook[]> {
  const wanted = (Object.keys(PLAYBOOKS) as Playbook[]).filter((name) => contenders.includes(name));
  if (wanted.length === 0) return [];
  if (existsSync(PLAYBOOK_DIR)) return installAnsible().then(() => wanted);
  console.log(`  ${wanted.join(", ")}: skipped, since ${PLAYBOOK_DIR} is absent`);
  return [];
}

export async function install(plan: Plan): Promise<void> {
  console.log(`Install ${plan.operators} operators at real OLM's pace, then run again with nothing changed`);
  const fleet = fleetOf(plan.operators);
  const samples = new Samples();
  const playbooks = await playbooksIn(plan);

  const keelson = (settings: Settings) => async (site: Site) => {
    const stack = await keelsonStack(site, fleet.config);
    const cost = await stack.up(settings);
    await assertInstalled(site, fleet);
    samples.add(settings.name, cost);
    samples.add(`${settings.name}, unchanged`, await stack.upUnchanged(settings));
  };
  const ansible = (playbook: Playbook) => async (site: Site) => {
    const run = preparePlaybook(site, playbook, fleet);
    const cost = await run({ changes: true });
    await assertInstalled(site, fleet);
    samples.add(playbook, cost);
    samples.add(`${playbook}, unchanged`, await run({ changes: false }));
  };
  const floor = async (site: Site) => {
    const empty = await (await emptyStack(site)).upUnchanged(DEFAULTS);
    samples.add("empty program", empty);
    const { succeeded, ready } = await applyAtOnce(site, fleet);
    await assertInstalled(site, fleet);
    samples.add("applied at once, CSVs alone", { seconds: succeeded });
    samples.add("applied at once", { seconds: ready });
    samples.add("floor", { seconds: ready + empty.seconds });
  };

  const contestants = [
    ...settingsIn(plan, WITH_WRAPPER).map(keelson),
    ...(plan.contenders.includes("floor") ? [floor] : []),
    ...playbooks.map(ansible),
  ];
  for (const contestant of interleaved(plan, contestants))
    await onFreshSite({ catalogs: [fleet.catalog], simulator: { pace: true } }, contestant);

  samples.printMedians();
  const ratio = (one: string, other: string) => samples.median(one) / samples.median(other);
  for (const { name, unchangedGoal } of settingsIn(plan, WITH_WRAPPER)) {
    judge(`${name} over the floor`, ratio(name, "floor"), "times", { max: 1.1 });
    for (const playbook of playbooks) {
      judge(`${playbook} over ${name}`, ratio(playbook, name), "times", { min: 1 });
      const unchanged = ratio(`${playbook}, unchanged`, `${name}, unchanged`);
      judge(`${playbook} over ${name}, unchanged`, unchanged, "times", { min: 20 * unchangedGoal });
    }
  }
}
