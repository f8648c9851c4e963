// The versions in which a chart is published.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { KeelsonError } from "../../base/errors.ts";
import { isMap, valueAt } from "../../base/values.ts";
import { missingPath } from "../../config/files.ts";
import { parseDocuments } from "../../config/yaml/documents.ts";
import type { ChartSpec } from "../schema.ts";
import { type Access, type Answer, get } from "./http.ts";
import { addedRepositories, basicAuth, registryLogin } from "./settings.ts";

const MOST_PAGES = 200;

export interface Published {
  version: string;
  deprecated?: boolean;
}

/** The answer's YAML or JSON. */
function contentOf({ status, text }: Answer, url: URL, login: string): unknown {
  const where = url.origin + url.pathname;
  if (status === 401 || status === 403) throw new KeelsonError(`${where} answers ${status}. Log in with \`${login}\`.`);
  if (status !== 200) throw new KeelsonError(`${where} answers ${status}. Check the chart's address.`);
  try {
    return parseDocuments(text, where)[0];
  } catch {
    return undefined;
  }
}

async function readIndex(repo: string, access: Access): Promise<unknown> {
  const url = new URL(repo);
  url.pathname = url.pathname.replace(/\/*$/, "/index.yaml");
  const index = contentOf(await get(url, access), url, "helm repo add");
  if (!isMap(valueAt(index, ["entries"])))
    throw new KeelsonError(`${repo} is not a Helm repository. Check chart.repo.`);
  return index;
}

/** Several charts may share a repository, whose index is large. */
const indexes = new Map<string, Promise<unknown>>();

async function inRepository({ repo = "", name = "", username, password }: ChartSpec, caFile?: string) {
  const bare = (url: unknown): string => String(url).replace(/\/+$/, "");
  const added = addedRepositories(process.env).find(({ url }) => bare(url) === bare(repo));
  // Only Pulumi can decrypt the stack's secrets.
  const login = typeof username === "string" && typeof password === "string" ? { username, password } : added;
  const access = {
    authorization: login?.username ? basicAuth(login.username, login.password) : undefined,
    caFile: caFile ?? (added?.caFile ? String(added.caFile) : undefined),
  };
  const key = JSON.stringify([bare(repo), access]);
  if (!indexes.has(key)) indexes.set(key, readIndex(repo, access));
  const entries = [valueAt(await indexes.get(key), ["entries", name])].flat().filter(isMap);
  if (entries.length === 0) throw new KeelsonError(`${repo} has no chart ${name}. Check chart.name.`);
  return entries.map(({ version, deprecated }) => ({ version: String(version), deprecated: deprecated === true }));
}

/** Answers a registry's challenge, which may send even an anonymous reader to fetch a token. */
async function authorize(challenge: string, host: string, { caFile }: Access): Promise<Access> {
  const authorization = await registryLogin(host, process.env);
  const { realm = "", ...rest } = Object.fromEntries(
    [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map((pair) => pair.slice(1)),
  );
  const url = URL.parse(realm);
  if (!/^bearer /i.test(challenge) || url?.protocol !== "https:") return { authorization, caFile };
  for (const key of ["service", "scope"]) if (rest[key]) url.searchParams.set(key, rest[key]);
  const issued = contentOf(await get(url, { authorization, caFile }), url, `helm registry login ${host}`);
  return { authorization: `Bearer ${valueAt(issued, ["token"]) ?? valueAt(issued, ["access_token"])}`, caFile };
}

async function inRegistry(address: string, caFile?: string): Promise<Published[]> {
  const [, host = "", path] = /^oci:\/\/([^/]+)\/([^:@]+)/.exec(address) ?? [];
  const first = URL.parse(`https://${host === "docker.io" ? "registry-1.docker.io" : host}/v2/${path}/tags/list`);
  if (!path || !first) throw new KeelsonError(`${address} is no chart's address, such as oci://ghcr.io/org/chart.`);
  const tags: unknown[] = [];
  let access: Access = { caFile };
  for (let url = first, page = 0; page < MOST_PAGES && url.origin === first.origin; page++) {
    let answer = await get(url, access);
    if (answer.status === 401) {
      access = await authorize(answer.headers["www-authenticate"] ?? "", host, access);
      answer = await get(url, access);
    }
    tags.push(valueAt(contentOf(answer, url, `helm registry login ${host}`), ["tags"]) ?? []);
    const [, next] = /<([^>]+)>;\s*rel="?next/.exec(String(answer.headers.link)) ?? [];
    // A tag cannot hold a plus sign, so Helm writes an underscore.
    if (!next) return tags.flat().map((tag) => ({ version: String(tag).replaceAll("_", "+") }));
    url = new URL(next, url);
  }
  throw new KeelsonError(`${host} returns too many pages of tags for ${path}.`);
}

export async function publishedVersions(chart: ChartSpec, directory: string): Promise<Published[]> {
  const caFile = chart.caFile && resolve(directory, chart.caFile);
  if (chart.caFile && !existsSync(caFile ?? "")) throw new KeelsonError(missingPath(chart.caFile, directory));
  return chart.name?.startsWith("oci://") ? inRegistry(chart.name, caFile) : inRepository(chart, caFile);
}
