// Runs a stack with a release's code, and then with the checkout's, as an operator who upgrades Keelson would.
import assert from "node:assert/strict";
import { existsSync, lstatSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { run } from "./run.ts";
import { ROOT } from "./sandbox.ts";
import { type Stack, succeeds } from "./stack.ts";

/** The commit that first wrote state format 1. */
export const RELEASE = "2f6fa65ceb2d26b37d7b263897a5740eeee32cd3";

/** What Pulumi runs. The state's `__provider` line finds providers.cjs through the project's package.json. */
const CODE = ["package.json", "providers.cjs", "main.mjs", "startup.mjs", "index.ts", "components", "cli"];

const extracted = new Map<string, Promise<void>>();

async function extract(commit: string, dir: string) {
  const git = (...args: string[]) => run("git", args, { cwd: ROOT });
  assert.ok(
    (await git("cat-file", "-e", `${commit}^{commit}`)).code === 0,
    `This test runs the released code, and the checkout lacks commit ${commit}. ` +
      "In a shallow clone, run `git fetch --unshallow`.",
  );
  mkdirSync(dir);
  succeeds(await git("archive", "--output", `${dir}.tar`, commit));
  succeeds(await run("tar", ["-xf", `${dir}.tar`, "-C", dir]));
  symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
}

/** Charts, and files that the test wrote, stay as they are: only the code changes. */
function linkCode({ dir }: Stack, root: string) {
  for (const name of CODE.filter((name) => existsSync(join(root, name)))) {
    const link = join(dir, name);
    const found = lstatSync(link, { throwIfNoEntry: false });
    assert.ok(!found?.isDirectory(), `The test wrote into ${name}/, so its code cannot be switched.`);
    if (found?.isFile()) continue;
    rmSync(link, { force: true });
    symlinkSync(join(root, name), link);
  }
}

/** From now on the stack runs the code of `commit`, which is extracted once for each sandbox. Gives its directory. */
export async function useRelease(stack: Stack, commit = RELEASE) {
  const dir = resolve(stack.dir, "../..", `release-${commit}`);
  if (!extracted.has(dir)) extracted.set(dir, extract(commit, dir));
  await extracted.get(dir);
  linkCode(stack, dir);
  return dir;
}

/** From now on the stack runs the checkout's code again, with the same directory, config and state. */
export const useCheckout = (stack: Stack) => linkCode(stack, ROOT);
