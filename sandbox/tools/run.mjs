import { spawn } from "node:child_process";
import { constants } from "node:os";

/** @typedef {import("node:child_process").SpawnOptions} SpawnOptions */

const STOP_SIGNALS = /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"]);
/** @param {NodeJS.Signals} signal */
const exitCodeOf = (signal) => 128 + constants.signals[signal];

/** @type {Set<import("node:child_process").ChildProcess>} */
const background = new Set();

/** Makes this process take its background programs with it when it is told to stop. */
export function stopOnSignals() {
  process.on("exit", () => {
    for (const child of background) child.kill();
  });
  // While a foreground program runs it has a listener too, and decides when to end.
  for (const signal of STOP_SIGNALS)
    process.on(signal, () => process.listenerCount(signal) > 1 || process.exit(exitCodeOf(signal)));
}

/**
 * Runs a program in the background. If it fails, so does the promise, with its output.
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions & { onOutput?: (text: string) => void }} [options]
 * @returns {Promise<void>}
 */
export function runQuietly(program, args, options = {}) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  background.add(child);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      output += text;
      options.onOutput?.(text);
    });
  }
  return new Promise((resolve, reject) => {
    child.on("error", (error) =>
      reject("code" in error && error.code === "ENOENT" ? new Error(`${program} is not on PATH`) : error),
    );
    child.on("close", (code) => {
      background.delete(child);
      if (code === 0) resolve();
      else reject(new Error(`${program} ${args[0] ?? ""} failed:\n${output.trimEnd()}`));
    });
  });
}

/**
 * Hands the terminal to a program, and gives its exit code.
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 * @returns {Promise<number>}
 */
export function runInForeground(program, args, options = {}) {
  const child = spawn(program, args, { stdio: "inherit", ...options });
  // A terminal sends Ctrl-C to the program itself, and Pulumi would take a second one as an order to abandon its state.
  const forward = (/** @type {NodeJS.Signals} */ signal) => signal === "SIGINT" || child.kill(signal);
  for (const signal of STOP_SIGNALS) process.on(signal, forward);
  return new Promise((resolve, reject) => {
    child.on("error", reject).on("close", (code, signal) => {
      for (const each of STOP_SIGNALS) process.off(each, forward);
      resolve(signal ? exitCodeOf(signal) : (code ?? 1));
    });
  });
}
