// Which bundle operator-controller picks for a ClusterExtension.
import semver from "semver";
import type { KubeObject } from "../api.ts";
import type { Bundle, Entry, Package, Packages } from "../olm/catalog/model.ts";

/** A failure that the controller reports in the condition Progressing. */
export class Failure extends Error {}

export interface Source {
  name: string;
  priority: number;
  /** Undefined while it is not served. */
  packages: Packages | undefined;
}

export interface Installed {
  name: string;
  version: string;
}

const DEPENDENCIES = ["olm.package.required", "olm.gvk.required", "olm.constraint"];

/** Pre-releases count only where the range names one. */
const inRange = (version: string, range: string): boolean =>
  semver.satisfies(version, range.replaceAll(",", " "), { includePrerelease: /\d-\w/.test(range) });

function follows({ bundle, replaces, skips = [], skipRange }: Entry, { name, version }: Installed): boolean {
  const skipped = skipRange !== undefined && semver.satisfies(version, skipRange, { includePrerelease: true });
  return bundle.version === version || replaces === name || skips.includes(name) || skipped;
}

function bestIn(known: Package, wanted: KubeObject, installed?: Installed): Bundle | undefined {
  const isFree = !installed || wanted.upgradeConstraintPolicy === "SelfCertified";
  return known.channels
    .filter(({ name }) => !wanted.channels?.length || wanted.channels.includes(name))
    .flatMap(({ entries }) => entries)
    .filter(
      (entry) =>
        (isFree || follows(entry, installed)) && (!wanted.version || inRange(entry.bundle.version, wanted.version)),
    )
    .map(({ bundle }) => bundle)
    .sort((a, b) => Number(!!a.deprecation) - Number(!!b.deprecation) || semver.compareBuild(b.version, a.version))[0];
}

function unresolved({ packageName, version, channels }: KubeObject, rivals: string[], installed?: Installed): Failure {
  const parts = [
    installed && `error upgrading from currently installed version "${installed.version}":`,
    `${rivals.length > 0 ? "found bundles" : "no bundles found"} for package "${packageName}"`,
    version && `matching version "${version}"`,
    channels?.length && `in channels [${channels.join(" ")}]`,
    rivals.length > 0 && `in multiple catalogs with the same priority [${rivals.sort().join(" ")}]`,
  ];
  return new Failure(parts.filter(Boolean).join(" "));
}

/** `wanted` is the extension's `spec.source.catalog`, and `sources` are the available catalogs that it selects. */
export function resolve(
  wanted: KubeObject,
  sources: Source[],
  installed?: Installed,
): { bundle: Bundle; known: Package } {
  const found = sources
    .flatMap(({ name, priority, packages }) => {
      const failure = `error getting package "${wanted.packageName}" from catalog "${name}"`;
      if (!packages) throw new Failure(`error walking catalogs: ${failure}: catalog "${name}" is not being served`);
      const known = packages.get(wanted.packageName);
      const bundle = known && bestIn(known, wanted, installed);
      return bundle ? [{ name, priority, bundle, known }] : [];
    })
    .sort((a, b) => b.priority - a.priority);
  const [best, second] = found;
  if (!best || best.priority === second?.priority)
    throw unresolved(
      wanted,
      found.map(({ name }) => name),
      installed,
    );
  const dependency = best.bundle.properties.find(({ type }) => DEPENDENCIES.includes(type));
  if (!dependency) return best;
  const bundle = `bundle "${best.bundle.name}"`;
  throw new Failure(
    `validating ${bundle}: ${bundle} has a dependency declared via property "${dependency.type}" which is currently not supported`,
  );
}
