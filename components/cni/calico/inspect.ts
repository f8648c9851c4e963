import { existsSync } from "node:fs";
import type { Preflight } from "../../addon/cluster.ts";
import { KeelsonError, messageOf } from "../../base/errors.ts";
import { refusal } from "../../base/findings.ts";
import { revealed, valueAt } from "../../base/values.ts";
import { asKeys } from "../../config/yaml/print.ts";
import { type LiveRelease, readRelease } from "../../helm/records.ts";
import { renderChart } from "../../helm/render.ts";
import type { ChartSpec } from "../../helm/schema.ts";
import type { Crd } from "../../kube/kinds.ts";
import { fixedPools } from "../change-rules.ts";
import { inspectNetwork } from "../inspect.ts";
import { readKubeadmSubnet } from "../observe.ts";
import { areKnown, effectiveValues, type Target } from "../target.ts";
import { CALICO_POOLS } from "../typed-keys.ts";
import { crdChartFor } from "./crd-source.ts";
import { packCrds } from "./crds.ts";
import { unmet } from "./installation-rules.ts";
import { CALICO_AGENT, INSTALLATION } from "./kinds.ts";
import { absentComponents, type LiveCalico, readCalico } from "./live.ts";
import { calicoPlan, calicoPools, changedByDefaults, outsideKubeadmSubnet, poolsOf } from "./pools.ts";

async function crdsIn({ scope, args }: Target, chart: ChartSpec): Promise<Crd[]> {
  const title = chart.path ?? `${chart.name} ${chart.version}`;
  const objects = await renderChart(scope, { ...args, chart, values: {}, crds: true }).catch((error) => {
    throw new KeelsonError(`Calico's CRDs cannot be read from chart ${title}: ${messageOf(error)}`);
  });
  return objects.filter(({ kind }) => kind === "CustomResourceDefinition") as unknown as Crd[];
}

async function readCrds(target: Target): Promise<Crd[]> {
  const { spec, source } = target;
  const bundled = spec.crdChart ? [] : await crdsIn(target, source.chart);
  if (bundled.length > 0) return bundled;
  const chart = crdChartFor(source.chart, source.version, spec.crdChart);
  const crds = chart.path === undefined || existsSync(chart.path) ? await crdsIn(target, chart) : [];
  if (crds.some(({ spec }) => spec.names.kind === INSTALLATION.kind)) return crds;
  throw new KeelsonError(
    `Calico's CRDs are neither in chart ${source.name} ${source.version} nor in ${chart.path ?? chart.name}. ` +
      "From 3.32 on they come in a chart of their own: name it in crdChart.",
  );
}

function inspectAdoption(
  preflight: Preflight,
  target: Target,
  live: LiveCalico,
  release: LiveRelease | undefined,
): void {
  if (live.installation === undefined) return;
  const values = effectiveValues(target, {});
  // Where the release already has these pools, a difference is a hand edit, and is put right.
  const edited = release && unmet(valueAt(values, CALICO_POOLS), valueAt(release.values, CALICO_POOLS)).length === 0;
  if (!edited) preflight.report(...changedByDefaults(target.spec, live.listed));
  const added = absentComponents(live, target.source.version).filter(
    ({ valuesKey }) =>
      valueAt(target.args.values, [valuesKey, "enabled"]) === undefined &&
      valueAt(values, [valuesKey, "enabled"]) !== false,
  );
  if (release || added.length === 0) return;
  const keys = Object.fromEntries(added.map(({ valuesKey }) => [valuesKey, { enabled: false }]));
  const message = "By default the chart adds components that this Calico runs without. To keep it so, add:";
  preflight.report(refusal(message + asKeys({ values: keys }), "adopt-changes"));
}

/** Gives the packed CRDs. */
export async function inspectCalico(preflight: Preflight, target: Target): Promise<string> {
  const [release, live, crds] = await Promise.all([
    readRelease(preflight, target.release),
    readCalico(preflight),
    readCrds(target),
  ]);
  const wanted = revealed(calicoPools(target.spec) ?? []);
  const plan = calicoPlan(revealed(target.args.values.installation), wanted);
  const livePlan = live.inUse.length > 0 ? calicoPlan(live.installation?.spec, live.inUse) : undefined;
  const known = areKnown(preflight, CALICO_POOLS.join("."), valueAt(target.spec.values, CALICO_POOLS));
  if (livePlan && known) preflight.report(...fixedPools("Calico's", livePlan.pools, plan.pools, () => "blockSize"));
  if (!livePlan && live.foreign.length === 0)
    preflight.report(...outsideKubeadmSubnet(plan.pools, await readKubeadmSubnet(preflight, "podSubnet")));
  inspectAdoption(preflight, target, live, release);

  const taken = live.foreign.flatMap(({ metadata, spec = {} }) =>
    poolsOf([spec]).map(({ range }) => ({ range, what: `IPPool ${metadata.name},` })),
  );
  const runningVersion = live.installation?.status?.calicoVersion;
  await inspectNetwork(preflight, target, { plan, livePlan, release, runningVersion, agents: CALICO_AGENT, taken });
  return packCrds(crds);
}
