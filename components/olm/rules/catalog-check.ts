import { type Finding, refusal, warning } from "../../base/findings.ts";
import { some } from "../../base/words.ts";
import { suggest } from "../../config/suggest.ts";
import type { PackageManifest } from "../kinds.ts";
import { GUARD } from "./decisions.ts";
import { modeFault } from "./groups.ts";
import { type Intent, statedRelease } from "./intent.ts";
import { headOf, lookUp, manifestOf, releasesOf } from "./package-manifests.ts";
import { downgradeText, jumpText } from "./pins.ts";
import { trueCondition } from "./status.ts";
import { csvRelease, isBelow, type Release, releaseText } from "./versions.ts";

const MOST_LISTED = 12;

/** The release that the catalog has to hold for this intent. */
function needed({ entry, annotation, csv, live, spec }: Intent): Release | undefined {
  if (annotation.pin || csv) return annotation.pin;
  return live?.status?.installedCSV && spec.startingCSV ? { csv: spec.startingCSV } : statedRelease(entry.spec);
}

function releaseFault(intent: Intent, manifest: PackageManifest): string | undefined {
  const { channel, entry } = intent;
  const release = needed(intent);
  if (!release || !channel?.entries || lookUp(release, [channel])) return undefined;
  const elsewhere = (manifest.status.channels ?? [])
    .filter((other) => lookUp(release, [other]))
    .map(({ name }) => name);
  // OLM searches every channel for a Subscription that names none.
  if (elsewhere.length > 0 && !intent.spec.channel) return undefined;
  const key = entry.spec.version === undefined ? "csv" : "version";
  const other = elsewhere.length > 0 ? ` It is in ${elsewhere.join(" and ")}: set channel.` : "";
  const choices = releasesOf(channel).flatMap((each) => each[key] ?? []);
  return `Channel ${channel.name} of ${entry.package} does not hold ${releaseText(release)}.${other} The choices for ${key} there are ${some(choices, MOST_LISTED)}.`;
}

/** What the package server has against an intent. */
export function catalogFault(intent: Intent): string | undefined {
  const { entry, source, channel, spec, target } = intent;
  if (source.manifests.length === 0) return undefined;
  const manifest = manifestOf(source, entry.package);
  if (!manifest) {
    const packages = source.manifests.map(({ status }) => status.packageName).sort();
    return `Catalog ${source.catalog} has no package "${entry.package}". ${suggest(entry.package, packages, "packages")}`;
  }
  if (!channel) {
    const channels = (manifest.status.channels ?? []).map(({ name }) => `"${name}"`);
    return `${entry.package} has no channel "${spec.channel}". Its channels are ${some(channels, MOST_LISTED)}; the default is "${manifest.status.defaultChannel}".`;
  }
  // The package server tells the install modes of a channel's head only.
  const mode = target && modeFault(channel.currentCSVDesc, entry.spec.namespace, entry.spec.targetNamespaces ?? []);
  return releaseFault(intent, manifest) ?? (mode && `${channel.currentCSV} ${mode}`);
}

/** OLM has found a CSV in this catalog that is newer than any that the package server knows. */
function isStale({ source, entry, live, csv, channel, edit }: Intent): boolean {
  const current = live?.status?.currentCSV;
  if (!current || live.spec.source !== source.catalog) return false;
  if (lookUp({ csv: current }, manifestOf(source, entry.package)?.status.channels ?? [])) return false;
  return (
    current !== live.status?.installedCSV || (edit !== "source" && isBelow(headOf(channel), csv && csvRelease(csv)))
  );
}

function checkPin({ entry, live, csv, channel, annotation: { pin }, edit }: Intent): Finding[] {
  if (!pin || !csv) return [];
  const installed = csvRelease(csv);
  if (isBelow(pin, installed)) return [refusal(downgradeText(entry.package, installed, pin))];
  const offered = edit === "source" ? undefined : live?.status?.currentCSV;
  const hop = offered ? lookUp({ csv: offered }, [channel]) : undefined;
  if (!hop || !isBelow(installed, pin) || !isBelow(pin, hop)) return [];
  return [refusal(jumpText(entry.package, installed, hop, pin), GUARD.catalogCheck)];
}

export function deprecations({ source, entry, live, csv, channel, target }: Intent): string[] {
  const name = target?.csv ?? csv?.metadata.name;
  const notices = [
    [`package ${entry.package}`, manifestOf(source, entry.package)?.status.deprecation],
    [`channel ${channel?.name}`, channel?.deprecation],
    [name, channel?.entries?.find((each) => each.name === name)?.deprecation],
  ] as const;
  const told = notices.flatMap(([what, notice]) => (notice ? [`${what} is deprecated: ${notice.message.trim()}`] : []));
  const condition = live && trueCondition(live, "Deprecated");
  return told.length === 0 && condition ? [`deprecated: ${condition.message}`] : told;
}

/** Catches what would block the namespace, before a Subscription can. What is live and unchanged only warns. */
export function checkAgainstCatalog(intent: Intent): Finding[] {
  const findings = checkPin(intent);
  const fault = catalogFault(intent);
  if (fault && findings.length === 0) {
    if (intent.live && !intent.target && intent.edit !== "source") {
      findings.push(warning(`${fault} It is installed, and stays as it is, but could not be installed again.`));
    } else if (isStale(intent)) {
      findings.push(warning(`${fault} The package server is out of date, so this is only a warning.`));
    } else {
      findings.push(refusal(fault, GUARD.catalogCheck));
    }
  }
  return [...findings, ...deprecations(intent).map(warning)];
}
