import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import tls from "node:tls";
import { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
import ipaddr from "ipaddr.js";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { providerToken } from "./auth-provider.ts";
import { type ExecCredential, runPlugin } from "./exec-plugin.ts";
import type { KubeContext, UserEntry } from "./kubeconfig.ts";

function isExempt(host: string, port: string, entry: string): boolean {
  if (entry === "*") return true;
  if (ipaddr.isValid(host) && ipaddr.isValidCIDR(entry)) {
    const [address, range] = [ipaddr.parse(host), ipaddr.parseCIDR(entry)];
    return address.kind() === range[0].kind() && address.match(range);
  }
  const name = (entry.endsWith(`:${port}`) ? entry.slice(0, -port.length - 1) : entry).replace(/^\[|\]$/g, "");
  return host === name || host.endsWith(`.${name.replace(/^\*?\./, "")}`);
}

/** The proxy that client-go would use for this server. */
export function proxyFor({ cluster }: Pick<KubeContext, "cluster">, env: NodeJS.ProcessEnv): string | undefined {
  if (cluster["proxy-url"]) return cluster["proxy-url"];
  const { protocol, hostname, port } = new URL(cluster.server);
  const host = hostname.replace(/^\[|\]$/g, "");
  const proxy = protocol === "https:" ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  const usualPort = protocol === "https:" ? "443" : "80";
  const exempt = `localhost,127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ""}`.toLowerCase().split(",");
  if (!proxy || exempt.some((entry) => entry.trim() && isExempt(host, port || usualPort, entry.trim())))
    return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

function bytesOf(data: string | undefined, file: string | undefined): Buffer | undefined {
  if (data) return Buffer.from(data, "base64");
  return file ? readFileSync(file) : undefined;
}

/** As in Go, an authority may be an intermediate one, and without any the machine's own are trusted. */
function trusting(ca: Buffer | undefined): tls.SecureContextOptions {
  return { ca: ca ?? [...tls.getCACertificates(), ...tls.getCACertificates("system")], allowPartialTrustChain: true };
}

function impersonation(user: UserEntry): http.OutgoingHttpHeaders {
  if (!user.as) return {};
  const extra = Object.entries(user["as-user-extra"] ?? {});
  return {
    "Impersonate-User": user.as,
    "Impersonate-Group": user["as-groups"] ?? [],
    ...(user["as-uid"] && { "Impersonate-Uid": user["as-uid"] }),
    ...Object.fromEntries(extra.map(([key, values]) => [`Impersonate-Extra-${encodeURIComponent(key)}`, values])),
  };
}

export interface Credentials extends https.RequestOptions {
  /** When to ask for new ones, if their issuer said. */
  expiresAt?: number;
}

async function credentialsOf({ cluster, user }: KubeContext): Promise<Credentials> {
  const ca = bytesOf(cluster["certificate-authority-data"], cluster["certificate-authority"]);
  const cert = bytesOf(user["client-certificate-data"], user["client-certificate"]);
  const stated = user.tokenFile ? readFileSync(user.tokenFile, "utf8") : user.token;
  // As in client-go, credentials that are stated win over a plugin's.
  const issued: ExecCredential =
    user.exec && !stated && !cert && !user.username ? await runPlugin(user.exec, cluster, ca) : {};
  const token = String(stated || issued.token || (await providerToken(user, issuerOptions)) || "").trim();
  if (/[^ -~]/.test(token)) throw new Error("the token holds a line break or another character that no token has");
  const keys = {
    ...trusting(ca),
    cert: cert ?? issued.clientCertificateData,
    key: bytesOf(user["client-key-data"], user["client-key"]) ?? issued.clientKeyData,
  };
  // A damaged certificate or key is reported here, once, and not by each request.
  if (keys.cert) tls.createSecureContext(keys);
  return {
    ...keys,
    expiresAt: Date.parse(issued.expirationTimestamp ?? ""),
    rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    ...(cluster["tls-server-name"] && { servername: cluster["tls-server-name"] }),
    ...(user.username && { auth: `${user.username}:${user.password ?? ""}` }),
    headers: { ...(token && { Authorization: `Bearer ${token}` }), ...impersonation(user) },
  };
}

async function agentFor(target: Pick<KubeContext, "cluster">): Promise<http.Agent> {
  const proxy = proxyFor(target, process.env);
  const isPlain = /^http:/i.test(target.cluster.server);
  if (!proxy) return new (isPlain ? http : https).Agent({ keepAlive: true });
  if (proxy.startsWith("socks")) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // As in Go, the proxy resolves the server's name.
    return new SocksProxyAgent(proxy.replace("socks5:", "socks5h:"), { keepAlive: true });
  }
  return new (isPlain ? HttpProxyAgent : HttpsProxyAgent)({ proxy, keepAlive: true });
}

async function issuerOptions(
  server: string,
  { config }: NonNullable<UserEntry["auth-provider"]>,
): Promise<https.RequestOptions> {
  const ca = bytesOf(config?.["idp-certificate-authority-data"], config?.["idp-certificate-authority"]);
  return { ...trusting(ca), agent: await agentFor({ cluster: { server } }) };
}

/** TLS settings, headers and an agent for requests to the target. */
export async function requestOptions(target: KubeContext): Promise<Credentials> {
  try {
    return { ...(await credentialsOf(target)), agent: await agentFor(target) };
  } catch (error) {
    const reason = messageOf(error).trim().replace(/\.$/, "");
    throw new KeelsonError(
      `Cannot get credentials for context "${target.context}": ${reason}. Fix the kubeconfig, or log in again.`,
    );
  }
}
