// The newer versions of a chart, for `keelson outdated`.
import { resolve } from "node:path";
import semver, { type SemVer } from "semver";
import type { Versions } from "../addon/kind.ts";
import { KeelsonError } from "../base/errors.ts";
import { localChart } from "./chart.ts";
import { type Published, publishedVersions } from "./repositories/versions.ts";
import type { ChartSpec } from "./schema.ts";

/** Chooses among the newer versions, which are in rising order. `why` says what holds the others back. */
export type StepRule = (current: SemVer, newer: SemVer[]) => { safe: SemVer | undefined; why: string };

export const sameMinor = (a: SemVer, b: SemVer): boolean => a.major === b.major && a.minor === b.minor;

/** Below 1.0, a minor version may break things too. */
export const bySemver: StepRule = (current, newer) => ({
  safe: newer.findLast((each) => (current.major === 0 ? sameMinor(each, current) : each.major === current.major)),
  why: `a new ${current.major === 0 ? "0.x" : "major"} version may break values: read its upgrade notes`,
});

/** Prereleases count only for a chart that is on one. */
export function stepsFrom(
  current: string | undefined,
  published: Published[],
  rule: StepRule,
): Omit<Versions, "source"> {
  const from = semver.parse(current);
  const all = published
    .flatMap(({ version }) => semver.parse(version) ?? [])
    .filter((each) => each.prerelease.length === 0 || (from?.prerelease.length && sameMinor(each, from)))
    .sort(semver.compareBuild);
  const newest = all.at(-1);
  if (!newest) throw new KeelsonError("No released version is published.");
  const deprecated = published.some((each) => each.deprecated && each.version === newest.raw);
  const newer = all.filter((each) => from && each.compare(from) > 0);
  const { safe, why } = from ? rule(from, newer) : { safe: undefined, why: "" };
  const notes = [
    deprecated && "the chart is deprecated",
    from && !all.some((each) => each.compare(from) === 0) && `${current} is not published`,
    newer.length > 0 && safe !== newest && why,
  ];
  return { current, safe: safe?.raw, newest: newest.raw, note: notes.filter(Boolean).join("; ") || undefined };
}

export async function outdatedChart(chart: ChartSpec, directory: string, rule = bySemver): Promise<Versions[]> {
  if (chart.path !== undefined) {
    const { name, version } = localChart(resolve(directory, chart.path));
    return [{ source: name, current: version, note: "a local chart" }];
  }
  const [source = "", digest] = (chart.name ?? "").split("@");
  const steps = stepsFrom(chart.version, await publishedVersions(chart, directory), rule);
  if (!digest) return [{ source, ...steps }];
  const pinned = chart.version
    ? "change the digest with the version"
    : "pinned by digest: set chart.version to compare";
  return [{ source, ...steps, note: [steps.note, pinned].filter(Boolean).join("; ") }];
}
