// Reads OLM's release manifests, from their URLs or from the project.
import type { Values } from "../../base/values.ts";
import { ConfigError, collecting, type Fault, refuse, type Sourced } from "../../config/faults.ts";
import { readDownloaded, readManifests } from "../../config/manifest-sources.ts";
import { parseSourced } from "../../config/parse.ts";
import { type Manifest, manifestsSchema } from "../../manifests/schema.ts";
import { findObject, type Product } from "./products.ts";
import type { InstallSpec } from "./schema.ts";

const LINE = "<the sha256 line>";

/** A release has several files, and one refusal gives the checksums of all. */
function download(product: Product, { version = "", sha256 = {}, baseUrl }: InstallSpec): Sourced<Values>[] {
  const base = `${(baseUrl ?? product.releases).replace(/\/+$/, "")}/v${version.replace(/^v/, "")}`;
  const files = [...product.assets, ...(product.optionalAssets ?? []).filter((file) => sha256[file])];
  const checksums = { ...sha256 };
  const faults: Fault[] = [];
  const objects = files.flatMap((file) => {
    const note = (checksum: string): string => {
      checksums[file] = checksum;
      return LINE;
    };
    return collecting(faults, () => readDownloaded({ url: `${base}/${file}`, sha256: sha256[file] }, note)) ?? [];
  });
  const fault = faults.find(({ message }) => !message.includes(LINE)) ?? faults[0];
  if (!fault) return objects;
  const line = `sha256: { ${files.map((file) => `${file}: "${checksums[file]}"`).join(", ")} }`;
  throw new ConfigError([{ ...fault, message: fault.message.replace(LINE, line) }]);
}

/** Throws a ConfigError. */
export function readRelease(product: Product, spec: InstallSpec, directory: string): Manifest[] {
  const seen = new Set<string>();
  const documents = spec.files?.flatMap((file) => readManifests(file, directory, seen)) ?? download(product, spec);
  const schema = manifestsSchema.shape.objects.unwrap().element;
  const objects = documents.map((document) => parseSourced(schema, document, []));
  const lacks = (kind: string, names: string[]): string[] =>
    names.filter((name) => !findObject(objects, kind, name)).map((name) => `${kind} ${name}`);
  const missing = [...lacks("CustomResourceDefinition", product.crds), ...lacks("Deployment", product.controllers)];
  if (missing.length > 0) {
    const needed = product.assets.join(" and ");
    refuse(`its manifests hold no ${missing.join(", no ")}. Give ${needed} of a release such as ${product.example}`);
  }
  return objects.filter(({ kind }) => spec.defaultCatalog || kind !== product.catalogKind);
}
