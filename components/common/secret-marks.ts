import { hash } from "node:crypto";
import { isDeferred, SecretText } from "./secret.ts";
import { mapLeaves, type Path, valueAt } from "./values.ts";

// The cluster holds secrets in clear, beside all other values. So Keelson notes there which ones it was given as
// secrets, and whatever prints live values can leave them out. A mark is a hash of the path, never of the value.

function markOf(path: Path): string {
  return hash("sha256", JSON.stringify(path)).slice(0, 6);
}

/** The marks of the secrets in `values`. A Pulumi Output may turn out to be one. */
export function secretMarks(values: unknown): string[] {
  const marks: string[] = [];
  mapLeaves(values, (leaf, path) => {
    if (leaf instanceof SecretText || isDeferred(leaf)) marks.push(markOf(path));
  });
  return marks.sort();
}

export function parseMarks(text: string | undefined): string[] | undefined {
  return text?.split(",").filter(Boolean);
}

/** Where live values hold what was given as a secret. Without marks, any text may have been. */
export function markedPaths(values: unknown, marks: string[] | undefined): Path[] {
  const paths: Path[] = [];
  // An Output may have stood for a whole map.
  const isMarked = (path: Path): boolean => path.some((_, index) => marks?.includes(markOf(path.slice(0, index + 1))));
  mapLeaves(values, (leaf, path) => {
    if (typeof leaf === "string" && leaf !== "" && (marks === undefined || isMarked(path))) paths.push(path);
  });
  return paths;
}

/** The live texts that were given as secrets. Never print them. */
export interface GivenSecrets {
  texts: string[];
  /** False where nothing tells which they were, so that `texts` holds every text. */
  known: boolean;
}

export function markedTexts(values: unknown, marks: string[] | undefined): GivenSecrets {
  return { texts: markedPaths(values, marks).map((path) => String(valueAt(values, path))), known: marks !== undefined };
}
