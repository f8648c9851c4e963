import { existsSync } from "node:fs";
import type { Preflight } from "../../addon/cluster.ts";
import { KeelsonError, messageOf } from "../../base/errors.ts";
import { refusal } from "../../base/findings.ts";
import { pack } from "../../base/packed.ts";
import { contains, isMap, revealed, valueAt } from "../../base/values.ts";
import { asKeys } from "../../config/yaml/print.ts";
import type { ChartObject } from "../../helm/manifest.ts";
import { type LiveRelease, readRelease } from "../../helm/records.ts";
import { renderChart } from "../../helm/render.ts";
import type { ChartSpec } from "../../helm/schema.ts";
import type { Crd } from "../../kube/kinds.ts";
import { areKnown, effectiveValues, type PluginInstall, renderPlugin } from "../install.ts";
import { readKubeadmSubnet } from "../preflight/cluster.ts";
import { inspectNetwork } from "../preflight/network.ts";
import { fixedPools } from "../rules/changes.ts";
import { unusedPools } from "../rules/stated-pools.ts";
import { CRD_METADATA, hasV1Crds, V1_ON_V3 } from "./api-group.ts";
import { crdChartFor, markCrds, outdatedCrds } from "./crds.ts";
import { INSTALLATION } from "./kinds.ts";
import { inspectCalicoPlacement, installationIn } from "./placement.ts";
import { CALICO_V3_CRD_CHART, type CalicoSpec } from "./plugin.ts";
import { CALICO_POOLS, calicoAddressing, changedByDefaults, outsideKubeadmSubnet, poolsOf } from "./pools.ts";
import { absentComponents, type LiveCalico, readCalico } from "./survey.ts";

async function crdsIn({ scope, args }: PluginInstall<CalicoSpec>, chart: ChartSpec): Promise<Crd[]> {
  const title = chart.path ?? `${chart.name} ${chart.version}`;
  const objects = await renderChart(scope, { ...args, chart, values: {}, crds: true }).catch((error) => {
    throw new KeelsonError(`Calico's CRDs cannot be read from chart ${title}: ${messageOf(error)}`);
  });
  return objects.filter(({ kind }) => kind === "CustomResourceDefinition") as unknown as Crd[];
}

async function readCrds(install: PluginInstall<CalicoSpec>, { onV3Crds }: LiveCalico): Promise<Crd[]> {
  const { spec, source } = install;
  const fitting = (crds: Crd[]): Crd[] => {
    if (onV3Crds && hasV1Crds(crds)) throw new KeelsonError(V1_ON_V3);
    return crds;
  };
  const bundled = spec.crdChart ? [] : await crdsIn(install, source.chart);
  if (bundled.length > 0) return fitting(bundled);
  const chart = crdChartFor(source.chart, source.version, spec.crdChart, onV3Crds ? CALICO_V3_CRD_CHART : undefined);
  const crds = chart.path === undefined || existsSync(chart.path) ? await crdsIn(install, chart) : [];
  if (crds.some(({ spec }) => spec.names.kind === INSTALLATION.kind)) return fitting(crds);
  throw new KeelsonError(
    `Calico's CRDs are neither in chart ${source.name} ${source.version} nor in ${chart.path ?? chart.name}. ` +
      "From 3.32 on they come in a chart of their own: name it in crdChart.",
  );
}

/** The networks on which Calico only enforces policy, by the Installation's `cni.type`. */
const CLOUD_NETWORKS: Record<string, string> = { AmazonVPC: "Amazon VPC CNI", AzureVNET: "Azure CNI" };

const POOL_CURE = `State it in podCidr, or in a list at values.${CALICO_POOLS.join(".")}.`;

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

export interface CalicoFindings {
  /** All the CRDs. */
  packed: string;
  /** Those that this run applies. */
  due: ChartObject[];
}

export async function inspectCalico(preflight: Preflight, install: PluginInstall<CalicoSpec>): Promise<CalicoFindings> {
  const [release, live] = await Promise.all([readRelease(preflight, install.release), readCalico(preflight)]);
  const [crds, rendered] = await Promise.all([readCrds(install, live), renderPlugin(preflight, install, {}, release)]);
  const installation = (rendered && installationIn(rendered)) ?? revealed(install.args.values.installation);
  const wanted = [valueAt(installation, CALICO_POOLS.slice(1))].flat().filter(isMap);
  const addressing = calicoAddressing(installation, wanted);
  if (rendered) {
    const used = addressing.pools.map(({ range }) => range);
    preflight.report(...unusedPools(install.spec.values, used, release?.values, POOL_CURE));
    const running = { installation: live.installation?.spec, release };
    await inspectCalicoPlacement(preflight, install.release.namespace, rendered, running);
  }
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
  const runsOn = (cni: string) => cni === CLOUD_NETWORKS[String(valueAt(installation, ["cni", "type"]))];
  await inspectNetwork(preflight, install, { addressing, liveAddressing, release, runningVersion, taken, runsOn });
  const marked = markCrds(crds);
  const packed = pack(marked);
  const due = outdatedCrds(marked, await preflight.list(CRD_METADATA));
  return { packed, due: due as unknown as ChartObject[] };
}
