// A release's manifest, as text and as objects.
import { type Values, valueAt } from "../base/values.ts";
import { unsourced } from "../config/faults.ts";
import { unwrapLists } from "../config/files.ts";
import { parseDocuments } from "../config/yaml/documents.ts";
import { yamlText } from "../config/yaml/print.ts";
import type { KubeObject } from "../kube/types.ts";

export type ChartObject = KubeObject & { apiVersion: string; kind: string } & Values;

/** The text that Helm reads as these objects. */
export function manifestOf(objects: ChartObject[]): string {
  return objects.map((object) => `---\n${yamlText(object)}`).join("");
}

/** The objects among a manifest's documents, with lists unpacked. */
export function objectsIn(documents: unknown[]): ChartObject[] {
  const objects = documents.flatMap((document) => unwrapLists(unsourced(document))).map(({ value }) => value);
  return objects.filter((object): object is ChartObject => Boolean(valueAt(object, ["metadata", "name"])));
}

/** The text of a CRD up to its `spec`, where nothing follows that, or only a `status`. */
function headOfCrd(document: string): string | undefined {
  const start = document.indexOf("\nspec:\n") + 1;
  const head = document.slice(0, start);
  if (!/^kind: CustomResourceDefinition$/m.test(head)) return undefined;
  return /\n(?![\s#]|status:|$)/.test(document.slice(start)) ? undefined : head;
}

/** Schemas are most of a manifest and few checks need them, so a CRD's `spec` and `status` are parsed when first read. */
function parseLazily(document: string, sourceName: string): unknown[] {
  const head = headOfCrd(document);
  if (head === undefined) return parseDocuments(document, sourceName);
  const [crd] = parseDocuments(head, sourceName);
  let whole: unknown;
  for (const key of document.includes("\nstatus:") ? ["spec", "status"] : ["spec"]) {
    const get = (): unknown => {
      whole ??= parseDocuments(document, sourceName)[0];
      return valueAt(whole, [key]);
    };
    Object.defineProperty(crd, key, { get, enumerable: true });
  }
  return [crd];
}

export function parseManifest(text: string, sourceName: string): ChartObject[] {
  return objectsIn(text.split(/(?<=\n)(?=---\s)/).flatMap((document) => parseLazily(document, sourceName)));
}
