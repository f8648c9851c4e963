import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import ipaddr from "ipaddr.js";
import { KeelsonError, messageOf } from "../common/errors.ts";
import { withDeadline } from "../common/time.ts";
import type { Target, UserEntry } from "./kubeconfig.ts";

const PLUGIN_DEADLINE_MS = 120_000;

function isExempt(host: string, port: string, entry: string): boolean {
  if (entry === "*") return true;
  if (ipaddr.isValid(host) && ipaddr.isValidCIDR(entry)) {
    const [address, range] = [ipaddr.parse(host), ipaddr.parseCIDR(entry)];
    return address.kind() === range[0].kind() && address.match(range);
  }
  const name = entry.endsWith(`:${port}`) ? entry.slice(0, -port.length - 1) : entry;
  return host === name || host.endsWith(`.${name.replace(/^\*?\./, "")}`);
}

/** The proxy that client-go would use for this server. */
export function proxyFor({ cluster }: Pick<Target, "cluster">, env: NodeJS.ProcessEnv): string | undefined {
  if (cluster["proxy-url"]) return cluster["proxy-url"];
  const { protocol, hostname, port } = new URL(cluster.server);
  const host = hostname.replace(/^\[|\]$/g, "");
  const proxy = protocol === "https:" ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  const exempt = `localhost,127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ""}`.toLowerCase().split(",");
  if (!proxy || exempt.some((entry) => entry.trim() && isExempt(host, port || "443", entry.trim()))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

function bytesOf(data: string | undefined, file: string | undefined): Buffer | undefined {
  if (data) return Buffer.from(data, "base64");
  return file ? readFileSync(file) : undefined;
}

function staticOptions({ cluster, user }: Target): https.RequestOptions {
  const token = user.tokenFile ? readFileSync(user.tokenFile, "utf8").trim() : user.token;
  return {
    ca: bytesOf(cluster["certificate-authority-data"], cluster["certificate-authority"]),
    cert: bytesOf(user["client-certificate-data"], user["client-certificate"]),
    key: bytesOf(user["client-key-data"], user["client-key"]),
    rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
    ...(user.username && { auth: `${user.username}:${user.password ?? ""}` }),
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(user.as && { "Impersonate-User": user.as, "Impersonate-Group": user["as-groups"] ?? [] }),
    },
  };
}

function withExecInfo(exec: NonNullable<UserEntry["exec"]>): UserEntry["exec"] {
  const info = { apiVersion: exec.apiVersion, kind: "ExecCredential", spec: { interactive: false } };
  return { ...exec, env: [...(exec.env ?? []), { name: "KUBERNETES_EXEC_INFO", value: JSON.stringify(info) }] };
}

/** Credential plugins and proxies are the Kubernetes client's job. It is slow to load, so only they load it. */
async function applyPlugins({ cluster, user }: Target, proxyUrl: string | undefined, options: https.RequestOptions) {
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    // That flag is also the client's switch for plain HTTP.
    { name: "cluster", server: cluster.server, proxyUrl, skipTLSVerify: cluster.server.startsWith("http:") },
    { name: "user", exec: user.exec ? withExecInfo(user.exec) : undefined, authProvider: user["auth-provider"] },
  );
  await withDeadline(config.applyToHTTPSOptions(options), PLUGIN_DEADLINE_MS, "the credential plugin gave no answer");
}

/** TLS settings, headers and an agent for requests to the target. */
export async function requestOptions(target: Target): Promise<https.RequestOptions> {
  try {
    const options = staticOptions(target);
    const proxy = proxyFor(target, process.env);
    if (proxy || target.user.exec || target.user["auth-provider"]) await applyPlugins(target, proxy, options);
    if (!proxy)
      options.agent = new (target.cluster.server.startsWith("http:") ? http : https).Agent({ keepAlive: true });
    return options;
  } catch (error) {
    throw new KeelsonError(
      `Cannot get credentials for context "${target.context}": ${messageOf(error).trim()}. Fix the kubeconfig, or log in again.`,
    );
  }
}
