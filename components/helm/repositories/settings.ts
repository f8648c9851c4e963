// What Helm knows on this machine: its repositories, and its logins to registries.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { isMap, type Values, valueAt } from "../../base/values.ts";
import { readText } from "../../config/files.ts";
import { parseDocuments } from "../../config/yaml/documents.ts";

const HELPER_MS = 20_000;

export function helmHome(
  kind: "CONFIG" | "CACHE",
  env: NodeJS.ProcessEnv,
  platform: string = process.platform,
): string {
  const under = (folder: string): string => join(homedir(), folder);
  const usual = {
    win32: { CONFIG: env.APPDATA, CACHE: env.TEMP },
    darwin: { CONFIG: under("Library/Preferences"), CACHE: under("Library/Caches") },
  }[platform] ?? { CONFIG: under(".config"), CACHE: under(".cache") };
  return env[`HELM_${kind}_HOME`] || join(env[`XDG_${kind}_HOME`] || usual[kind] || "", "helm");
}

const textOf = (file: string): string => (existsSync(file) ? readText(file, ".") : "");
const documentOf = (file: string): unknown => parseDocuments(textOf(file), file)[0];

/** The entries that `helm repo add` made. */
export function addedRepositories(env: NodeJS.ProcessEnv): Values[] {
  const file = env.HELM_REPOSITORY_CONFIG || join(helmHome("CONFIG", env), "repositories.yaml");
  return [valueAt(documentOf(file), ["repositories"])].flat().filter(isMap);
}

/** For a chart's name, the addresses of the added repositories that offer it. */
export function knownRepositories(env: NodeJS.ProcessEnv = process.env): (chart: string) => string[] {
  const cache = env.HELM_REPOSITORY_CACHE || join(helmHome("CACHE", env), "repository");
  const repositories = addedRepositories(env).map(({ name, url }) => ({
    url: String(url).replace(/\/\/[^/]*@/, "//"),
    charts: textOf(join(cache, `${name}-charts.txt`)).split(/\s+/),
  }));
  return (chart) => [...new Set(repositories.filter(({ charts }) => charts.includes(chart)).map(({ url }) => url))];
}

export const basicAuth = (username: unknown, password: unknown): string =>
  `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;

async function askHelper(helper: string, server: string): Promise<string | undefined> {
  const asked = promisify(execFile)(`docker-credential-${helper}`, ["get"], { timeout: HELPER_MS });
  asked.child.stdin?.on("error", () => {}).end(server);
  // A helper fails when it has no login, and the registry may need none.
  const login = await asked.then(({ stdout }) => JSON.parse(stdout)).catch(() => undefined);
  return login?.Secret ? basicAuth(login.Username, login.Secret) : undefined;
}

/** The Authorization header from `helm registry login`, or else from `docker login`. */
export async function registryLogin(host: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const server = host === "docker.io" || host.endsWith(".docker.io") ? "https://index.docker.io/v1/" : host;
  const files = [
    env.HELM_REGISTRY_CONFIG || join(helmHome("CONFIG", env), "registry/config.json"),
    join(env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json"),
  ];
  for (const config of files.map(documentOf)) {
    const helper = valueAt(config, ["credHelpers", server]) ?? valueAt(config, ["credsStore"]);
    const auth = valueAt(config, ["auths", server, "auth"]);
    const login = auth ? `Basic ${auth}` : helper && (await askHelper(String(helper), server));
    if (typeof login === "string" && login) return login;
  }
  return undefined;
}
