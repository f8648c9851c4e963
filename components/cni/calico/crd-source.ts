// Up to 3.31 Calico's CRDs are in the operator's chart. From 3.32 on they are in a chart beside it.
import { basename, dirname, join } from "node:path";
import { type ChartSpec, resolveChart } from "../../helm/schema.ts";
import { CALICO_CRD_CHART, PLUGIN_DEFAULTS } from "../schema.ts";

const PINNED = PLUGIN_DEFAULTS.calico.chart;

/** The same repository, registry or directory, with the same version and credentials. */
function beside(operator: ChartSpec): ChartSpec {
  const { path, name = "" } = operator;
  if (path === undefined) return { ...operator, name: name.replace(/[^/]*$/, CALICO_CRD_CHART) };
  const archive = /(-v?\d+\.\d+\.\d+.*)?\.tgz$/.exec(basename(path))?.[0] ?? "";
  return { path: join(dirname(path), CALICO_CRD_CHART + archive) };
}

/** `operator` is the operator's chart with its defaults filled in. */
export function crdChartFor(operator: ChartSpec, version: string, stated: ChartSpec | undefined): ChartSpec {
  if (stated === undefined) return beside(operator);
  return resolveChart(stated, { repo: operator.repo ?? PINNED.repo, name: CALICO_CRD_CHART, version });
}
