import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse, stringify } from "yaml";
import { installPlugins } from "../../sandbox/pulumi/plugins.ts";
import { linkProject, writeFiles } from "./project.ts";
import { type Result, startRun } from "./run.ts";
import type { Sandbox } from "./sandbox.ts";

/** Full keys, such as `keelson:cni`; or YAML text for the `config:` block, to test what only YAML can get wrong. */
type Config = Record<string, unknown> | string;

interface StackOptions {
  /** Files of the project, by relative path. They may replace the checkout's, such as main.mjs. */
  files?: Record<string, unknown>;
  name?: string;
  env?: NodeJS.ProcessEnv;
}

/** Asserts that a run succeeded, and gives it back. */
export function succeeds<T extends Result>(result: T): T {
  assert.equal(result.code, 0, `Expected success, got exit code ${result.code}:\n${result.output}`);
  return result;
}

/** Asserts that a run failed with output that matches every pattern, and gives it back. */
export function fails<T extends Result>(result: T, ...patterns: RegExp[]): T {
  assert.notEqual(result.code, 0, `Expected a failure:\n${result.output}`);
  for (const pattern of patterns) assert.ok(pattern.test(result.output), `Expected ${pattern} in:\n${result.output}`);
  return result;
}

/** Asserts that a preview succeeded and would change nothing. */
export function isEmpty(preview: ReturnType<typeof parsePreview>) {
  assert.equal(succeeds(preview).changes.length, 0, `Expected no changes:\n${preview.output}`);
  return preview;
}

function parsePreview(result: Result) {
  // The CLI prints no JSON when it fails before the engine starts.
  const start = result.stdout.search(/^\{/m);
  const json = start < 0 ? {} : JSON.parse(result.stdout.slice(start));
  const steps = (json.steps ?? []).map((step) => {
    const [, , types, ...name] = step.urn.split("::");
    return { ...step, type: types.split("$").at(-1), name: name.join("::") };
  });
  const changes = steps.filter(({ op }) => !["same", "read", "refresh"].includes(op));
  const diagnostics = json.diagnostics ?? [];
  const lines = [
    ...changes.map(({ op, type, name, diffReasons }) => `${op} ${type} ${name} ${diffReasons ?? ""}`.trimEnd()),
    ...diagnostics.map(({ message }) => message.trimEnd()),
    start < 0 ? result.output : result.stderr,
  ];
  return { ...result, output: lines.join("\n"), steps, changes, diagnostics, summary: json.changeSummary ?? {} };
}

function setPath(config: object, path: string, value: unknown) {
  const keys = path.split(".");
  let parent = config;
  for (const key of keys.slice(0, -1)) parent = parent[key] ??= {};
  parent[keys.at(-1)] = value;
}

export type Stack = Awaited<ReturnType<typeof createStack>>;

/** A stack with its own project directory and state, both of which go when the sandbox stops. */
export async function createStack(sandbox: Sandbox, config: Config = {}, options: StackOptions = {}) {
  const { files = {}, name = "test" } = options;
  const home = mkdtempSync(join(sandbox.dir, "stack-"));
  const dir = join(home, "project");
  const stackFile = join(dir, `Pulumi.${name}.yaml`);
  const env = { ...sandbox.env, PULUMI_BACKEND_URL: pathToFileURL(home).href, NO_COLOR: "1", ...options.env };
  mkdirSync(dir);
  linkProject(dir);
  writeFiles(dir, files);
  installPlugins(env.PULUMI_HOME);

  const spawn = (...args: string[]) => startRun("pulumi", ["--non-interactive", ...args], { cwd: dir, env });
  const pulumi = (...args: string[]) => spawn(...args).done;
  const json = async (...args: string[]) => JSON.parse(succeeds(await pulumi(...args)).stdout);
  const readStackFile = () => parse(readFileSync(stackFile, "utf8"));

  succeeds(await pulumi("stack", "select", "--create", name));
  const { encryptionsalt } = readStackFile();
  const secrets = new Map();
  let current = config;

  /** Replaces the config. Secrets stay, and so does the context, unless it is given (`undefined` leaves it out). */
  function configure(next: Config) {
    current = next;
    const merged = structuredClone({ "kubernetes:context": sandbox.context, ...(typeof next === "object" && next) });
    for (const [path, secret] of secrets) setPath(merged, path, secret);
    const text = typeof next === "string" ? next.replace(/^/gm, "  ") : "";
    const yaml = stringify({ encryptionsalt, config: merged }, { version: "1.1", aliasDuplicateObjects: false });
    writeFileSync(stackFile, `${yaml}${text}\n`);
  }
  configure(config);

  return {
    dir,
    name,
    env,
    configure,
    writeFiles: (more: Record<string, unknown>) => writeFiles(dir, more),
    /** Takes a dotted path, such as `keelson:secrets.dbPassword`. */
    async setSecret(path: string, value: string) {
      succeeds(await pulumi("config", "set", "--secret", "--", "test:secret", value));
      secrets.set(path, readStackFile().config["test:secret"]);
      configure(current);
    },
    /** `output` lists the changes and the diagnostics. For the text that users see, run `pulumi("preview")`. */
    preview: async (...flags: string[]) => parsePreview(await pulumi("preview", "--json", ...flags)),
    up: (...flags: string[]) => pulumi("up", "--yes", "--skip-preview", ...flags),
    destroy: (...flags: string[]) => pulumi("destroy", "--yes", "--skip-preview", ...flags),
    refresh: (...flags: string[]) => pulumi("refresh", "--yes", "--skip-preview", ...flags),
    pulumi,
    spawn,
    outputs: () => json("stack", "output", "--json", "--show-secrets"),
    /** What `pulumi stack export` prints: the resources are in `deployment.resources`. */
    exportState: () => json("stack", "export"),
  };
}
