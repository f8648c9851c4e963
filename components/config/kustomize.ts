import { statSync } from "node:fs";
import { resolve } from "node:path";
import { refuse } from "./faults.ts";
import { missingPath } from "./files.ts";
import { outputOf } from "./programs.ts";

export const KUSTOMIZATION = /(^|[\\/])(kustomization\.ya?ml|Kustomization)$/;

/** What the real kustomize builds from `path`, as YAML. kubectl's built-in one will do. Throws a ConfigError. */
export function kustomizeBuild(path: string, directory: string): string {
  if (/^[\w+]+:\/\/|^git@/.test(path))
    refuse("must be a directory; list a remote base under resources in its kustomization.yaml");
  const target = resolve(directory, path.replace(KUSTOMIZATION, ""));
  if (!statSync(target, { throwIfNoEntry: false })) refuse(missingPath(path, directory));
  const invocation = { failure: `Kustomize cannot build ${path}` };
  const output =
    outputOf("kustomize", ["build", target], invocation) ?? outputOf("kubectl", ["kustomize", target], invocation);
  return output?.toString() ?? refuse("needs kustomize or kubectl, and neither is on PATH; install one of them");
}
