// Reads the blobs of a file-based catalog: YAML documents, or JSON values one after another.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import type { KubeObject } from "../../api.ts";

export type Blob = KubeObject;

function parseJsonStream(text: string): unknown[] {
  const values: unknown[] = [];
  let depth = 0;
  let start = 0;
  for (const { 0: token, index } of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}]/g)) {
    if (token === "{") depth++;
    if (token !== "}" || --depth > 0) continue;
    values.push(JSON.parse(text.slice(start, index + 1)));
    start = index + 1;
  }
  if (text.slice(start).trim()) values.push(JSON.parse(text.slice(start)));
  return values;
}

function parseYamlStream(text: string): unknown[] {
  return parseAllDocuments(text.replace(/\r\n?/g, "\n"), { merge: true }).map((document) => {
    if (document.errors[0]) throw document.errors[0];
    return document.toJS();
  });
}

export function parseBlobs(text: string): Blob[] {
  const values = (/^\s*\{\s*"/.test(text) ? parseJsonStream : parseYamlStream)(text).filter((value) => value !== null);
  const stray = values.findIndex((value) => typeof (value as Blob).schema !== "string");
  if (stray >= 0) throw new Error(`entry ${stray + 1} has no "schema", such as olm.package, olm.channel or olm.bundle`);
  return values as Blob[];
}

/** Every JSON and YAML file under `dir`, except hidden ones. */
export function readBlobs(dir: string): Blob[] {
  return readdirSync(dir, { recursive: true, encoding: "utf8" })
    .filter((file) => /\.(jsonl?|ya?ml)$/i.test(file) && !/(^|[\\/])\./.test(file))
    .sort()
    .flatMap((file) => {
      try {
        const blobs = parseBlobs(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(join(dir, file))));
        if (blobs.length === 0) throw new Error("the file is empty");
        return blobs;
      } catch (error) {
        throw new Error(`${file}: ${(error as Error).message}`);
      }
    });
}
