// Keelson as others install it.
import { cpSync, existsSync, mkdirSync, mkdtempSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { getVersion } from "@pulumi/kubernetes/utilities.js";
import { run } from "./run.ts";
import { ROOT } from "./sandbox.ts";
import { succeeds } from "./stack.ts";

/** The SDK that goes with the sandbox's provider. npm would take the newest. */
export const PROVIDER_SDK = `@pulumi/kubernetes@${getVersion()}`;

// A git install needs scripts to build. Without a `pulumi` to find, those of Pulumi's packages download no plugins.
const withoutPulumi = process.env.PATH.split(delimiter).filter((dir) => !existsSync(join(dir, "pulumi")));
const PATH = [dirname(process.execPath), ...withoutPulumi].join(delimiter);

export async function inDirectory(cwd, program, ...args) {
  const env = { ...process.env, PATH, npm_config_audit: "false", npm_config_fund: "false" };
  return succeeds(await run(program, args, { cwd, env }));
}

export const npm = (cwd, ...args) => inDirectory(cwd, "npm", "--prefix", cwd, "--prefer-offline", ...args);

/** The working tree as a repository of its own, so that uncommitted edits are tested too. */
export async function snapshot(parent: string) {
  const source = mkdtempSync(join(parent, "source-"));
  const { stdout } = await inDirectory(ROOT, "git", "ls-files", "--cached", "--others", "--exclude-standard");
  for (const file of stdout.split("\n").filter((file) => file && existsSync(join(ROOT, file)))) {
    mkdirSync(dirname(join(source, file)), { recursive: true });
    cpSync(join(ROOT, file), join(source, file));
  }
  const git = (...args) =>
    inDirectory(source, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", ...args);
  await git("init", "--quiet");
  await git("add", "--all");
  await git("commit", "--quiet", "-m", "Snapshot");
  return source;
}

/** The archive that `npm pack` makes of a snapshot. */
export async function packed(source: string) {
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  return join(source, (await npm(source, "pack", "--silent")).stdout.trim().split("\n").at(-1));
}
