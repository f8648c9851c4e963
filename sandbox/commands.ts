// `npm start`, `npm stop` and `npm run sandbox`. launch.mjs has put the tools on PATH.
import { execFileSync } from "node:child_process";
import { rmSync, statSync, symlinkSync } from "node:fs";
import { basename, delimiter, join, resolve } from "node:path";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { environmentOf, isForeign, variablesOf } from "./environment.ts";
import { isRunning, start, stateOf, stop } from "./lifecycle.ts";
import { OLM_CHOICES, type SandboxOptions, withDefaults } from "./options.ts";
import { quote } from "./shell.mjs";
import { shortHash, withLock } from "./tools/lock.mjs";
import { cacheDir, directoryOf } from "./tools/provide.mjs";
import { runInForeground } from "./tools/run.mjs";

const ROOT = resolve(import.meta.dirname, "..");
const MAX_NODES = { fake: 5000, real: 20 };
/** Where Pulumi.real.yaml finds the chart that came with flannel's source. */
const FLANNEL_CHART = join(ROOT, "sandbox/nodes/flannel-chart");
const ENTER = 'eval "$(npm run -s sandbox -- env)"';
const USAGE = `Usage: npm run -s sandbox -- <command>

  up [--nodes N] [--catalog DIR]...   start an empty sandbox
     [--olm v0|v1|both|none]          with this OLM (default v0)
     [--real [--subnets 2]]           with real nodes; with two subnets, the last is behind a router
  env                                 print the lines that point pulumi, kubectl and helm at it
  down                                stop it and remove its state

KEELSON_SANDBOX names the sandbox's directory. Several can run at once.`;

const dir = resolve(
  process.env.KEELSON_SANDBOX || join(cacheDir(), "sandboxes", `${basename(ROOT)}-${shortHash(ROOT)}`),
);

function parseOptions(args: string[]): SandboxOptions {
  const { values } = parseArgs({
    args,
    options: {
      nodes: { type: "string" },
      catalog: { type: "string", multiple: true },
      olm: { type: "string" },
      real: { type: "boolean" },
      subnets: { type: "string" },
    },
  });
  const { nodes, catalog, real, subnets } = values;
  const most = MAX_NODES[real ? "real" : "fake"];
  if (nodes !== undefined && !(/^[1-9]\d*$/.test(nodes) && Number(nodes) <= most)) {
    throw new Error(`--nodes is "${nodes}". Give a whole number from 1 to ${most}.`);
  }
  if (subnets !== undefined && !real) throw new Error("--subnets needs real nodes. Add --real.");
  if (subnets !== undefined && !["1", "2"].includes(subnets))
    throw new Error(`--subnets is "${subnets}". Give 1 or 2.`);
  if (subnets === "2" && nodes === "1") throw new Error("--subnets 2 needs at least two nodes. Raise --nodes.");
  const olm = OLM_CHOICES.find((choice) => choice === values.olm);
  if (olm !== values.olm) throw new Error(`--olm is "${values.olm}". Give one of ${OLM_CHOICES.join(", ")}.`);
  if (real && (olm === "v1" || olm === "both"))
    throw new Error("The simulator of OLM v1 needs fake nodes. Leave out --real.");
  const absent = catalog?.find((each) => !statSync(each, { throwIfNoEntry: false })?.isDirectory());
  if (absent !== undefined)
    throw new Error(`--catalog is "${absent}". Give a directory that holds a file-based catalog.`);
  return {
    ...(olm && { olm }),
    ...(nodes && { nodes: Number(nodes) }),
    ...(real && { real }),
    ...(subnets && { subnets: Number(subnets) }),
    ...(catalog && { catalogs: catalog.map((each) => resolve(each)) }),
  };
}

async function ensureRunning(options: SandboxOptions): Promise<void> {
  await withLock(dir, async () => {
    if (isRunning(dir)) {
      const running = withDefaults(stateOf(dir)?.options ?? {});
      if (isDeepStrictEqual(running, { ...running, ...options })) return;
      throw new Error(
        `The sandbox in ${dir} is running with other nodes or catalogs, or another OLM. Run "npm stop" first.`,
      );
    }
    if (await stop(dir)) console.error("The last sandbox is no longer running, so this one starts empty.");
    console.error(`Starting the sandbox in ${dir}`);
    await (await start(dir, options)).ask("detach");
  });
}

/** Loaded late: `down` must work without node_modules. */
async function preparePulumi(): Promise<void> {
  const { installPlugins } = await import("./pulumi/plugins.ts");
  installPlugins(variablesOf(dir).PULUMI_HOME);
}

/** Gives the stack that fits the running sandbox. */
function prepareStack(): string {
  if (!stateOf(dir)?.options.real) return "dev";
  rmSync(FLANNEL_CHART, { force: true });
  symlinkSync(join(directoryOf("flannel"), "kube-flannel"), FLANNEL_CHART);
  return "real";
}

type Outputs = Record<string, Record<string, Record<string, string>>>;

function printReady(stack: string, { cni, ovn, operators = {}, manifests = {} }: Outputs): void {
  const rows = [
    ...(cni ? [["cni", `${cni.plugin} ${cni.version}`]] : []),
    ...(ovn ? [["ovn", `${ovn.version ?? "installed"}`]] : []),
    ...Object.entries(operators).map(([name, { csv, namespace }]) => [name, `${csv} in ${namespace}`]),
    ...Object.keys(manifests).map((name) => [name, "applied"]),
  ];
  const width = Math.max(...rows.map(([name = ""]) => name.length));
  console.log(`\nStack ${stack} is up in the sandbox. Ready:\n`);
  for (const [name = "", what] of rows) console.log(`  ${name.padEnd(width)}  ${what}`);
  console.log(`
Look at it:

  ${ENTER}
  ${stack === "real" ? "kubectl get pods -A -o wide\n  kubectl exec -n hello deploy/hello -- wget -qO- hello" : "kubectl get pods,csv -A"}
  helm list -A
  pulumi preview

Edit Pulumi.${stack}.yaml and run "npm start" again to apply it. "npm stop" removes the sandbox.`);
}

const COMMANDS: Record<string, (args: string[]) => Promise<void>> = {
  async start(args) {
    await ensureRunning(parseOptions(args));
    await preparePulumi();
    const options = { cwd: ROOT, env: environmentOf(dir) };
    const pulumi = (...words: string[]) =>
      execFileSync("pulumi", [...words, "--non-interactive"], { ...options, encoding: "utf8", stdio: "pipe" });
    const stack = prepareStack();
    pulumi("stack", "select", "--create", stack);
    process.exitCode = await runInForeground("pulumi", ["up", "--stack", stack, "--yes", "--skip-preview"], options);
    if (process.exitCode === 0) printReady(stack, JSON.parse(pulumi("stack", "output", "--stack", stack, "--json")));
    else console.error(`The sandbox is still running. Look at it after ${ENTER}, or remove it with "npm stop".`);
  },

  async up(args) {
    await ensureRunning(parseOptions(args));
    prepareStack();
    console.log(`The sandbox is up. To use it:\n\n  ${ENTER}`);
  },

  async env(args) {
    parseArgs({ args });
    if (!isRunning(dir))
      throw new Error(`No sandbox is running in ${dir}. Run "npm start" or "npm run -s sandbox -- up".`);
    await preparePulumi();
    const tools = new Set(process.env.PATH?.split(delimiter).filter((entry) => entry.startsWith(cacheDir())));
    for (const name of Object.keys(process.env).filter(isForeign)) console.log(`unset ${quote(name)}`);
    if (tools.size > 0) console.log(`export PATH=${quote([...tools].join(delimiter))}:"$PATH"`);
    for (const [name, value] of Object.entries(variablesOf(dir))) console.log(`export ${name}=${quote(value)}`);
  },

  async down(args) {
    parseArgs({ args });
    const stopped = await withLock(dir, () => stop(dir));
    console.log(stopped ? "Stopped the sandbox and removed its state." : `There is no sandbox in ${dir}.`);
  },
};

const [command = "", ...args] = process.argv.slice(2);
try {
  if (["help", "--help", "-h"].includes(command)) console.log(USAGE);
  else if (Object.hasOwn(COMMANDS, command)) await COMMANDS[command]?.(args);
  else throw new Error(USAGE);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
