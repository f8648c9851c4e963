// The files that a run needs for a while, and leaves none of.
import { existsSync, lstatSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { sameVersion } from "./rules/takeover.ts";
import { bareNameOf, type ChartSpec, ociDigestOf } from "./schema.ts";

const pending = new Set<string>();

export function removeTemporary(path: string): void {
  rmSync(path, { recursive: true, force: true });
  pending.delete(path);
}

process.once("exit", () => pending.forEach(removeTemporary));

/** It goes when the program ends, if not before. */
export function temporary(path: string): string {
  pending.add(path);
  return path;
}

/** Only this user can read it. */
export function temporaryDirectory(): string {
  return temporary(mkdtempSync(join(tmpdir(), "keelson-helm-")));
}

/** The provider unpacks every chart that it downloads for a rendering into such a directory, and leaves it there. */
export function listDownloads(): string[] {
  return readdirSync(tmpdir()).filter((name) => /^helm\d+$/.test(name));
}

function holdsChart(directory: string, chart: ChartSpec): boolean {
  const file = join(directory, bareNameOf(chart), "Chart.yaml");
  const owner = lstatSync(directory, { throwIfNoEntry: false })?.uid;
  if (owner !== (process.getuid?.() ?? owner) || !existsSync(file)) return false;
  // Helm makes an empty directory that is named as the address ends.
  const pinned = readdirSync(directory).find((name) => name.includes("@sha256:"));
  if (pinned || ociDigestOf(chart)) return pinned === basename(chart.name ?? "");
  return sameVersion(/^version: *["']?([^\s"']+)/m.exec(readFileSync(file, "utf8"))?.[1], chart.version);
}

/**
 * Takes over the chart that the provider has downloaded since `before` was listed, and gives its path. If two
 * directories fit, another run on this machine is using one of them, so both are left alone.
 */
export function claimDownload(chart: ChartSpec, before: string[]): string | undefined {
  const added = listDownloads().filter((name) => !before.includes(name));
  try {
    const [found, rival] = added.map((name) => join(tmpdir(), name)).filter((path) => holdsChart(path, chart));
    if (!found || rival) return undefined;
    const path = join(temporaryDirectory(), bareNameOf(chart));
    renameSync(join(found, bareNameOf(chart)), path);
    removeTemporary(found);
    return path;
  } catch (error) {
    // Another run has claimed its own in the meantime.
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}
