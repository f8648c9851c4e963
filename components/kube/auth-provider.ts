// A kubeconfig's `auth-provider`, which came before credential plugins.
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { parseJson, valueAt } from "../base/values.ts";
import type { UserEntry } from "./kubeconfig.ts";

const DEADLINE_MS = 120_000;

export async function providerToken(user: UserEntry): Promise<unknown> {
  const config = user["auth-provider"]?.config ?? {};
  if (config.tokenFile) return readFileSync(config.tokenFile, "utf8");
  const { "id-token": idToken, "access-token": token, "cmd-path": command, expiry } = config;
  if (!command || (token && !(Date.parse(expiry ?? "") < Date.now()))) return idToken ?? token;
  const args = config["cmd-args"]?.match(/\S+/g) ?? [];
  const { stdout } = await promisify(execFile)(command, args, { timeout: DEADLINE_MS }).catch((error) => {
    throw new Error(`the auth-provider's command ${command} failed: ${error.stderr?.trim() || error.code}`);
  });
  return valueAt(parseJson(stdout), config["token-key"]?.match(/[^{}.]+/g) ?? ["access_token"]);
}
