// Changes that a running pod network does not survive.

import parse from "semver/functions/parse.js";
import { type Finding, refusal, warning } from "../../base/findings.ts";
import { some } from "../../base/words.ts";
import type { CniPlugin } from "../plugin.ts";
import type { Pool } from "./addresses.ts";
import { texts } from "./cidr.ts";

/** `cure` is what to state in order to keep the live setting. */
export function fixedSetting(what: string, live: unknown, wanted: unknown, cure: string): Finding[] {
  if (live === undefined || wanted === undefined || live === wanted) return [];
  const message =
    `${what} is ${live}, and this run would make it ${wanted}. It is fixed for the life of the network: ` +
    `running pods would be cut off. To keep it, ${cure}.`;
  return [refusal(message, "fixed-setting")];
}

/** Pools may be added. One that is in use may not go, nor be divided in another way. */
export function fixedPools(owner: string, live: Pool[], wanted: Pool[], sizeKey: (pool: Pool) => string): Finding[] {
  const successor = (pool: Pool) => wanted.find(({ range }) => range.text === pool.range.text);
  const listed = (pools: Pool[]) => some(texts(pools.map(({ range }) => range))) || "none";
  const dropped = live.every(successor)
    ? []
    : fixedSetting(`${owner} pool`, listed(live), listed(wanted), `list ${listed(live)} in podCidr`);
  const resized = live.flatMap((pool) =>
    fixedSetting(
      `The block size of ${owner} pool ${pool.range.text}`,
      pool.blockSize,
      successor(pool)?.blockSize,
      `set ${sizeKey(pool)} to ${pool.blockSize}`,
    ),
  );
  return [...dropped, ...resized];
}

interface Versions {
  plugin: CniPlugin;
  wanted: string | undefined;
  live: string | undefined;
  /** Set while an upgrade has not reached every node: the version that it started from. */
  unfinishedFrom?: string | undefined;
}

export function versionFindings({ plugin, ...versions }: Versions): Finding[] {
  const [wanted, live, origin] = [versions.wanted, versions.live, versions.unfinishedFrom].map((text) => parse(text));
  if (!wanted || !live || wanted.compare(live) === 0) return [];
  if (origin && wanted.compare(origin) === 0)
    return [
      warning(`${plugin.name} ${versions.live} never became ready, and this run goes back to ${versions.wanted}.`),
    ];
  if (wanted.compare(live) < 0) {
    const message =
      `${plugin.name} ${versions.live} is installed, and this run would downgrade it to ${versions.wanted}. ` +
      `An older agent may not read the state that a newer one left. Use chart version "${versions.live}" or later.`;
    return [refusal(message, "downgrade")];
  }
  const from = origin && origin.compare(live) < 0 ? origin : live;
  if (!plugin.oneMinorAtATime || (wanted.major === from.major && wanted.minor <= from.minor + 1)) return [];
  const message =
    `${plugin.name} ${from} is running, and ${wanted} skips a minor version. It upgrades one at a time: ` +
    `bring the latest ${from.major}.${from.minor + 1} release up first.`;
  return [refusal(message, "skip-minor")];
}

/** A node that missed an upgrade would skip that minor version when it returns. Takes each such node's version. */
export function strandedFindings(
  plugin: CniPlugin,
  { wanted, live }: Omit<Versions, "plugin">,
  stranded: Map<string, string>,
): Finding[] {
  const [next, now] = [parse(wanted), parse(live)];
  if (!next || !now || next.minor <= now.minor) return [];
  const behind = [...stranded].filter(([, version]) => (parse(version)?.minor ?? now.minor) < now.minor);
  const message =
    `Unreachable nodes missed an upgrade of ${plugin.name}, and with ${wanted} would skip a minor version: ` +
    `${some(behind.map(([node, version]) => `${node} (${version})`))}. Bring them back first, or delete them from the cluster.`;
  return behind.length > 0 ? [refusal(message, "skip-minor")] : [];
}

/** The tag of an image, if it is a version. */
export function versionOfImage(image: string | undefined): string | undefined {
  return /:(v?\d+\.\d+\.\d+[\w.-]*)(@|$)/.exec(image ?? "")?.[1];
}
