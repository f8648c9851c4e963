import { isMap, type Path } from "../base/values.ts";
import { ConfigError, type Sourced } from "./faults.ts";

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
  "is encrypted with SOPS, and Keelson would apply the ciphertext. Decrypt the file (sops decrypt), " +
  "and move what is secret to keelson:secrets with pulumi config set --secret --path";

/** Passes on the documents of a file, unless SOPS has encrypted it. */
export function unencrypted<Document extends Sourced>(documents: Document[]): Document[] {
  for (const { value, locate } of documents) {
    const path = ciphertextIn(value);
    if (path) throw new ConfigError([{ path: [], message: ENCRYPTED, place: locate(path)?.place }]);
  }
  return documents;
}
