// A package's upgrade graph, and the path along it to the version that the stack wants.
import semver from "semver";
import { type Finding, refusal, warning } from "../../base/findings.ts";
import { some } from "../../base/words.ts";
import { suggest } from "../../config/suggest.ts";
import { GUARD, type Wanted } from "./extension.ts";

export interface Api {
  group: string;
  version: string;
  kind: string;
}

export interface Bundle {
  name: string;
  version: string;
  /** The kinds that it provides, as far as the catalog's author listed them. */
  apis: Api[];
  /** Why OLM v1 cannot install it. */
  unsupported?: string | undefined;
}

export interface ChannelEntry {
  name: string;
  replaces?: string;
  skips?: string[];
  skipRange?: string;
}

export interface Package {
  name: string;
  defaultChannel: string;
  channels: Map<string, ChannelEntry[]>;
  bundles: Map<string, Bundle>;
  deprecations: { reference: { schema: string; name?: string }; message: string }[];
}

export type Release = Pick<Bundle, "name" | "version">;

export interface Path {
  /** The bundles to install in turn. Empty when the installed one stays. */
  hops: Bundle[];
  selfCertified?: boolean;
  findings: Finding[];
}

export const isExact = (version: string | undefined): version is string => semver.valid(version) !== null;

/** As OLM compares a pin: build metadata does not count. */
export const isSameVersion = (a: string | undefined, b: string | undefined): boolean =>
  isExact(a) && isExact(b) && semver.eq(a, b);

/** Catalogs use pre-release parts for build dates, so these count like any other version. */
export const fits = (version: string, range = "*"): boolean =>
  semver.satisfies(version, range, { includePrerelease: true });

const newestFirst = (a: Release, b: Release): number => semver.compareBuild(b.version, a.version);

function deprecationOf(known: Package, schema: string, name?: string): string | undefined {
  return known.deprecations.find(
    ({ reference }) => reference.schema === schema && (reference.name || undefined) === name,
  )?.message;
}

/** OLM's order: the highest version, unless that is deprecated and another is not. */
function best<T extends Release>(known: Package, releases: T[]): T[] {
  const rank = ({ name }: Release) => Number(deprecationOf(known, "olm.bundle", name) !== undefined);
  return releases.toSorted((a, b) => rank(a) - rank(b) || newestFirst(a, b));
}

function bundlesIn(known: Package, channels: string[]): Bundle[] {
  const names = new Set(channels.flatMap((channel) => known.channels.get(channel) ?? []).map(({ name }) => name));
  return [...names].flatMap((name) => known.bundles.get(name) ?? []).sort(newestFirst);
}

export const newestBundle = (known: Package): Bundle | undefined => bundlesIn(known, [...known.channels.keys()])[0];

function follows({ replaces, skips, skipRange }: ChannelEntry, from: Release): boolean {
  return replaces === from.name || !!skips?.includes(from.name) || (!!skipRange && fits(from.version, skipRange));
}

/** The shortest path to each bundle that an upgrade can reach, by the bundle's name. */
export function pathsFrom(known: Package, channels: string[], from: Release): Map<string, Bundle[]> {
  const entries = channels.flatMap((channel) => known.channels.get(channel) ?? []);
  const paths = new Map<string, Bundle[]>([[from.name, []]]);
  for (const path of paths.values()) {
    const last = path.at(-1) ?? from;
    const next = entries
      .filter((entry) => !paths.has(entry.name) && follows(entry, last))
      .flatMap(({ name }) => known.bundles.get(name) ?? [])
      .filter((bundle) => !bundle.unsupported && semver.gte(bundle.version, last.version));
    for (const bundle of best(known, next)) paths.set(bundle.name, [...path, bundle]);
  }
  return paths;
}

function channelsWith(known: Package, version: string | undefined): string[] {
  return [...known.channels.keys()].filter((channel) =>
    bundlesIn(known, [channel]).some((each) => fits(each.version, version)),
  );
}

/** OLM itself would take the highest version of any channel, release candidates included. */
function channelsFor(known: Package, { channel, version }: Pick<Wanted, "channel" | "version">): string[] {
  if (channel) return [channel];
  const offering = isExact(version) ? channelsWith(known, version) : [];
  return offering.length === 0 || offering.includes(known.defaultChannel) ? [known.defaultChannel] : offering;
}

const refused = (message: string): Path => ({ hops: [], findings: [refusal(message)] });

function notOffered(known: Package, channels: string[], version: string | undefined): Path {
  const elsewhere = channelsWith(known, version);
  const offered = bundlesIn(known, channels).map((each) => each.version);
  const cure = elsewhere.length > 0 ? `It is in ${some(elsewhere)}: set channel.` : `It has ${some(offered, 10)}.`;
  return refused(`The channel ${channels.join(", ")} of ${known.name} has no version ${version ?? "at all"}. ${cure}`);
}

function withDeprecations(known: Package, channels: string[], path: Path, version: Release): Path {
  const notices = [
    deprecationOf(known, "olm.package"),
    ...channels.map((channel) => deprecationOf(known, "olm.channel", channel)),
    deprecationOf(known, "olm.bundle", version.name),
  ].flatMap((message) => (message ? [warning(`Deprecated: ${message.trim()}`)] : []));
  return { ...path, findings: [...path.findings, ...notices] };
}

function offGraph(
  known: Package,
  channels: string[],
  installed: Release,
  target: Bundle,
  paths: Map<string, Bundle[]>,
): Path {
  const reachable = [...paths.values()].flatMap((path) => path.slice(-1)).sort(newestFirst);
  const blocked = bundlesIn(known, channels).find(
    ({ version, unsupported }) =>
      unsupported && semver.gt(version, installed.version) && semver.lt(version, target.version),
  );
  const problem = semver.lt(target.version, installed.version)
    ? `${known.name} runs ${installed.version}, and ${target.version} is older. Operators seldom support a downgrade. Set version to ${installed.version}.`
    : [
        `The channel ${channels.join(", ")} has no upgrade path from ${known.name} ${installed.version} to ${target.version}.`,
        blocked && `${blocked.version} cannot be installed: ${blocked.unsupported}.`,
        reachable.length > 0
          ? `It leads to ${some(reachable.map(({ version }) => version))}.`
          : `Upgrade along a channel that has ${installed.version} first, or use a catalog that has the versions between.`,
      ]
        .filter(Boolean)
        .join(" ");
  return { hops: [target], selfCertified: true, findings: [refusal(problem, GUARD.skipUpgradeGraph)] };
}

/** `installed` is unset for a first install. */
export function findPath(known: Package, wanted: Pick<Wanted, "channel" | "version">, installed?: Release): Path {
  const { channel, version } = wanted;
  if (channel && !known.channels.has(channel))
    return refused(
      `${known.name} has no channel "${channel}". ${suggest(channel, [...known.channels.keys()], "channels")}`,
    );
  const channels = channelsFor(known, wanted);
  const offered = best(
    known,
    bundlesIn(known, channels).filter((each) => fits(each.version, version)),
  );
  const paths = installed ? pathsFrom(known, channels, installed) : new Map<string, Bundle[]>();
  const isInstalled = (each: Release) => isSameVersion(each.version, installed?.version);
  const reached = offered.find((each) => paths.has(each.name) || isInstalled(each));
  if (reached) {
    const hops = isInstalled(reached) ? [] : (paths.get(reached.name) ?? []);
    return withDeprecations(known, channels, { hops, findings: [] }, reached);
  }
  // It came from another channel, and the stack does not ask it to leave that.
  const kept = !channel && installed && fits(installed.version, version) && known.bundles.get(installed.name);
  if (kept) return withDeprecations(known, [], { hops: [], findings: [] }, kept);

  const [target] = offered;
  if (!target) return notOffered(known, channels, version);
  if (target.unsupported)
    return refused(
      `OLM v1 cannot install ${known.name} ${target.version}: ${target.unsupported}. Install it under keelson:operators, with OLM v0.`,
    );
  const path = installed ? offGraph(known, channels, installed, target, paths) : { hops: [target], findings: [] };
  return withDeprecations(known, channels, path, target);
}

/** The kinds that `from` provides and the last hop does not. A bundle that lists none at all tells nothing. */
export function droppedApis(from: Bundle | undefined, hops: Bundle[]): Api[] {
  const provides = ({ apis }: Bundle, api: Api) =>
    apis.length === 0 || apis.some(({ group, kind }) => group === api.group && kind === api.kind);
  const last = hops.at(-1);
  return from?.apis.filter((api) => last && !provides(last, api)) ?? [];
}
