// Downloads from a tool's upstream. KEELSON_RELEASES names a mirror of their sites, or is `off`.
import { createHash } from "node:crypto";
import { createWriteStream, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { runQuietly } from "./run.mjs";

/** The checksums are small and come first, so a machine without the internet finds out quickly. */
const CHECKSUMS_TIMEOUT_MS = 8_000;
const STALL_TIMEOUT_MS = 60_000;

/** @type {(url: string, signal: AbortSignal) => Promise<Response>} */
async function get(url, signal) {
  const mirror = process.env.KEELSON_RELEASES?.replace(/\/$/, "");
  const address = mirror ? url.replace("https:/", () => mirror) : url;
  const response = await fetch(address, { signal }).catch((error) => {
    throw new Error(
      `${new URL(address).host} is out of reach (${error.cause?.code ?? error.cause?.message ?? error.message})`,
    );
  });
  if (!response.ok) throw new Error(`${address} answered ${response.status}`);
  return response;
}

/**
 * Reads a lone digest, the output of sha256sum, or GitHub's description of a release.
 * @param {string} text
 * @param {string} file
 * @returns {string | undefined}
 */
export function checksumOf(text, file) {
  if (text.trimStart().startsWith("{")) {
    const asset = JSON.parse(text).assets?.find((/** @type {{ name: string }} */ { name }) => name === file);
    return asset?.digest?.replace("sha256:", "");
  }
  const rows = text
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+\*?/));
  const [digest = ""] = rows.find(([, name]) => (name ? basename(name) === file : rows.length === 1)) ?? [];
  return /^[0-9a-f]{64}$/i.test(digest) ? digest.toLowerCase() : undefined;
}

/** @type {(download: import("./pins.mjs").Download, file: string, progress: (text: string) => void) => Promise<void>} */
async function downloadVerified({ url, checksums }, file, progress) {
  const published = await get(checksums, AbortSignal.timeout(CHECKSUMS_TIMEOUT_MS));
  const expected = checksumOf(await published.text(), basename(url));
  if (!expected) throw new Error(`${checksums} has no SHA-256 for ${basename(url)}`);

  const stalled = new AbortController();
  const watchdog = setTimeout(() => stalled.abort(new Error("the download stalled")), STALL_TIMEOUT_MS);
  const hash = createHash("sha256");
  async function* chunks() {
    let bytes = 0;
    for await (const chunk of (await get(url, stalled.signal)).body ?? []) {
      watchdog.refresh();
      hash.update(chunk);
      bytes += chunk.length;
      progress(`${Math.round(bytes / 1e6)} MB of ${basename(url)}`);
      yield chunk;
    }
  }
  await pipeline(chunks, createWriteStream(file, { mode: 0o755 })).finally(() => clearTimeout(watchdog));
  const actual = hash.digest("hex");
  if (actual !== expected)
    throw new Error(`${basename(url)} has SHA-256 ${actual}, but upstream published ${expected}`);
}

/** @type {import("./provide.mjs").Install} */
export async function fromRelease({ release = [], programs }, dir, progress) {
  for (const [index, download] of release.entries()) {
    const file = join(dir, download.within ? "archive.tar.gz" : (programs[index] ?? ""));
    await downloadVerified(download, file, progress);
    if (!download.within) continue;
    await runQuietly("tar", ["-xzf", file, "--no-same-owner"], { cwd: dir });
    rmSync(file);
  }
  return join(dir, release[0]?.within ?? ".");
}
