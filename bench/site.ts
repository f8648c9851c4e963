import { existsSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { type Api, connect } from "../sandbox/api.ts";
import { environmentOf } from "../sandbox/environment.ts";
import { start, stop } from "../sandbox/lifecycle.ts";
import { filesOf, type SandboxOptions } from "../sandbox/options.ts";
import { type Cost, measure, type RunOptions } from "./measure.ts";

export const ROOT = resolve(import.meta.dirname, "..");
export const SHARED = resolve(ROOT, "../shared");

/** A fresh sandbox. */
export interface Site {
  dir: string;
  env: NodeJS.ProcessEnv;
  /** Its requests are not counted. */
  api: Api;
  /** Measures a program, and counts its requests in the API server's audit log. */
  run(program: string, args: string[], options: RunOptions): Promise<Cost>;
}

export async function onFreshSite<T>(options: SandboxOptions, work: (site: Site) => Promise<T>): Promise<T> {
  const dir = mkdtempSync(join(tmpdir(), "keelson-bench-"));
  const realCrds = join(SHARED, "olm/crds");
  await start(dir, { audit: true, olmCrds: existsSync(realCrds) ? realCrds : undefined, ...options });
  const files = filesOf(dir);
  const api = connect(files.systemKubeconfig);
  // A watch has two entries with one id.
  const requests = () => new Set(readFileSync(files.auditLog, "utf8").match(/"auditID":"[^"]+"/g)).size;
  async function run(...command: Parameters<Site["run"]>): Promise<Cost> {
    const before = requests();
    const cost = await measure(...command);
    return { ...cost, requests: requests() - before };
  }
  // Default settings mean the defaults, whatever this shell has been tuned to.
  const inherited = Object.entries(environmentOf(dir)).filter(
    ([name]) => !/^(PULUMI_(PARALLEL|SKIP_CHECKPOINTS)|NODE_COMPILE_CACHE|ANSIBLE_|K8S_AUTH_)/.test(name),
  );
  try {
    return await work({ dir, env: { ...Object.fromEntries(inherited), NO_COLOR: "1" }, api, run });
  } finally {
    api.close();
    await stop(dir);
  }
}
