import type { Channel, PackageManifest } from "../kinds.ts";
import { isSameRelease, type Release } from "./versions.ts";

/** Where an operator comes from, and what the package server says of that catalog. */
export interface ChosenCatalog {
  catalog: string;
  catalogNamespace: string;
  /** Empty when the package server has nothing to say, or nothing that will still hold. */
  manifests: PackageManifest[];
  /** The catalog does not serve yet what it will once the operator's turn comes. */
  pending: boolean;
  /** This run gives the catalog another image. */
  changing: boolean;
}

export function manifestOf({ manifests }: Pick<ChosenCatalog, "manifests">, name: string): PackageManifest | undefined {
  return manifests.find(({ status }) => status.packageName === name);
}

/** Without a name, the default channel. */
export function channelOf(manifest: PackageManifest | undefined, name: string | undefined): Channel | undefined {
  return manifest?.status.channels?.find((channel) => channel.name === (name || manifest.status.defaultChannel));
}

export function headOf(channel: Channel | undefined): Release | undefined {
  return channel && { csv: channel.currentCSV, version: channel.currentCSVDesc?.version };
}

/** Newest first. */
export function releasesOf(channel: Channel | undefined): Release[] {
  const head = headOf(channel);
  return channel?.entries?.map(({ name, version }) => ({ csv: name, version })) ?? (head ? [head] : []);
}

/** Completes a release that is known by its name or its version alone. */
export function lookUp(release: Release, channels: (Channel | undefined)[]): Release | undefined {
  return channels.flatMap(releasesOf).find((each) => isSameRelease(each, release));
}
