import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ConfigError, formatFault } from "../../components/config/faults.ts";
import { writeFiles } from "./project.ts";
import { run } from "./run.ts";
import { ROOT } from "./sandbox.ts";

const scratch = mkdtempSync(join(tmpdir(), "keelson-files-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** A directory with these files, which lasts until the process ends. */
export function directoryWith(files: Record<string, unknown> = {}) {
  const dir = mkdtempSync(join(scratch, "project-"));
  writeFiles(dir, files);
  return dir;
}

/** Runs the `keelson` command. */
export function keelson(args: string[], options: { cwd?: string; env?: NodeJS.ProcessEnv } = {}) {
  return run(process.execPath, [join(ROOT, "cli/main.ts"), ...args], options);
}

/** The faults that `read` throws, as they are printed. */
export function faultsOf(read: () => unknown): string[] {
  try {
    read();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    return error.faults.map(formatFault);
  }
  return assert.fail("Expected faults, but there were none.");
}

/** Asserts that each pattern matches one of the lines, and that there are no other lines. */
export function exactly(lines: string[], ...patterns: RegExp[]) {
  const all = lines.join("\n");
  for (const pattern of patterns)
    assert.ok(
      lines.some((line) => pattern.test(line)),
      `Expected ${pattern} in:\n${all}`,
    );
  assert.equal(lines.length, patterns.length, `Expected ${patterns.length} lines:\n${all}`);
}
