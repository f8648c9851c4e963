// Times a program, and samples it and its descendants in /proc.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { cpus } from "node:os";

const SAMPLE_MS = 100;
const DEADLINE_MS = 3_600_000;
const TICKS_A_SECOND = 100;

interface Usage {
  cpuSeconds: number;
  /** The highest sum of resident memory. Pages that processes share count once for each. */
  megabytes: number;
}

export interface Cost extends Usage {
  seconds: number;
  /** The share of the whole machine's CPU that was in use, by anything. */
  busy: number;
  parts: Record<string, Usage>;
  output: string;
  requests?: number;
  stateWrites?: number;
  stateBytes?: number;
}

/** Pulumi's processes, by their command lines. */
const PARTS = {
  program: /cmd\/run/,
  waits: /dynamic-provider/,
  kubernetes: /pulumi-resource-kubernetes/,
  "language host": /language-(host|nodejs)/,
  engine: /^pulumi\0/,
};

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

function statOf(pid: number) {
  const fields = readProc(pid, "stat").split(") ").at(-1)?.split(" ") ?? [];
  const sum = (...indexes: number[]) => indexes.reduce((total, index) => total + Number(fields[index] ?? 0), 0);
  return { parent: sum(1), own: sum(11, 12) / TICKS_A_SECOND, ofChildren: sum(13, 14) / TICKS_A_SECOND };
}

class Sampler {
  readonly total: Usage = { cpuSeconds: 0, megabytes: 0 };
  #tree: number[] = [];
  readonly #parents = new Map<number, number>();
  readonly #seen = new Map<number, Usage & { part: string | undefined }>();

  sample(root: number): void {
    const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
    for (const pid of pids) if (!this.#parents.has(pid)) this.#parents.set(pid, statOf(pid).parent);
    const tree = [root];
    this.#tree = tree;
    for (const parent of tree) tree.push(...pids.filter((pid) => this.#parents.get(pid) === parent));
    const now = { cpuSeconds: 0, megabytes: 0 };
    for (const pid of tree) {
      const { own, ofChildren } = statOf(pid);
      const megabytes = (Number(/VmRSS:\s*(\d+)/.exec(readProc(pid, "status"))?.[1] ?? 0) * 1024) / 1e6;
      now.cpuSeconds += own + ofChildren;
      now.megabytes += megabytes;
      const command = readProc(pid, "cmdline");
      if (command === "") continue;
      const part = Object.entries(PARTS).find(([, pattern]) => pattern.test(command))?.[0];
      this.#seen.set(pid, {
        part,
        cpuSeconds: own,
        megabytes: Math.max(megabytes, this.#seen.get(pid)?.megabytes ?? 0),
      });
    }
    this.total.cpuSeconds = Math.max(this.total.cpuSeconds, now.cpuSeconds);
    this.total.megabytes = Math.max(this.total.megabytes, now.megabytes);
  }

  /** Pulumi's plugins have process groups of their own, so a Ctrl-C would miss them. */
  killAll(): void {
    for (const pid of this.#tree) {
      try {
        process.kill(pid, "SIGKILL");
      } catch {
        // It has ended since the last sample.
      }
    }
  }

  get parts(): Record<string, Usage> {
    const parts: Record<string, Usage> = {};
    let named = 0;
    for (const { part, cpuSeconds, megabytes } of this.#seen.values()) {
      if (!part) continue;
      const { cpuSeconds: before = 0, megabytes: most = 0 } = parts[part] ?? {};
      parts[part] = { cpuSeconds: before + cpuSeconds, megabytes: Math.max(most, megabytes) };
      named += cpuSeconds;
    }
    // A plugin that is killed takes its time with it, where the engine does not wait for it.
    this.total.cpuSeconds = Math.max(this.total.cpuSeconds, named);
    return parts;
  }
}

function machineTimes() {
  const all = cpus().map(({ times }) => times);
  const idle = all.reduce((total, times) => total + times.idle, 0);
  return { idle, busy: all.reduce((total, { user, nice, sys, irq }) => total + user + nice + sys + irq, 0) };
}

export interface RunOptions {
  cwd: string;
  env: NodeJS.ProcessEnv;
  onOutput?: ((text: string) => void) | undefined;
}

/** Throws, with the program's output, if it fails. */
export async function measure(program: string, args: string[], { cwd, env, onOutput }: RunOptions): Promise<Cost> {
  const sampler = new Sampler();
  const before = machineTimes();
  const started = performance.now();
  let output = "";
  const child = spawn(program, args, { cwd, env, timeout: DEADLINE_MS, stdio: ["ignore", "pipe", "pipe"] });
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => {
      output += text;
      onOutput?.(text);
    });
  }
  const abandon = () => sampler.killAll();
  process.on("exit", abandon);
  const timer = setInterval(() => child.pid && sampler.sample(child.pid), SAMPLE_MS);
  const [code] = await once(child, "close").finally(() => {
    clearInterval(timer);
    process.off("exit", abandon);
  });
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} failed:\n${output.trimEnd()}`);
  const seconds = (performance.now() - started) / 1000;
  const after = machineTimes();
  const busy = (after.busy - before.busy) / (after.busy - before.busy + after.idle - before.idle);
  return { seconds, busy, output, parts: sampler.parts, ...sampler.total };
}
