import { readFileSync } from "node:fs";
import { findPackageJSON } from "node:module";
import { parseArgs } from "node:util";
import { KeelsonError, messageOf } from "../components/base/errors.ts";
import { closest, suggest } from "../components/config/suggest.ts";
import { type Command, EXIT, print, printJson, table, UsageError } from "./command.ts";

/** Every command. Each is loaded only when it runs: `check` must not wait for the Kubernetes client. */
export const COMMANDS: Record<string, { summary: string; load: () => Promise<{ command: Command }> }> = {
  check: { summary: "Validate stack files, without a cluster", load: () => import("./check/command.ts") },
  graph: { summary: "Show the order of the add-ons", load: () => import("./graph.ts") },
  "import ansible": {
    summary: "Print a stack file for the playbooks' variables",
    load: () => import("./import/ansible/command.ts"),
  },
  "import cluster": {
    summary: "Print a stack file for what runs on a cluster",
    load: () => import("./import/cluster/command.ts"),
  },
  init: { summary: "Make this directory a project of stack files", load: () => import("./init/command.ts") },
  outdated: { summary: "Show newer versions of charts and operators", load: () => import("./outdated.ts") },
  report: { summary: "Say what a preview deletes, restarts and upgrades", load: () => import("./report/command.ts") },
  status: {
    summary: "Show each add-on's health, version and waiting upgrade",
    load: () => import("./status/command.ts"),
  },
  up: { summary: "Report, ask, and run pulumi up with one line an add-on", load: () => import("./up/command.ts") },
  verify: { summary: "Test the pod network with real packets", load: () => import("./verify/command.ts") },
};

const HELP_OPTION = { help: { type: "boolean", short: "h", help: "Show this text." } } as const;
const NAMES = Object.keys(COMMANDS);

const indented = (rows: string[][]): string[] => table(rows).map((line) => `  ${line}`);

function overview(): string {
  return [
    "Usage: keelson <command> [options]",
    "",
    "Commands:",
    ...indented(Object.entries(COMMANDS).map(([name, { summary }]) => [name, summary])),
    "",
    "keelson <command> --help describes one of them, and keelson --version prints the version.",
    "Exit codes: 0 all is well, 1 a fault or a failure, 2 a wrong command line.",
  ].join("\n");
}

function helpOf(name: string, { operands, description, options }: Command): string {
  const all: Command["options"] = { ...options, ...HELP_OPTION };
  const rows = Object.entries(all).map(([flag, { short, placeholder, help }]) => [
    `${short ? `-${short},` : "   "} --${flag} ${placeholder ?? ""}`,
    help,
  ]);
  const usage = `Usage: keelson ${name} [options] ${operands ?? ""}`.trimEnd();
  return [usage, "", description, "", "Options:", ...indented(rows)].join("\n");
}

function version(): string {
  return JSON.parse(readFileSync(findPackageJSON(import.meta.url) ?? "", "utf8")).version;
}

/** Turns `--only a b` into `--only a --only=b`. */
function spelledOut(args: string[], options: Command["options"]): string[] {
  const spelled = [...args];
  let open: string | undefined;
  for (const token of parseArgs({ args, options, strict: false, tokens: true }).tokens) {
    if (token.kind !== "positional")
      open = token.kind === "option" && options[token.name]?.variadic ? token.name : undefined;
    else if (open) spelled[token.index] = `--${open}=${token.value}`;
  }
  return spelled;
}

function parse(args: string[], command: Command): ReturnType<typeof parseArgs> {
  const options = { ...command.options, ...HELP_OPTION };
  try {
    return parseArgs({ args: spelledOut(args, options), options, allowPositionals: command.operands !== undefined });
  } catch (error) {
    const [, unknown] = /^Unknown option '([^']*)'/.exec(messageOf(error)) ?? [];
    const flags = Object.keys(options).map((flag) => `--${flag}`);
    throw new UsageError(
      unknown ? `${unknown} is not an option. ${suggest(unknown, flags, "options")}` : messageOf(error),
    );
  }
}

async function runCommand(name: string, args: string[]): Promise<number> {
  const { command } = await (COMMANDS[name] as (typeof COMMANDS)[string]).load();
  const { values, positionals } = parse(args, command);
  if (values.help) {
    print(helpOf(name, command));
    return EXIT.ok;
  }
  try {
    return await command.run(values, positionals);
  } catch (error) {
    if (!(error instanceof KeelsonError && values.json)) throw error;
    printJson({ error: error.message });
    return EXIT.failure;
  }
}

function withoutCommand(args: string[]): number {
  const [first = "", second = ""] = args;
  if (first === "--version" || first === "-v") print(version());
  else if (args.includes("--help") || args.includes("-h")) print(overview());
  else {
    const family = NAMES.filter((name) => name.startsWith(`${first} `));
    const typed = family.length > 0 ? `${first} ${second}`.trim() : first;
    const meant = family.length > 0 && second === "" ? family.join('" or "') : closest(typed, NAMES);
    const problem = typed === "" ? "" : `"${typed}" is not a command.${meant ? ` Did you mean "${meant}"?` : ""}\n\n`;
    console.error(problem + overview());
    return EXIT.usage;
  }
  return EXIT.ok;
}

/** Runs a command line, and gives its exit code. */
export async function dispatch(line: string[]): Promise<number> {
  const args = line[0] === "help" ? [...line.slice(1), "--help"] : line;
  const name = NAMES.find((each) => each.split(" ").every((word, index) => args[index] === word));
  if (name === undefined) return withoutCommand(args);
  try {
    return await runCommand(name, args.slice(name.split(" ").length));
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof KeelsonError)) throw error;
    console.error(error instanceof UsageError ? `${error.message}\nSee keelson ${name} --help.` : error.message);
    return error instanceof UsageError ? EXIT.usage : EXIT.failure;
  }
}
