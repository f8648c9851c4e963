// Whether the copy of a tool on PATH will do.
import { execFile } from "node:child_process";
import { createReadStream, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { whichAll } from "../shell.mjs";

/** @param {string} version */
const ordinal = (version) => [0, 1, 2].reduce((sum, part) => sum * 10_000 + Number(version.split(".")[part] ?? 0), 0);

/**
 * @param {string} text Holds a version, as programs print it.
 * @param {[string, string?]} range
 */
export function isAccepted(text, [from, below]) {
  const [version] = text.match(/\d+\.\d+(\.\d+)?/) ?? [];
  return version !== undefined && ordinal(version) >= ordinal(from) && (!below || ordinal(version) < ordinal(below));
}

/**
 * A Go program records its linker flags, and so the version that was stamped into it.
 * @type {(file: string, variable: string) => Promise<string>}
 */
async function stampedVersion(file, variable) {
  const marker = `${variable}=`;
  let tail = Buffer.alloc(0);
  for await (const chunk of createReadStream(file, { highWaterMark: 2 ** 22 })) {
    const bytes = Buffer.concat([tail, chunk]);
    const at = bytes.indexOf(marker);
    const found = at < 0 ? "" : bytes.toString("latin1", at + marker.length, at + marker.length + 20);
    if (found.length === 20) return found;
    tail = bytes.subarray(-marker.length - 20);
  }
  return "";
}

/** @type {(tool: import("./pins.mjs").Tool, file: string) => Promise<string>} */
async function versionText({ versionArgs, go }, file) {
  if (realpathSync(file) === process.execPath) return process.version;
  if (!versionArgs) return go?.stamp ? stampedVersion(file, go.stamp) : "";
  // Asking must not make a tool look for updates or touch the user's settings.
  const home = mkdtempSync(join(tmpdir(), "keelson-probe-"));
  const env = { PATH: process.env.PATH, HOME: home, PULUMI_SKIP_UPDATE_CHECK: "true", GOTOOLCHAIN: "local" };
  try {
    return (await promisify(execFile)(file, versionArgs, { env, timeout: 60_000 })).stdout;
  } finally {
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** @param {import("./pins.mjs").Tool} tool */
export async function isOnPath(tool) {
  const [first, ...others] = tool.programs.map((program) => whichAll(program)[0]);
  if (!tool.accepts || !first || others.includes(undefined)) return false;
  return isAccepted(await versionText(tool, first).catch(() => ""), tool.accepts);
}
