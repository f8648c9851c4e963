import { hash } from "node:crypto";
import { isDeferred, SecretText } from "./secrets.ts";
import { mapLeaves, type Path, valueAt } from "./values.ts";

// The cluster holds secrets in clear, beside all other values. So Keelson notes there which ones it was given as
// secrets, and whatever prints live values can leave them out. A mark is a hash of the path, never of the value.

function hashOfPath(path: Path): string {
  return hash("sha256", JSON.stringify(path)).slice(0, 6);
}

/** The marks of the secrets in `values`. A Pulumi Output may turn out to be one. */
export function secretPathHashes(values: unknown): string[] {
  const hashes: string[] = [];
  mapLeaves(values, (leaf, path) => {
    if (leaf instanceof SecretText || isDeferred(leaf)) hashes.push(hashOfPath(path));
  });
  return hashes.sort();
}

export function parsePathHashes(text: string | undefined): string[] | undefined {
  return text?.split(",").filter(Boolean);
}

/** Where live values hold what was given as a secret. Without marks, any text may have been. */
export function pathsWithHashes(values: unknown, hashes: string[] | undefined): Path[] {
  const paths: Path[] = [];
  // An Output may have stood for a whole map.
  const isSecret = (path: Path): boolean =>
    path.some((_, index) => hashes?.includes(hashOfPath(path.slice(0, index + 1))));
  mapLeaves(values, (leaf, path) => {
    if (typeof leaf === "string" && leaf !== "" && (hashes === undefined || isSecret(path))) paths.push(path);
  });
  return paths;
}

/** The live texts that were given as secrets. Never print them. */
export interface GivenSecrets {
  texts: string[];
  /** False where nothing tells which they were, so that `texts` holds every text. */
  known: boolean;
}

export function textsWithHashes(values: unknown, hashes: string[] | undefined): GivenSecrets {
  return {
    texts: pathsWithHashes(values, hashes).map((path) => String(valueAt(values, path))),
    known: hashes !== undefined,
  };
}
