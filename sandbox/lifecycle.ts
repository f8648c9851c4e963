// Starts, finds and stops sandboxes. Each is a directory and a process group, led by supervisor.ts.
import { spawn } from "node:child_process";
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { filesOf, type SandboxOptions } from "./options.ts";
import { until } from "./until.ts";

export type Request = "detach" | "stopApiServer" | "startApiServer" | { power: "powerOn" | "powerOff"; node: string };
export interface Reply {
  error?: string;
}
export interface State {
  options: SandboxOptions;
  pid?: number;
}

export interface Supervisor {
  /** One request at a time. After `detach` the sandbox outlives this process; until then it ends with it. */
  ask(request: Request): Promise<void>;
}

export function stateOf(dir: string): State | undefined {
  const file = filesOf(dir).state;
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
}

/** The ids of a sandbox's live processes. Both group and directory must match, since ids are reused after a reboot. */
export function processesOf(dir: string): number[] {
  const leader = stateOf(dir)?.pid;
  if (!leader) return [];
  const home = realpathSync(dir);
  const belongs = (pid: string) => {
    try {
      const group = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)?.split(" ")[2];
      return Number(group) === leader && readlinkSync(`/proc/${pid}/cwd`) === home;
    } catch {
      return false;
    }
  };
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name) && belongs(name))
    .map(Number);
}

export function isRunning(dir: string): boolean {
  return processesOf(dir).includes(stateOf(dir)?.pid ?? 0);
}

function signal(pid: number, name: NodeJS.Signals): boolean {
  try {
    return process.kill(pid, name);
  } catch {
    return false;
  }
}

export function isAlive(pid: number): boolean {
  try {
    return Boolean(readlinkSync(`/proc/${pid}/cwd`));
  } catch {
    return false;
  }
}

/** Ends the sandbox in `dir` and removes it. Gives false, and touches nothing, if `dir` holds no sandbox. */
export async function stop(dir: string): Promise<boolean> {
  const state = stateOf(dir);
  if (!state) return false;
  const pids = processesOf(dir);
  const gone = () => !pids.some(isAlive);
  if (state.pid && pids.includes(state.pid)) {
    signal(state.pid, "SIGTERM");
    await until("the supervisor to stop", gone, 10_000).catch(() => {});
  }
  for (const pid of pids.filter(isAlive)) signal(pid, "SIGKILL");
  await until("the sandbox to stop", gone);
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  return true;
}

/** Starts a sandbox in `dir`, which must be empty or absent, and resolves when it is ready. */
export async function start(dir: string, options: SandboxOptions): Promise<Supervisor> {
  const files = filesOf(dir);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  if (readdirSync(dir).length > 0) {
    throw new Error(`${dir} is not empty, and a sandbox removes its directory when it stops. Name a new or empty one.`);
  }
  writeFileSync(files.state, JSON.stringify({ options }), { flag: "wx" });
  const log = openSync(files.log("supervisor"), "a");
  const child = spawn(process.execPath, [join(import.meta.dirname, "supervisor.ts"), JSON.stringify(options)], {
    cwd: dir,
    detached: true,
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  writeFileSync(files.state, JSON.stringify({ options, pid: child.pid } satisfies State));

  let pending = Promise.withResolvers<Reply>();
  let ended: Reply | undefined;
  child.on("message", (reply: Reply) => {
    if (reply.error) ended = reply;
    pending.resolve(reply);
  });
  child.on("disconnect", () => {
    const output = existsSync(files.log("supervisor")) ? readFileSync(files.log("supervisor"), "utf8") : "";
    ended ??= { error: `its supervisor ended.\n${output}` };
    pending.resolve(ended);
  });
  child.unref();

  async function nextReply(): Promise<void> {
    child.channel?.ref();
    const { error } = ended ?? (await pending.promise);
    pending = Promise.withResolvers();
    child.channel?.unref();
    if (!error) return;
    // A supervisor that fails removes the directory itself, and `stop` would not know a half removed one for a sandbox.
    await until("the supervisor to stop", () => !isAlive(child.pid ?? 0), 10_000).catch(() => {});
    await stop(dir);
    throw new Error(`The sandbox failed: ${error}`);
  }

  await nextReply();
  return {
    ask(request) {
      if (!ended) child.send(request);
      return nextReply();
    },
  };
}
