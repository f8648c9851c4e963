// Gets tools: a good copy on PATH, else the cache, else the upstream release, else a package registry.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, relative, resolve } from "node:path";
import { isExecutable } from "../shell.mjs";
import { isOnPath } from "./installed.mjs";
import { withLock } from "./lock.mjs";
import { TOOLS } from "./pins.mjs";
import { fromConda, fromDebian, fromGo } from "./registries.mjs";
import { fromRelease } from "./release.mjs";

/**
 * @typedef {import("./pins.mjs").Tool} Tool
 * @typedef {(text: string) => void} Progress
 * @typedef {(tool: Tool, dir: string, progress: Progress) => Promise<string>} Install Gives the programs' directory.
 */

const PROGRESS_INTERVAL_MS = 20_000;

export const cacheDir = () =>
  resolve(process.env.KEELSON_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "keelson"));

/** @param {Tool} tool */
const title = ({ name, version }) => `${name} ${version}`;
/** A link to a finished install. @param {Tool} tool */
const homeOf = ({ name, version }) => join(cacheDir(), "tools", `${name}-${version}`);
/** @param {Tool} tool */
const binOf = (tool) => join(homeOf(tool), "keelson-bin");
/** @param {Tool} tool */
const isCached = (tool) =>
  existsSync(binOf(tool)) && tool.programs.every((program) => isExecutable(join(binOf(tool), program)));

/** @type {Install} */
async function buildWithGo(tool, dir, progress) {
  await provide(["go"]);
  return fromGo(tool, dir, progress);
}

/** @param {Tool} tool */
const sourcesOf = ({ release, conda, go, debian }) => [
  ...(release && process.env.KEELSON_RELEASES !== "off"
    ? [{ source: "its upstream release", install: fromRelease }]
    : []),
  ...(conda ? [{ source: "conda-forge", install: fromConda }] : []),
  ...(go ? [{ source: "its Go module", install: buildWithGo }] : []),
  ...(debian ? [{ source: "Debian's packages", install: fromDebian }] : []),
];

/** Removes what interrupted runs left. @param {string} home */
function clear(home) {
  rmSync(home, { force: true, recursive: true });
  for (const name of readdirSync(dirname(home))) {
    if (name.startsWith(`${basename(home)}_`)) rmSync(join(dirname(home), name), { recursive: true, force: true });
  }
}

/**
 * The link that makes an install visible is its last step, so a half-done one is never used.
 * @type {(tool: Tool, install: Install, progress: Progress) => Promise<void>}
 */
async function attempt(tool, install, progress) {
  const dir = mkdtempSync(`${homeOf(tool)}_`);
  const programs = await install(tool, dir, progress);
  const bin = join(dir, basename(binOf(tool)));
  mkdirSync(bin);
  for (const program of tool.programs) {
    if (!isExecutable(join(programs, program))) throw new Error(`it has no program named ${program}`);
    symlinkSync(relative(bin, join(programs, program)), join(bin, program));
  }
  symlinkSync(basename(dir), homeOf(tool));
}

/** @type {(tool: Tool, progress: Progress) => Promise<void>} */
async function installFromAnySource(tool, progress) {
  const failures = [];
  mkdirSync(dirname(homeOf(tool)), { recursive: true });
  clear(homeOf(tool));
  for (const { source, install } of sourcesOf(tool)) {
    try {
      progress(`from ${source}`);
      await attempt(tool, install, progress);
      return console.error(`  ${title(tool)}: ready, from ${source}`);
    } catch (error) {
      clear(homeOf(tool));
      const [reason, ...output] = /** @type {Error} */ (error).message.split("\n");
      console.error(`  ${title(tool)}: not from ${source}: ${reason}`);
      failures.push([`  From ${source}: ${reason}`, ...output.slice(-12)].join("\n    "));
    }
  }
  throw new Error([`Could not get ${title(tool)}.`, ...failures, cureFor(tool)].join("\n"));
}

/** @param {Tool} tool */
function cureFor({ programs, version, accepts, go, debian }) {
  if (debian) return "It needs apt-get and dpkg-deb, with the package sources of Debian 12 or later.";
  const install = `${go ? "Go" : "micromamba"} and run this again.`;
  return accepts ? `Put ${programs.join(", ")} ${version} on PATH, or install ${install}` : `Install ${install}`;
}

/** @param {Tool[]} tools */
function printEstimate(tools) {
  const builds = tools.filter(({ go }) => go);
  const minutes = builds.reduce((sum, { go }) => sum + (go?.minutes ?? 0), 0);
  console.error(`Getting ${tools.map(title).join(", ")} into ${cacheDir()}, once.`);
  const names = builds.map(({ name }) => name).join(", ");
  const worst = minutes ? `; about ${minutes} minutes on two cores if ${names} must be built from source` : "";
  console.error(`This takes about a minute${worst}. It is safe to interrupt.`);
}

/** @param {Tool[]} tools */
async function installAll(tools) {
  printEstimate(tools);
  const started = Date.now();
  /** @type {Map<string, string>} */
  const pending = new Map();
  const ticker = setInterval(() => {
    const states = [...pending].map(([name, state]) => `${name}: ${state}`);
    console.error(`  ${Math.round((Date.now() - started) / 1000)} s  ${states.join("; ")}`);
  }, PROGRESS_INTERVAL_MS).unref();
  const installs = tools.map(async (tool) => {
    const progress = (/** @type {string} */ text) => void pending.set(tool.name, text);
    const work = async () => (isCached(tool) ? undefined : installFromAnySource(tool, progress));
    await withLock(homeOf(tool), work, () => progress("another run is getting it"));
    pending.delete(tool.name);
  });
  await Promise.all(installs).finally(() => clearInterval(ticker));
}

/** @type {(name: string, known: Tool[]) => Tool} */
function toolNamed(name, known) {
  const tool = known.find((each) => each.name === name);
  if (!tool) throw new Error(`There is no tool "${name}". Choose from ${known.map((each) => each.name).join(", ")}.`);
  return tool;
}

/** Where `provide` has put a tool that is never taken from PATH. @param {string} name */
export const directoryOf = (name) => realpathSync(homeOf(toolNamed(name, TOOLS)));

/** The file of one of that tool's programs. @type {(name: string, program?: string) => string} */
export const programOf = (name, program = name) => realpathSync(join(binOf(toolNamed(name, TOOLS)), program));

/**
 * Puts the named tools on this process's PATH, getting those that it lacks.
 * @param {string[]} names
 * @param {Tool[]} known
 */
export async function provide(names, known = TOOLS) {
  const tools = names.map((name) => toolNamed(name, known));
  const found = await Promise.all(tools.map(isOnPath));
  const wanted = tools.filter((_, index) => !found[index]);
  const missing = wanted.filter((tool) => !isCached(tool));
  if (missing.length > 0 && process.platform !== "linux") {
    throw new Error(`Tools are fetched only on Linux. Put ${missing.map(title).join(", ")} on PATH.`);
  }
  if (missing.length > 0) await installAll(missing);
  process.env.PATH = [...wanted.map(binOf), process.env.PATH].join(delimiter);
}
