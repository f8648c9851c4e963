import { hash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, extname, join } from "node:path";
import { z } from "zod";
import { refuse } from "./faults.ts";
import { outputOf } from "./programs.ts";

const FETCH = join(import.meta.dirname, `fetch${extname(import.meta.filename)}`);

export const sha256 = z.string().regex(/^[0-9a-fA-F]{64}$/, "must be a SHA-256 checksum: 64 hexadecimal digits");

export function isUrl(text: string): boolean {
  return /^https?:$/.test(URL.parse(text)?.protocol ?? "");
}

export const downloadSchema = z.strictObject({
  url: z.string().refine(isUrl, "must be an http or https URL").describe("Where the file is."),
  sha256: sha256
    .optional()
    .describe("Its checksum. Without one it is refused, and the refusal prints the line to paste."),
});

export type Download = z.output<typeof downloadSchema>;

/** Without the login and the query, which may be credentials. */
export function urlText(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

/** By URL too: a new version in the URL, beside the old checksum, must not be served the old file. */
function cacheFile(url: string, checksum: string): string {
  const { KEELSON_CACHE, XDG_CACHE_HOME } = process.env;
  const cache = KEELSON_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "keelson");
  return join(cache, "downloads", `${checksum}-${hash("sha256", url).slice(0, 16)}`);
}

function store(file: string, bytes: Buffer): void {
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    const partial = `${file}.${randomUUID()}`;
    writeFileSync(partial, bytes, { mode: 0o600 });
    renameSync(partial, file);
  } catch {
    // With a read-only home, each run downloads again.
  }
}

function entryText(url: string, checksum: string): string {
  const printable = new URL(url).href === urlText(url);
  return printable ? `- { url: ${JSON.stringify(url)}, sha256: "${checksum}" }` : `sha256: "${checksum}"`;
}

/**
 * A file from the cache, or else from its URL. `lineFor` gives what the user must write to accept a checksum.
 * Throws a ConfigError.
 */
export function download(
  { url, sha256: stated }: Download,
  lineFor = (checksum: string): string => entryText(url, checksum),
): Buffer {
  const { username, password } = new URL(url);
  if (username || password) refuse(`${urlText(url)} is given with a login; keep a private file in the project instead`);
  const expected = stated?.toLowerCase();
  const file = expected && cacheFile(url, expected);
  const cached = file && existsSync(file) && readFileSync(file);
  if (cached && hash("sha256", cached) === expected) return cached;

  const failure = `${urlText(url)} cannot be downloaded (without a network, keep the file in the project)`;
  const env = { NODE_USE_ENV_PROXY: "1", NODE_NO_WARNINGS: "1" };
  const bytes = outputOf(process.execPath, [FETCH], { failure, input: url, env }) ?? refuse(failure);
  const actual = hash("sha256", bytes);
  if (!file)
    refuse(`${urlText(url)} has no sha256, so it could change unseen. If you trust it, write: ${lineFor(actual)}`);
  if (actual !== expected) {
    refuse(
      `${urlText(url)} does not have the sha256 ${expected}, so it is not the file that was pinned. ` +
        `If you changed the URL or trust the new content, write: ${lineFor(actual)}`,
    );
  }
  store(file, bytes);
  return bytes;
}
