// The next safe version of OVN's chart, for `keelson outdated`.
import type { Versions } from "../addon/kind.ts";
import { outdatedChart, type StepRule, sameMinor } from "../helm/outdated.ts";
import { type ChartSpec, resolveChart } from "../helm/schema.ts";
import { OVN_CHART } from "./schema.ts";

const byPatch: StepRule = (current, newer) => ({
  safe: newer.findLast((each) => sameMinor(each, current)),
  why: "a new minor version may need other images, or replace the controllers: read its report first",
});

export async function outdatedOvn(chart: ChartSpec, directory: string): Promise<Versions[]> {
  const rows = await outdatedChart(resolveChart(chart, OVN_CHART), directory, byPatch);
  const images = "OVN's own version is that of its images, which are not checked";
  return rows.map((row) => ({ ...row, note: row.note ? `${row.note}; ${images}` : images }));
}
