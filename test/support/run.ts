import { spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { eventually } from "./sandbox.ts";

const DEADLINE_MS = 600_000;

export interface Result {
  /** Null if a signal ended the program. */
  code: number | null;
  /** Standard output and standard error, interleaved. */
  output: string;
  stdout: string;
  stderr: string;
}

function parentOf(pid: string) {
  try {
    return Number(readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ")[1]);
  } catch {
    return undefined;
  }
}

/** A process and all its descendants. Pulumi's plugins leave its process group, so a group would miss them. */
function processTree(root: number) {
  const parents = readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => [Number(pid), parentOf(pid)]);
  const tree = [root];
  for (const pid of tree) tree.push(...parents.filter(([, parent]) => parent === pid).map(([child]) => child));
  return tree;
}

/** Starts a program that the test can watch, interrupt or kill. `done` never rejects for an exit code. */
export function startRun(program: string, args: string[], options: { cwd?: string; env?: NodeJS.ProcessEnv } = {}) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const text = { output: "", stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (chunk) => {
      text[stream] += chunk;
      text.output += chunk;
    });
  }
  let ended = false;
  const pids = () => (child.exitCode === null && child.signalCode === null ? processTree(child.pid) : []);
  function kill() {
    for (const pid of pids()) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {}
    }
  }
  const deadline = setTimeout(() => {
    text.output += `\nKilled by the test after ${DEADLINE_MS / 1000} s.`;
    kill();
  }, DEADLINE_MS).unref();
  const done = new Promise<Result>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => {
      ended = true;
      clearTimeout(deadline);
      resolve({ code, ...text });
    });
  });
  return {
    pid: child.pid,
    done,
    pids,
    output: () => text.output,
    /** Resolves once the output matches, and rejects if the program ends first. */
    async printed(pattern: RegExp) {
      await eventually(() => ended || pattern.test(text.output), { timeout: DEADLINE_MS, interval: 20 });
      if (!pattern.test(text.output)) throw new Error(`${program} ended without printing ${pattern}:\n${text.output}`);
    },
    /** One Ctrl-C. */
    interrupt: () => child.kill("SIGINT"),
    /** Kills the program with all that it started, as a power cut would. */
    kill() {
      kill();
      return done;
    },
  };
}

export const run = (...args: Parameters<typeof startRun>) => startRun(...args).done;
