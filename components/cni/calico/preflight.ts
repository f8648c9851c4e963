import { existsSync } from "node:fs";
import type { Preflight } from "../../addon/cluster.ts";
import { KeelsonError, messageOf } from "../../base/errors.ts";
import { refusal } from "../../base/findings.ts";
import { contains, revealed, valueAt } from "../../base/values.ts";
import { asKeys } from "../../config/yaml/print.ts";
import { type LiveRelease, readRelease } from "../../helm/records.ts";
import { renderChart } from "../../helm/render.ts";
import type { ChartSpec } from "../../helm/schema.ts";
import type { Crd } from "../../kube/kinds.ts";
import { areKnown, effectiveValues, type PluginInstall } from "../install.ts";
import { readKubeadmSubnet } from "../preflight/cluster.ts";
import { inspectNetwork } from "../preflight/network.ts";
import { fixedPools } from "../rules/changes.ts";
import { crdChartFor, packCrds } from "./crds.ts";
import { INSTALLATION } from "./kinds.ts";
import type { CalicoSpec } from "./plugin.ts";
import {
  CALICO_POOLS,
  calicoAddressing,
  calicoPools,
  changedByDefaults,
  outsideKubeadmSubnet,
  poolsOf,
} from "./pools.ts";
import { absentComponents, type LiveCalico, readCalico } from "./survey.ts";

async function crdsIn({ scope, args }: PluginInstall<CalicoSpec>, chart: ChartSpec): Promise<Crd[]> {
  const title = chart.path ?? `${chart.name} ${chart.version}`;
  const objects = await renderChart(scope, { ...args, chart, values: {}, crds: true }).catch((error) => {
    throw new KeelsonError(`Calico's CRDs cannot be read from chart ${title}: ${messageOf(error)}`);
  });
  return objects.filter(({ kind }) => kind === "CustomResourceDefinition") as unknown as Crd[];
}

async function readCrds(install: PluginInstall<CalicoSpec>): Promise<Crd[]> {
  const { spec, source } = install;
  const bundled = spec.crdChart ? [] : await crdsIn(install, source.chart);
  if (bundled.length > 0) return bundled;
  const chart = crdChartFor(source.chart, source.version, spec.crdChart);
  const crds = chart.path === undefined || existsSync(chart.path) ? await crdsIn(install, chart) : [];
  if (crds.some(({ spec }) => spec.names.kind === INSTALLATION.kind)) return crds;
  throw new KeelsonError(
    `Calico's CRDs are neither in chart ${source.name} ${source.version} nor in ${chart.path ?? chart.name}. ` +
      "From 3.32 on they come in a chart of their own: name it in crdChart.",
  );
}

function inspectAdoption(
  preflight: Preflight,
  install: PluginInstall<CalicoSpec>,
  live: LiveCalico,
  release: LiveRelease | undefined,
): void {
  if (live.installation === undefined) return;
  const values = effectiveValues(install, {});
  // Where the release already has these pools, a difference is a hand edit, and is put right.
  const edited = release && contains(valueAt(release.values, CALICO_POOLS), valueAt(values, CALICO_POOLS));
  if (!edited) preflight.report(...changedByDefaults(install.spec, live.listed));
  const added = absentComponents(live, install.source.version).filter(
    ({ valuesKey }) =>
      valueAt(install.args.values, [valuesKey, "enabled"]) === undefined &&
      valueAt(values, [valuesKey, "enabled"]) !== false,
  );
  if (release || added.length === 0) return;
  const keys = Object.fromEntries(added.map(({ valuesKey }) => [valuesKey, { enabled: false }]));
  const message = "By default the chart adds components that this Calico runs without. To keep it so, add:";
  preflight.report(refusal(message + asKeys({ values: keys }), "adopt-changes"));
}

/** Gives the packed CRDs. */
export async function inspectCalico(preflight: Preflight, install: PluginInstall<CalicoSpec>): Promise<string> {
  const [release, live, crds] = await Promise.all([
    readRelease(preflight, install.release),
    readCalico(preflight),
    readCrds(install),
  ]);
  const wanted = revealed(calicoPools(install.spec) ?? []);
  const addressing = calicoAddressing(revealed(install.args.values.installation), wanted);
  const liveAddressing = live.inUse.length > 0 ? calicoAddressing(live.installation?.spec, live.inUse) : undefined;
  const known = areKnown(preflight, CALICO_POOLS.join("."), valueAt(install.spec.values, CALICO_POOLS));
  if (liveAddressing && known)
    preflight.report(...fixedPools("Calico's", liveAddressing.pools, addressing.pools, () => "blockSize"));
  if (!liveAddressing && live.foreign.length === 0)
    preflight.report(...outsideKubeadmSubnet(addressing.pools, await readKubeadmSubnet(preflight, "podSubnet")));
  inspectAdoption(preflight, install, live, release);

  const taken = live.foreign.flatMap(({ metadata, spec = {} }) =>
    poolsOf([spec]).map(({ range }) => ({ range, what: `IPPool ${metadata.name},` })),
  );
  const runningVersion = live.installation?.status?.calicoVersion;
  await inspectNetwork(preflight, install, { addressing, liveAddressing, release, runningVersion, taken });
  return packCrds(crds);
}
