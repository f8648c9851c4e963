import assert from "node:assert/strict";
import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { variablesOf } from "../sandbox/environment.ts";
import { CONTEXT } from "../sandbox/options.ts";
import { installPlugins } from "../sandbox/pulumi/plugins.ts";
import { cacheDir } from "../sandbox/tools/provide.mjs";
import { runQuietly } from "../sandbox/tools/run.mjs";
import type { Cost } from "./measure.ts";
import { ROOT, type Site } from "./site.ts";

export interface Settings {
  name: string;
  /** The command that updates a stack. */
  up: [program: string, ...args: string[]];
  env: NodeJS.ProcessEnv;
  /** It starts the program once where nothing changes, not twice, so its goal for such a run is this much higher. */
  unchangedGoal: number;
}

const PULUMI_UP: Settings["up"] = ["pulumi", "up", "--yes", "--non-interactive"];

export const DEFAULTS: Settings = { name: "keelson", up: PULUMI_UP, env: {}, unchangedGoal: 1 };

export const WRAPPED: Settings = {
  name: "keelson-up",
  up: [process.execPath, join(ROOT, "cli/main.ts"), "up", "--yes"],
  env: {},
  unchangedGoal: 2,
};

export const TUNED: Settings = {
  name: "tuned",
  up: [...PULUMI_UP, "--skip-preview"],
  unchangedGoal: 2,
  env: {
    PULUMI_PARALLEL: "64",
    PULUMI_PARALLEL_DIFF: "true",
    PULUMI_SKIP_CHECKPOINTS: "true",
    NODE_COMPILE_CACHE: join(cacheDir(), "compile-cache"),
  },
};

export interface Stack {
  up(settings: Settings, onOutput?: (text: string) => void): Promise<Cost>;
  /** These fail if anything would change. */
  upUnchanged(settings: Settings): Promise<Cost>;
  previewUnchanged(settings: Settings): Promise<Cost>;
}

/** Stack `dev` of the project in `cwd`, with its state in the sandbox. */
async function openStack(site: Site, cwd: string, project: string): Promise<Stack> {
  installPlugins(variablesOf(site.dir).PULUMI_HOME);
  await runQuietly("pulumi", ["stack", "select", "--create", "--non-interactive", "dev"], { cwd, env: site.env });
  const states = join(site.dir, ".pulumi", "stacks", project);
  async function run(
    [program, ...args]: Settings["up"],
    { env }: Settings,
    onOutput?: (text: string) => void,
  ): Promise<Cost> {
    let stateWrites = 0;
    const watcher = watch(states, (event, file) => {
      if (event === "rename" && file === "dev.json") stateWrites++;
    });
    const options = { cwd, env: { ...site.env, ...env }, onOutput };
    const cost = await site.run(program, [...args, "--stack", "dev"], options).finally(() => watcher.close());
    return { ...cost, stateWrites, stateBytes: statSync(join(states, "dev.json")).size };
  }
  const unchanged = (cost: Cost): Cost => {
    assert.match(cost.output, /^Resources:\n\s+\d+ unchanged$|^dev: No changes\.$/m);
    return cost;
  };
  const up: Stack["up"] = (settings, onOutput) => run(settings.up, settings, onOutput);
  return {
    up,
    upUnchanged: (settings) => up(settings).then(unchanged),
    previewUnchanged: (settings) => run(["pulumi", "preview", "--non-interactive"], settings).then(unchanged),
  };
}

/** Keelson, with this config in place of stack `dev`'s own when one is given. */
export function keelsonStack(site: Site, config?: object): Promise<Stack> {
  const dev = parse(readFileSync(join(ROOT, "Pulumi.dev.yaml"), "utf8"));
  const dir = join(site.dir, "project");
  mkdirSync(dir);
  for (const name of readdirSync(ROOT).filter((entry) => !/^(\.|Pulumi\.)/.test(entry)))
    symlinkSync(join(ROOT, name), join(dir, name));
  cpSync(join(ROOT, "Pulumi.yaml"), join(dir, "Pulumi.yaml"));
  const stack = config ? { ...dev, config: { "kubernetes:context": CONTEXT, ...config } } : dev;
  writeFileSync(join(dir, "Pulumi.dev.yaml"), stringify(stack));
  return openStack(site, dir, "keelson");
}

/** A JavaScript program that only loads the SDK. It has been brought up once. */
export async function emptyStack(site: Site): Promise<Stack> {
  const dir = join(site.dir, "empty");
  mkdirSync(dir);
  const project = parse(readFileSync(join(ROOT, "Pulumi.yaml"), "utf8"));
  writeFileSync(join(dir, "Pulumi.yaml"), stringify({ name: "empty", runtime: project.runtime, main: "main.mjs" }));
  writeFileSync(join(dir, "main.mjs"), 'import "@pulumi/pulumi";\n');
  cpSync(join(ROOT, "package.json"), join(dir, "package.json"));
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
  const stack = await openStack(site, dir, "empty");
  await stack.up(TUNED);
  return stack;
}
