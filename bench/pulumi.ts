import assert from "node:assert/strict";
import { cpSync, mkdirSync, readFileSync, symlinkSync, watch, writeFileSync } from "node:fs";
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
  upFlags: string[];
  env: NodeJS.ProcessEnv;
}

export const DEFAULTS: Settings = { name: "keelson", upFlags: [], env: {} };

export const TUNED: Settings = {
  name: "tuned",
  upFlags: ["--skip-preview"],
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
async function openStack(site: Site, cwd: string, project: string, flags: string[]): Promise<Stack> {
  installPlugins(variablesOf(site.dir).PULUMI_HOME);
  await runQuietly("pulumi", ["stack", "select", "--create", "--non-interactive", "dev"], { cwd, env: site.env });
  async function pulumi(args: string[], { env }: Settings, onOutput?: (text: string) => void): Promise<Cost> {
    let stateWrites = 0;
    const watcher = watch(join(site.dir, ".pulumi", "stacks", project), (event, file) => {
      if (event === "rename" && file === "dev.json") stateWrites++;
    });
    const options = { cwd, env: { ...site.env, ...env }, onOutput };
    const cost = await site
      .run("pulumi", [...args, "--non-interactive", "--stack", "dev", ...flags], options)
      .finally(() => watcher.close());
    return { ...cost, stateWrites };
  }
  const unchanged = (cost: Cost): Cost => {
    assert.match(cost.output, /^Resources:\n\s+\d+ unchanged$/m);
    return cost;
  };
  const up: Stack["up"] = (settings, onOutput) => pulumi(["up", "--yes", ...settings.upFlags], settings, onOutput);
  return {
    up,
    upUnchanged: (settings) => up(settings).then(unchanged),
    previewUnchanged: (settings) => pulumi(["preview"], settings).then(unchanged),
  };
}

/** Keelson, with this config in place of stack `dev`'s own when one is given. */
export function keelsonStack(site: Site, config?: object): Promise<Stack> {
  const dev = parse(readFileSync(join(ROOT, "Pulumi.dev.yaml"), "utf8"));
  const file = join(site.dir, "stack.yaml");
  writeFileSync(file, stringify(config ? { ...dev, config: { "kubernetes:context": CONTEXT, ...config } } : dev));
  return openStack(site, ROOT, "keelson", ["--config-file", file]);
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
  const stack = await openStack(site, dir, "empty", []);
  await stack.up(TUNED);
  return stack;
}
