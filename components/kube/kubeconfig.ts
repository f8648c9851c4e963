import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, isAbsolute, join, resolve, sep } from "node:path";
import { KeelsonError } from "../base/errors.ts";
import { isMap } from "../base/values.ts";
import { readText } from "../config/files.ts";
import { parseFirstDocument } from "../config/yaml/documents.ts";
import type { Connection } from "./types.ts";

// Chooses the cluster by client-go's rules, as the Kubernetes provider does.

export interface ClusterEntry {
  server: string;
  "certificate-authority"?: string;
  "certificate-authority-data"?: string;
  "insecure-skip-tls-verify"?: boolean;
  "tls-server-name"?: string;
  "proxy-url"?: string;
  extensions?: { name: string; extension?: unknown }[] | null;
}

export interface ExecEntry {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

export interface UserEntry {
  "client-certificate"?: string;
  "client-certificate-data"?: string;
  "client-key"?: string;
  "client-key-data"?: string;
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  as?: string;
  "as-groups"?: string[];
  "as-uid"?: string;
  "as-user-extra"?: Record<string, string[]>;
  exec?: ExecEntry;
  /** `file` is Keelson's own note of where renewed tokens are saved. */
  "auth-provider"?: { name?: string; config?: Partial<Record<string, string>> | null; file?: string };
}

interface Kubeconfig {
  "current-context"?: string;
  clusters?: { name: string; cluster?: ClusterEntry }[];
  users?: { name: string; user?: UserEntry }[];
  contexts?: { name: string; context?: { cluster?: string; user?: string } }[];
}

export interface KubeContext {
  context: string;
  cluster: ClusterEntry;
  user: UserEntry;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

export function isInline(kubeconfig: string): boolean {
  return kubeconfig.includes("\n") || kubeconfig.trimStart().startsWith("{");
}

function parseKubeconfig(text: string, source: string): Kubeconfig {
  try {
    const config = parseFirstDocument(text);
    const isList = (entries: unknown): boolean => Array.isArray(entries) && entries.every(isMap);
    if (isMap(config) && ["clusters", "users", "contexts"].every((key) => isList(config[key] ?? []))) return config;
  } catch {
    // The parser's message would quote the text, credentials included.
  }
  throw new KeelsonError(`${source} is not a kubeconfig. Check it with: kubectl config view`);
}

/** Whether this is a kubeconfig's content, with more in it than references to files and plugins. */
export function holdsCredentials(kubeconfig: string): boolean {
  if (!isInline(kubeconfig)) return false;
  const { users } = parseKubeconfig(kubeconfig, "kubernetes:kubeconfig");
  return (users ?? []).some(
    ({ user }) => user?.token || user?.password || user?.["client-key-data"] || user?.["auth-provider"],
  );
}

/** Makes the file's references absolute, and tells whether any was not. */
function anchorPaths(config: Kubeconfig, directory: string): boolean {
  let moved = false;
  const anchor = <T extends object>(entry: T | undefined, key: keyof T): void => {
    const path = entry?.[key];
    if (!entry || typeof path !== "string" || path === "" || isAbsolute(path)) return;
    Object.assign(entry, { [key]: resolve(directory, path) });
    moved = true;
  };
  for (const { cluster } of config.clusters ?? []) anchor(cluster, "certificate-authority");
  for (const { user } of config.users ?? []) {
    for (const key of ["client-certificate", "client-key", "tokenFile"] as const) anchor(user, key);
    if (["/", sep].some((mark) => user?.exec?.command?.includes(mark))) anchor(user?.exec, "command");
  }
  return moved;
}

function readFile(given: string): { config: Kubeconfig; path: string; hadRelativePaths: boolean } {
  const path = given.replace(/^~(?=\/)/, homedir());
  if (!existsSync(path)) {
    // One long line may be a kubeconfig in some encoding, which must not be echoed.
    const shown = path.length > 200 || /: /.test(path) ? "that kubernetes:kubeconfig names" : path;
    const several = path.includes(delimiter) ? " Several files go in the variable KUBECONFIG." : "";
    throw new KeelsonError(
      `The kubeconfig ${shown} does not exist. Set kubernetes:kubeconfig to one file, or to its content.${several}`,
    );
  }
  const config = parseKubeconfig(readText(path, process.cwd()), path);
  return { config, path, hadRelativePaths: anchorPaths(config, dirname(path)) };
}

/** The provider reads a named file as if it were inline, so relative paths in it need resolving first. */
export function kubeconfigForProvider(kubeconfig: string): string {
  if (kubeconfig === "" || isInline(kubeconfig)) return kubeconfig;
  const { config, hadRelativePaths } = readFile(kubeconfig);
  return hadRelativePaths ? JSON.stringify(config) : kubeconfig;
}

function readForClient(file: string): Kubeconfig {
  const { config, path } = readFile(file);
  for (const { user } of config.users ?? []) if (user?.["auth-provider"]) user["auth-provider"].file = path;
  return config;
}

/** Where client-go looks for `.kube`. On Windows Node knows only USERPROFILE, which client-go tries last. */
export function homeDirectory(env: NodeJS.ProcessEnv = process.env, platform: string = process.platform): string {
  const { HOME, HOMEDRIVE, HOMEPATH, USERPROFILE } = env;
  if (platform !== "win32") return HOME || homedir();
  const homes = [HOME, HOMEDRIVE && HOMEPATH && HOMEDRIVE + HOMEPATH, USERPROFILE];
  return homes.find((home) => home && existsSync(join(home, ".kube", "config"))) || HOME || USERPROFILE || homedir();
}

function configsOf({ kubeconfig }: Connection, env: NodeJS.ProcessEnv): Kubeconfig[] {
  if (kubeconfig) {
    return [isInline(kubeconfig) ? parseKubeconfig(kubeconfig, "kubernetes:kubeconfig") : readForClient(kubeconfig)];
  }
  const paths = env.KUBECONFIG ? env.KUBECONFIG.split(delimiter) : [join(homeDirectory(env), ".kube", "config")];
  return paths.filter((path) => existsSync(path)).map((path) => readForClient(path));
}

function inCluster({ KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port }: NodeJS.ProcessEnv): KubeContext {
  if (!host || !existsSync(`${SERVICE_ACCOUNT}/token`)) {
    throw new KeelsonError("No kubeconfig was found. Set kubernetes:kubeconfig in the stack file, or KUBECONFIG.");
  }
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
  return {
    context: "in-cluster",
    cluster: { server, "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt` },
    user: { tokenFile: `${SERVICE_ACCOUNT}/token` },
  };
}

/** Without a scheme, client-go uses TLS only when there is something to use it with. */
function serverUrl(cluster: ClusterEntry, user: UserEntry, name: string): string {
  const { server } = cluster;
  const hasTls = Object.entries({ ...cluster, ...user }).some(([key, value]) => value && /certificate|tls-v/.test(key));
  const url = String(server).includes("://") ? server : `${hasTls ? "https" : "http"}://${server}`;
  if (/^https?:$/.test(URL.parse(url)?.protocol ?? "")) return url;
  throw new KeelsonError(`The kubeconfig's server for context "${name}" is not a URL. Write it as https://host:port.`);
}

export function resolveContext(connection: Connection, env: NodeJS.ProcessEnv = process.env): KubeContext {
  const configs = configsOf(connection, env);
  if (configs.length === 0 && !connection.context) return inCluster(env);
  const contexts = configs.flatMap((config) => config.contexts ?? []);
  const name = connection.context || configs.map((config) => config["current-context"]).find(Boolean);
  const context = contexts.find((entry) => entry.name === name)?.context;
  if (!name || !context) {
    const problem = name ? `has no context "${name}"` : "has no current context";
    const choices = contexts.map((entry) => entry.name).join(", ");
    const cure = choices ? `Set kubernetes:context to one of: ${choices}` : "Set kubernetes:kubeconfig or KUBECONFIG";
    throw new KeelsonError(`The kubeconfig ${problem}. ${cure}.`);
  }
  const clusterName = connection.cluster || context.cluster;
  const cluster = configs
    .flatMap((config) => config.clusters ?? [])
    .find((entry) => entry.name === clusterName)?.cluster;
  if (!cluster?.server) {
    throw new KeelsonError(`The kubeconfig has no server for cluster "${clusterName}" of context "${name}". Add it.`);
  }
  const user = configs.flatMap((config) => config.users ?? []).find((entry) => entry.name === context.user)?.user ?? {};
  const server = serverUrl(cluster, user, name);
  // Credentials never travel in clear.
  return { context: name, cluster: { ...cluster, server }, user: /^https:/i.test(server) ? user : {} };
}
