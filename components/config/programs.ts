import { spawnSync } from "node:child_process";
import { refuse } from "./faults.ts";
import { LIMITS } from "./yaml/syntax.ts";

const TIMEOUT_SECONDS = 120;

interface Invocation {
  /** What a refusal starts with, such as `overlays/prod cannot be built`. */
  failure: string;
  input?: string;
  env?: NodeJS.ProcessEnv;
}

/**
 * The output of a program that makes a file's content, or undefined when it is not on PATH. It blocks, because a
 * component's constructor cannot wait. Throws a ConfigError.
 */
export function outputOf(
  program: string,
  args: string[],
  { failure, input = "", env }: Invocation,
): Buffer | undefined {
  const { error, status, signal, stdout, stderr } = spawnSync(program, args, {
    input,
    env: { ...process.env, ...env },
    maxBuffer: LIMITS.fileBytes,
    timeout: TIMEOUT_SECONDS * 1000,
    killSignal: "SIGKILL",
  });
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (code === "ENOENT") return undefined;
  if (code === "ENOBUFS") refuse(`${failure}: it is larger than ${LIMITS.fileBytes / 2 ** 20} MiB, which is the limit`);
  if (code === "ETIMEDOUT") refuse(`${failure}: it took more than ${TIMEOUT_SECONDS} seconds`);
  if (status === 0) return stdout;
  const said = String(stderr ?? "")
    .replace(/[\s|]+/g, " ")
    .trim();
  return refuse(`${failure}: ${said || error?.message || `${program} ended with ${signal ?? `status ${status}`}`}`);
}
