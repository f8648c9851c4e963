import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { withLock } from "./lock.mjs";
import { runQuietly } from "./run.mjs";

/** @type {(file: string) => Record<string, { version?: string, optional?: boolean }>} */
const packagesIn = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")).packages : {});

/** npm writes its record of node_modules last, so an interrupted install has none. @param {string} root */
export function areInstalled(root) {
  const installed = packagesIn(join(root, "node_modules", ".package-lock.json"));
  return Object.entries(packagesIn(join(root, "package-lock.json"))).every(
    ([path, { version, optional }]) =>
      path === "" || (installed[path] ? installed[path].version === version : optional),
  );
}

/** @param {string} root */
export async function provideDependencies(root) {
  if (areInstalled(root)) return;
  await withLock(join(root, "node_modules"), async () => {
    if (areInstalled(root)) return;
    console.error("Installing the npm dependencies, which takes about half a minute.");
    await runQuietly("npm", ["ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund"], { cwd: root });
  });
}
