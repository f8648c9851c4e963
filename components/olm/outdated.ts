// The newer versions of an operator in its catalog, for `keelson outdated`.
import type { Versions } from "../addon/kind.ts";
import { KeelsonError } from "../base/errors.ts";
import type { View } from "../kube/view.ts";
import { type Channel, listPackages, type PackageManifest, readNamespace, SUBSCRIPTION } from "./kinds.ts";
import { StackOperators } from "./preflight/operators.ts";
import { chooseCatalog } from "./rules/catalog-choice.ts";
import { channelOf, headOf, lookUp } from "./rules/package-manifests.ts";
import { installedCsv, subscriptionsTo } from "./rules/status.ts";
import { compareReleases, csvRelease, isBelow, type Release } from "./rules/versions.ts";
import { approvalOf, type OperatorSpec } from "./schema.ts";

/** OLM walks a channel's upgrade path by itself, so the channel's head is the safe step. Another channel is a decision. */
export function stepsIn(
  manifest: PackageManifest,
  channel: Channel,
  release: Release | undefined,
  held: boolean,
): Versions {
  const { packageName, channels = [], deprecation } = manifest.status;
  const current = release && (lookUp(release, channels) ?? release);
  const head = headOf(channel);
  const best = channels.reduce((most, each) => (isBelow(headOf(most), headOf(each)) ? each : most), channel);
  const onChannel = current && lookUp(current, [channel]);
  const safe = isBelow(current, head) ? head?.version : undefined;
  const notes = [
    (deprecation ?? channel.deprecation) && `deprecated: ${(deprecation ?? channel.deprecation)?.message}`,
    !current && "not installed",
    safe && !held && "OLM upgrades it by itself",
    current &&
      !onChannel &&
      channel.entries &&
      compareReleases(current, head) !== 0 &&
      `channel ${channel.name} does not list the current version`,
    best !== channel && `the newest is in channel ${best.name}`,
  ];
  return {
    source: `${packageName} (${channel.name})`,
    current: current?.version ?? current?.csv,
    safe,
    newest: headOf(best)?.version ?? best.currentCSV,
    note: notes.filter(Boolean).join("; ") || undefined,
  };
}

export async function outdatedOperator(addon: string, spec: OperatorSpec, read: View): Promise<Versions[]> {
  const { package: name = addon, namespace, csv, version } = spec;
  if (!(await read.client.serves(SUBSCRIPTION))) throw new KeelsonError("The cluster has no OLM to ask.");
  const [ns, catalogs] = await Promise.all([readNamespace(read, namespace), new StackOperators().readCatalogs(read)]);
  const [live] = subscriptionsTo(ns, name);
  const installed = live && installedCsv(ns, live);
  const isStated = spec.catalog !== undefined || spec.catalogNamespace !== undefined;
  const source =
    live && !isStated
      ? { catalog: live.spec.source, catalogNamespace: live.spec.sourceNamespace }
      : chooseCatalog(spec, catalogs);
  const listed = source
    ? await listPackages(read, { name: source.catalog, namespace: source.catalogNamespace }, name)
    : [];
  if (!Array.isArray(listed)) throw listed;
  const [manifest] = listed;
  if (!manifest)
    throw new KeelsonError(`The cluster has no catalog ${source ? `${source.catalog} ` : ""}that offers ${name}.`);
  const channelName = spec.channel ?? live?.spec.channel;
  const channel = channelOf(manifest, channelName);
  if (!channel) throw new KeelsonError(`${name} has no channel ${channelName ?? "by default"}. Set channel.`);
  const held = approvalOf(spec) === "Manual";
  const pin = (csv ?? version) ? { csv, version } : undefined;
  const running = installed && csvRelease(installed);
  return [stepsIn(manifest, channel, held ? (pin ?? running) : (running ?? pin), held)];
}
