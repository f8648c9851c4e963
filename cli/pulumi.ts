// Runs the Pulumi CLI for a command that reads its JSON.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { KeelsonError, messageOf } from "../components/base/errors.ts";
import { missingPath } from "../components/config/files.ts";

export const RUN_OPTIONS = {
  stack: { type: "string", short: "s", placeholder: "NAME", help: "The stack. Default: the selected one." },
  project: { type: "string", short: "C", placeholder: "DIR", help: "Where to run Pulumi." },
  refresh: { type: "boolean", help: "Also look for hand edits to objects." },
} as const;

export interface Run {
  stack?: string | undefined;
  project?: string | undefined;
  refresh?: boolean | undefined;
}

export interface Ending {
  /** Why it failed, in Pulumi's own words if it had any. Undefined after a success. */
  failure: string | undefined;
  interrupted: boolean;
}

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** Under npx one Ctrl-C arrives twice, from the terminal and from npm, and a second one makes Pulumi stop at once. */
const SAME_KEYPRESS_MS = 500;

/** What a program cannot set for itself. The environment overrides these. */
function fasterSettings(project = "."): NodeJS.ProcessEnv {
  const modules = resolve(project, "node_modules");
  return {
    PULUMI_PARALLEL: String(Math.max(32, 4 * availableParallelism())),
    PULUMI_PARALLEL_DIFF: "true",
    // The same place as in providers.cjs. Set from here, it also serves Pulumi's SDK, which loads first.
    ...(existsSync(modules) && { NODE_COMPILE_CACHE: join(modules, ".cache", "keelson") }),
  };
}

export async function runPulumi(
  args: string[],
  { stack, project, refresh }: Run,
  env: NodeJS.ProcessEnv,
  onLine: (line: string) => void,
): Promise<Ending> {
  if (project !== undefined && !existsSync(project)) throw new KeelsonError(missingPath(project, "."));
  const flags = [...(stack === undefined ? [] : [`--stack=${stack}`]), ...(refresh ? ["--refresh"] : [])];
  // In a process group of its own, Pulumi gets each signal once, from here. Windows has only the console's Ctrl-C.
  const detached = process.platform !== "win32";
  const pulumi = spawn("pulumi", [...args, "--json", "--non-interactive", "--color=never", ...flags], {
    cwd: project,
    env: { ...fasterSettings(project), ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
    detached,
  });
  let signalledAt = 0;
  function forward(signal: NodeJS.Signals): void {
    if (detached && Date.now() - signalledAt > SAME_KEYPRESS_MS) pulumi.kill(signal === "SIGINT" ? signal : "SIGTERM");
    signalledAt = Date.now();
  }
  for (const signal of SIGNALS) process.on(signal, forward);
  try {
    createInterface({ input: pulumi.stdout }).on("line", onLine);
    const [stderr, [code, signal]] = await Promise.all([text(pulumi.stderr), once(pulumi, "close")]);
    const words = stderr.slice(Math.max(stderr.search(/^error: /m), 0)).trim();
    const failure = code === 0 ? undefined : words || `Pulumi ended with ${signal ?? `exit code ${code}`}.`;
    return { failure, interrupted: signalledAt > 0 };
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    return {
      failure: missing ? "There is no pulumi on PATH. Install the Pulumi CLI." : messageOf(error),
      interrupted: false,
    };
  } finally {
    for (const signal of SIGNALS) process.off(signal, forward);
  }
}
