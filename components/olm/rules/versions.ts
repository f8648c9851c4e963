import semver from "semver";
import type { Csv } from "../kinds.ts";

/** One release of an operator, as far as it is known. A CSV's name says nothing of its version. */
export interface Release {
  csv?: string | undefined;
  version?: string | undefined;
}

export function csvRelease(csv: Csv): Release {
  return { csv: csv.metadata.name, version: csv.spec.version };
}

/** Negative when `a` is the older. Undefined when either version is not known. */
export function compareReleases(a: Release | undefined, b: Release | undefined): number | undefined {
  const [first, second] = [semver.parse(a?.version), semver.parse(b?.version)];
  return first && second ? semver.compareBuild(first, second) : undefined;
}

export function isBelow(a: Release | undefined, b: Release | undefined): boolean {
  return (compareReleases(a, b) ?? 0) < 0;
}

/** Names decide where both have one, since two CSVs can share a version. */
export function isSameRelease(a: Release | undefined, b: Release | undefined): boolean {
  if (a?.csv !== undefined && b?.csv !== undefined) return a.csv === b.csv;
  return a?.version !== undefined && a.version === b?.version;
}

/** OLM's ranges, unlike npm's, take prereleases in. One that cannot be read is not satisfied. */
export function isInRange(version: string | undefined, range: string): boolean {
  return version !== undefined && semver.satisfies(version, range, { includePrerelease: true });
}

export function releaseText({ csv, version }: Release): string {
  if (csv !== undefined && version !== undefined) return `${version} (${csv})`;
  return version ?? csv ?? "the channel's head";
}
