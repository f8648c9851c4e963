// What the npm scripts run: gets what a command needs, then hands over to it.
// This file and those that it imports must work on Node 20, without node_modules.
import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { provideDependencies } from "./tools/dependencies.mjs";
import { ALL_TOOLS, CLUSTER_TOOLS, REAL_NODE_TOOLS } from "./tools/pins.mjs";
import { cacheDir, provide } from "./tools/provide.mjs";
import { runInForeground, runQuietly, stopOnSignals } from "./tools/run.mjs";

const ROOT = resolve(fileURLToPath(import.meta.url), "../..");
const [command = "", ...args] = process.argv.slice(2);
// npm moves to the package's root, and says where the user was. An outer script's word for that does not count.
const userDir = (process.env.npm_lifecycle_event === command && process.env.INIT_CWD) || process.cwd();

/** @param {string[]} tools */
const prepare = (tools) => Promise.all([provide(tools), provideDependencies(ROOT)]);

/** @type {(file: string, fileArgs: string[]) => Promise<number>} */
const runFile = (file, fileArgs) => runInForeground("node", [join(ROOT, file), ...fileArgs], { cwd: userDir });

/** @param {string[]} sandboxArgs */
async function sandbox(...sandboxArgs) {
  /** @type {Record<string, string[]>} */
  const needs = { start: ALL_TOOLS, env: ALL_TOOLS, up: CLUSTER_TOOLS };
  const tools = needs[sandboxArgs[0] ?? ""];
  const forNodes = sandboxArgs.includes("--real") ? REAL_NODE_TOOLS : [];
  await (tools ? prepare([...tools, ...forNodes]) : provide(["node"]));
  return runFile("sandbox/commands.ts", sandboxArgs);
}

const testFlags = args.filter((arg) => arg.startsWith("-"));
const testFiles = args.filter((arg) => !arg.startsWith("-")).map((file) => resolve(userDir, file));

/** @type {(patterns: string[], concurrency: number) => Promise<number>} */
function runTests(patterns, concurrency) {
  const flags = ["--test", "--test-reporter=spec", `--test-concurrency=${concurrency}`, ...testFlags];
  // Tests start hundreds of Node processes, which all load the same large libraries.
  const env = { NODE_COMPILE_CACHE: join(cacheDir(), "compile-cache"), ...process.env };
  return runInForeground("node", [...flags, ...(testFiles.length > 0 ? testFiles : patterns)], { cwd: ROOT, env });
}

async function test() {
  await prepare(CLUSTER_TOOLS);
  const scripts = testFiles.length > 0 ? [] : ["lint", "types"];
  const checks = Promise.allSettled(scripts.map((script) => runQuietly("npm", ["run", "-s", script], { cwd: ROOT })));
  // Cluster tests spend much of their time waiting, so there is one file more than there are cores.
  const code = await runTests(
    ["test/cluster/**/*.test.ts", "test/unit/**/*.test.ts"],
    Math.min(availableParallelism() + 1, 8),
  );
  if (code > 128) return code;
  const results = await checks;
  for (const [index, result] of results.entries()) {
    console.log(
      result.status === "fulfilled" ? `✔ ${scripts[index]}` : `✖ ${scripts[index]}: ${result.reason.message}`,
    );
  }
  return code || Number(results.some(({ status }) => status === "rejected"));
}

/** @param {string[]} patterns */
async function testWithPulumi(...patterns) {
  await prepare(ALL_TOOLS);
  return runTests(patterns, Math.min(availableParallelism(), 6));
}

/** The file of test/long that KEELSON_SEED picks. */
function sampleOfLongTests() {
  /** @param {string} file */
  const lot = (file) =>
    createHash("sha256")
      .update(`${process.env.KEELSON_SEED ?? 1} ${file}`)
      .digest("hex");
  return readdirSync(join(ROOT, "test/long"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".test.ts"))
    .sort((a, b) => lot(a).localeCompare(lot(b)))
    .slice(0, 1)
    .map((file) => join("test/long", file));
}

/** @type {Record<string, () => Promise<number>>} */
const COMMANDS = {
  start: () => sandbox("start", ...args),
  stop: () => sandbox("down", ...args),
  sandbox: () => sandbox(...args),
  test,
  "test:e2e": () => testWithPulumi("test/e2e/**/*.test.ts", ...sampleOfLongTests()),
  "test:long": () => testWithPulumi("test/long/**/*.test.ts"),
  // A cluster of real nodes keeps two cores busy by itself.
  "test:real": () => prepare([...ALL_TOOLS, ...REAL_NODE_TOOLS]).then(() => runTests(["test/real/**/*.test.ts"], 1)),
  "test:faults": () => {
    process.env.KEELSON_FAULTS = "all";
    return testWithPulumi("test/*/faults/*.test.ts");
  },
  bench: () => prepare(ALL_TOOLS).then(() => runFile("bench/main.ts", args)),
  keelson: () => prepare(["node"]).then(() => runFile("cli/main.ts", args)),
  tools: () => prepare(args.length > 0 ? args : ALL_TOOLS).then(() => 0),
};

stopOnSignals();
try {
  if (!Object.hasOwn(COMMANDS, command)) throw new Error(`Usage: launch.mjs ${Object.keys(COMMANDS).join(" | ")}`);
  process.exitCode = await COMMANDS[command]?.();
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exit(1);
}
