import { existsSync, lstatSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { KeelsonError, messageOf } from "../../components/base/errors.ts";
import { parseJson, valueAt } from "../../components/base/values.ts";
import { readText } from "../../components/config/files.ts";
import { defineCommand, EXIT, print, table, UsageError } from "../command.ts";
import { findProject, stackFilesOf } from "../project.ts";
import { type Files, PACKAGE, PACKAGE_ROOT, packageFile, projectFiles, stackFile, workflowFiles } from "./files.ts";

function packageIn(directory: string): unknown {
  return existsSync(join(directory, "package.json")) ? parseJson(readText("package.json", directory)) : undefined;
}

function dependencyIn(directory: string): string | undefined {
  const manifest = packageIn(directory);
  const stated = ["dependencies", "devDependencies"].map((list) => valueAt(manifest, [list, PACKAGE]));
  return stated.find((source) => typeof source === "string");
}

/** Where this copy came from: what the package.json that installed it says, as npx leaves one too, or else the clone. */
function ownSource(): string {
  if (existsSync(join(PACKAGE_ROOT, ".git"))) return `git+${pathToFileURL(PACKAGE_ROOT)}`;
  const installer = resolve(PACKAGE_ROOT, "../..");
  const source = basename(dirname(PACKAGE_ROOT)) === "node_modules" && dependencyIn(installer);
  if (!source)
    throw new KeelsonError("Cannot tell where this Keelson came from. Give its git URL or archive with --from.");
  return source.replace(/^file:(.*)/, (_, path: string) => `file:${resolve(installer, path)}`);
}

function checkedName(flag: string, value: string): string {
  if (/^\w[\w.-]{0,99}$/.test(value)) return value;
  throw new UsageError(
    `--${flag} must be letters, digits, hyphens, dots or underscores (found ${JSON.stringify(value)})`,
  );
}

/** Says what happened to the file. */
function writeIfNew(file: string, text: string): string {
  if (lstatSync(file, { throwIfNoEntry: false })) return "kept";
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: "wx" });
    return "created";
  } catch (error) {
    throw new KeelsonError(`Cannot write ${file}: ${messageOf(error)}`);
  }
}

/** Files that were there may start another program, which would read no stack file of Keelson's. */
function warnings(entry: string): string[] {
  const { main } = findProject(".", ".").file.value;
  const isFile = typeof main === "string" && statSync(main, { throwIfNoEntry: false })?.isFile();
  return isFile && readText(main, ".").includes(`${PACKAGE}/program`)
    ? []
    : [`Pulumi.yaml does not start Keelson yet. Set its main to ${entry}, which must load "${PACKAGE}/program".`];
}

function nextSteps(stack: string | undefined, source: string): string[][] {
  const installed = createRequire(resolve("package.json"))
    .resolve.paths(PACKAGE)
    ?.some((modules) => existsSync(join(modules, PACKAGE)));
  const install = dependencyIn(".") ? "npm install" : `npm install '${source}'`;
  const name = stack ?? "STACK";
  return [
    ...(installed && dependencyIn(".") ? [] : [[install, ""]]),
    [`npx keelson import cluster > Pulumi.${name}.yaml`, "# to take over what runs; or edit that file"],
    [`pulumi stack init ${name}`, ""],
    [`npx keelson up ${name}`, ""],
  ];
}

export const command = defineCommand({
  description: `Makes the current directory a Keelson project: stack files, with Keelson as an npm dependency.
It overwrites nothing, so it is safe to run again, as for --workflows.`,
  options: {
    stack: {
      type: "string",
      placeholder: "NAME",
      help: "Start a stack file of this name. Default: dev, unless there is one.",
    },
    workflows: { type: "boolean", help: "Add the GitHub workflows that preview, update and look for drift." },
    name: { type: "string", placeholder: "NAME", help: "The Pulumi project's name. Default: keelson." },
    from: { type: "string", placeholder: "SOURCE", help: "Where npm gets Keelson. Default: where this one came from." },
  },
  run(flags) {
    const name = checkedName("name", flags.name ?? "keelson");
    const hasStacks = stackFilesOf(findProject(".", ".")).length > 0;
    const stack = flags.stack === undefined ? (hasStacks ? undefined : "dev") : checkedName("stack", flags.stack);
    const source = flags.from ?? dependencyIn(".") ?? ownSource();
    const files: Files = {
      ...packageFile(source),
      ...projectFiles(name, valueAt(packageIn("."), ["type"])),
      ...(stack && stackFile(stack)),
      ...(flags.workflows && workflowFiles()),
    };
    // Pulumi takes either spelling, and a second file would hide the first.
    if (existsSync("Pulumi.yml")) delete files["Pulumi.yaml"];
    const rows = Object.entries(files).map(([file, text]) => [writeIfNew(file, text), file]);
    const local = /^(git\+)?file:\/|^\//.test(source)
      ? [`${source} is on this machine only. For a team, give package.json a git URL or a committed archive.`]
      : [];
    const notes = [...warnings(Object.keys(files).find((file) => file.startsWith("index.")) ?? ""), ...local].map(
      (note) => `warning: ${note}`,
    );
    print(
      [...table(rows), ...notes, "", "Next:", ...table(nextSteps(stack, source)).map((line) => `  ${line}`)].join("\n"),
    );
    return EXIT.ok;
  },
});
