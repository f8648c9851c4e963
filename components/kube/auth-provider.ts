// A kubeconfig's `auth-provider`, which came before credential plugins.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import https from "node:https";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { parseJson, valueAt } from "../base/values.ts";
import type { UserEntry } from "./kubeconfig.ts";

type AuthProvider = NonNullable<UserEntry["auth-provider"]>;
type Route = (url: string, provider: AuthProvider) => Promise<https.RequestOptions>;

const DEADLINE_MS = 60_000;
/** client-go renews a token this long before it expires. */
const EARLY_MS = 10_000;

function hasExpired(idToken: string): boolean {
  const claims = parseJson(Buffer.from(idToken.split(".")[1] ?? "", "base64url").toString());
  return Number(valueAt(claims, ["exp"])) * 1000 < Date.now() + EARLY_MS;
}

async function askIssuer(url: string, options: https.RequestOptions, form?: URLSearchParams): Promise<unknown> {
  const post = form && { method: "POST", headers: { "Content-Type": "application/x-www-form-urlencoded" } };
  const request = https.request(url, { ...options, ...post, signal: AbortSignal.timeout(DEADLINE_MS) });
  const [response] = await once(request.end(form?.toString()), "response");
  const answer = parseJson(await text(response));
  if (response.statusCode === 200) return answer;
  throw new Error(
    `the OIDC issuer answers ${response.statusCode} ${valueAt(answer, ["error"]) ?? response.statusMessage}`,
  );
}

async function renewIdToken(provider: AuthProvider, route: Route): Promise<string> {
  const config = provider.config ?? {};
  const {
    "idp-issuer-url": issuer,
    "refresh-token": refresh_token,
    "client-id": client_id = "",
    "client-secret": client_secret,
  } = config;
  if (!issuer || !refresh_token) throw new Error("the id-token has expired, and there is no refresh-token");
  const discovery = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const endpoint = String(valueAt(await askIssuer(discovery, await route(issuer, provider)), ["token_endpoint"]));
  const form = new URLSearchParams({
    grant_type: "refresh_token",
    refresh_token,
    client_id,
    ...(client_secret && { client_secret }),
  });
  const answer = await askIssuer(endpoint, await route(endpoint, provider), form);
  const [idToken, refreshToken = refresh_token] = ["id_token", "refresh_token"].map((key) => valueAt(answer, [key]));
  if (typeof idToken !== "string") throw new Error("the OIDC issuer gave no id_token");
  // Many issuers take a refresh token only once, so kubectl too saves the new one.
  if (provider.file) {
    const saved = readFileSync(provider.file, "latin1").replaceAll(refresh_token, () => String(refreshToken));
    writeFileSync(
      provider.file,
      config["id-token"] ? saved.replaceAll(config["id-token"], () => idToken) : saved,
      "latin1",
    );
  }
  return idToken;
}

/** `route` gives the TLS settings and the agent for an OIDC issuer. */
export async function providerToken({ "auth-provider": provider }: UserEntry, route: Route): Promise<unknown> {
  const config = provider?.config ?? {};
  const { "id-token": idToken, "access-token": token, "cmd-path": command, tokenFile, expiry } = config;
  if (tokenFile) return readFileSync(tokenFile, "utf8");
  if (provider?.name === "oidc") return idToken && !hasExpired(idToken) ? idToken : renewIdToken(provider, route);
  if (!command || (token && !(Date.parse(expiry ?? "") < Date.now()))) return token;
  const args = config["cmd-args"]?.match(/\S+/g) ?? [];
  const { stdout } = await promisify(execFile)(command, args, { timeout: DEADLINE_MS }).catch((error) => {
    throw new Error(`the auth-provider's command ${command} failed: ${error.stderr?.trim() || error.code}`);
  });
  return valueAt(parseJson(stdout), config["token-key"]?.match(/[^{}.]+/g) ?? ["access_token"]);
}
