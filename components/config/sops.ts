import { resolve } from "node:path";
import { SecretText } from "../base/secrets.ts";
import { isMap, mapLeaves, type Path, valueAt } from "../base/values.ts";
import { refuse, type Sourced } from "./faults.ts";
import { outputOf } from "./programs.ts";
import { parseDocuments } from "./yaml/documents.ts";

const CIPHERTEXT = /^ENC\[AES256_GCM,.*\]\s*$/s;

/** An operator in the cluster decrypts these, so their ciphertext is what must be applied. */
function isSopsSecret(value: unknown): boolean {
  return isMap(value) && value.kind === "SopsSecret" && String(value.apiVersion).startsWith("isindir.github.com/");
}

/** The path of the first value that SOPS has encrypted. Its own `sops.mac` is one, so no encrypted file is missed. */
export function ciphertextIn(value: unknown): Path | undefined {
  if (typeof value === "string") return CIPHERTEXT.test(value) ? [] : undefined;
  if (isSopsSecret(value)) return undefined;
  const entries = Array.isArray(value) ? value.entries() : Object.entries(isMap(value) ? value : {});
  for (const [step, item] of entries) {
    const found = ciphertextIn(item);
    if (found) return [step, ...found];
  }
  return undefined;
}

export const ENCRYPTED =
  "is encrypted with SOPS, which Keelson decrypts only in the project's own valuesFiles and manifest files. " +
  "Move what is secret to such a file, or to keelson:secrets with pulumi config set --secret --path";

/** Passes on documents that Keelson cannot decrypt, unless SOPS has encrypted them. */
export function unencrypted<Document extends Sourced>(documents: Document[]): Document[] {
  for (const { value, locate } of documents) {
    const path = ciphertextIn(value);
    if (path) refuse(ENCRYPTED, locate(path)?.place);
  }
  return documents;
}

/** What was not there in clear is a secret. A boolean stays plain, since Keelson's guards must read it. */
function concealed(clear: unknown, encrypted: unknown): unknown {
  return mapLeaves(clear, (leaf, path) =>
    (typeof leaf === "string" || typeof leaf === "number") && leaf !== valueAt(encrypted, path)
      ? new SecretText(leaf)
      : leaf,
  );
}

/** The documents of a file, through the user's `sops` if they are encrypted. The clear text never reaches the disk. */
export function decrypted(documents: Sourced[], file: string, directory: string): Sourced[] {
  if (!documents.some(({ value }) => ciphertextIn(value))) return documents;
  const type = /\.json$/i.test(file) ? "json" : "yaml";
  const args = ["--decrypt", "--input-type", type, "--output-type", type, resolve(directory, file)];
  const output =
    outputOf("sops", args, { failure: `sops cannot decrypt ${file}` }) ??
    refuse(`${file} is encrypted with SOPS, and sops is not on PATH. Install it, and give it the file's key`);
  const clear = parseDocuments(output.toString(), file).map((value, index) => ({
    value,
    locate: documents[index]?.locate ?? (() => undefined),
  }));
  return unencrypted(clear).map(({ value, locate }, index) => ({
    value: concealed(value, documents[index]?.value),
    locate,
  }));
}
