import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { isMap, type Values, valueAt } from "../../../components/base/values.ts";
import { readText } from "../../../components/config/files.ts";
import { parseDocuments } from "../../../components/config/yaml/documents.ts";
import { UsageError } from "../../command.ts";

// Helm does not record where a chart came from, so the user tells, or the repositories that Helm knows here do.

/** The sources given as `NAME=SOURCE`, by name. */
export function statedSources(options: string[] = []): Map<string, string> {
  return new Map(
    options.map((option) => {
      const [, name, source] = /^([\w.-]+)=(.+)$/.exec(option) ?? [];
      if (name && source) return [name, source];
      throw new UsageError("--chart takes NAME=SOURCE, such as ingress=https://charts.example.com or ovn=charts/ovn.");
    }),
  );
}

/** `chart` as it comes from a repository, a registry or a path. */
export function chartFrom(source: string, chart: Values): Values {
  if (source.startsWith("oci://")) return { name: source, version: chart.version };
  return /^https?:\/\//.test(source) ? { ...chart, repo: source } : { path: source };
}

function helmHome(kind: "CONFIG" | "CACHE", env: NodeJS.ProcessEnv): string {
  const folders =
    process.platform === "darwin"
      ? { CONFIG: "Library/Preferences", CACHE: "Library/Caches" }
      : { CONFIG: ".config", CACHE: ".cache" };
  return env[`HELM_${kind}_HOME`] || join(env[`XDG_${kind}_HOME`] || join(homedir(), folders[kind]), "helm");
}

/** For a chart's name, the addresses of the repositories from `helm repo add` that offer it. */
export function knownRepositories(env: NodeJS.ProcessEnv = process.env): (chart: string) => string[] {
  const file = env.HELM_REPOSITORY_CONFIG || join(helmHome("CONFIG", env), "repositories.yaml");
  const cache = env.HELM_REPOSITORY_CACHE || join(helmHome("CACHE", env), "repository");
  const textOf = (path: string): string => (existsSync(path) ? readText(path, ".") : "");
  const listed = valueAt(parseDocuments(textOf(file), file), [0, "repositories"]);
  const repositories = (Array.isArray(listed) ? listed : []).filter(isMap).map(({ name, url }) => ({
    url: String(url).replace(/\/\/[^/]*@/, "//"),
    charts: textOf(join(cache, `${name}-charts.txt`)).split(/\s+/),
  }));
  return (chart) => [...new Set(repositories.filter(({ charts }) => charts.includes(chart)).map(({ url }) => url))];
}
