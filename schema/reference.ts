import { z } from "zod";
import { addonKeys } from "../components/config/schema.ts";
import { entryOf, type Shape, stackShapes } from "./describe.ts";

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  object: "map",
  boolean: "boolean",
  integer: "integer",
};

const code = (value: unknown): string => `\`${typeof value === "string" ? value : JSON.stringify(value)}\``;

function typeOf(shape: Shape): string {
  if (shape.enum) return shape.enum.map(code).join(", ");
  if (shape.anyOf) return shape.anyOf.map(typeOf).join(", or ");
  if (shape.items) return `list of ${typeOf(shape.items).replace(/^(map|integer)$/, "$1s")}`;
  return [shape.type ?? "any"]
    .flat()
    .map((type) => TYPE_NAMES[type] ?? type)
    .join(", or ");
}

/** Plain text as Markdown: what would be taken for a formula or a tag becomes code. */
function prose(text = ""): string {
  return text.replace(/\$\{[^}]*\}|\S*<\w+>(\S*[^\s.])?|~\/\S*\w/g, code).replaceAll("|", "\\|");
}

function defaultOf(shape: Shape, required: boolean): string {
  if (required) return " Required.";
  return shape.default === undefined || typeof shape.default === "object" ? "" : ` Default: ${code(shape.default)}.`;
}

interface Row {
  key: string;
  /** The map that holds it, such as `keelson:cni.chart`. */
  parent: string;
  cells: string;
  /** Equal for keys that mean the same wherever they stand. */
  identity: string;
  required: boolean;
}

const COMMON = "every add-on";
const commonKeys = z.toJSONSchema(z.object(addonKeys([])), { io: "input", target: "draft-7" }) as Shape;

/** What every add-on has is explained only there. */
function meaningOf(name: string, shape: Shape, parent: string): string {
  return parent !== COMMON && shape.description === commonKeys.properties?.[name]?.description
    ? ""
    : prose(shape.description);
}

function rowsOf(shape: Shape, parent: string, prefix = ""): Row[] {
  return Object.entries(shape.properties ?? {}).flatMap(([name, each]) => {
    const key = prefix + name;
    const required = shape.required?.includes(name) ?? false;
    const cells = `${typeOf(each)} | ${(meaningOf(name, each, parent) + defaultOf(each, required)).trim()}`;
    const inner = each.items ?? each;
    const list = each.items ? "[]" : "";
    // An object's own fields are Kubernetes's to describe.
    const nested =
      inner.additionalProperties === false ? rowsOf(inner, `${parent}.${name}${list}`, `${key}${list}.`) : [];
    return [{ key, parent, cells, required, identity: JSON.stringify([name, each, required]) }, ...nested];
  });
}

/** Describes each optional key once. `described` holds the parent under which a key first appeared. */
function tableOf(rows: Row[], described: Map<string, string>): string {
  const lines = ["| Key | Type | Meaning |", "|---|---|---|"];
  const repeated: { key: string; first: string }[] = [];
  for (const { key, parent, cells, identity, required } of rows) {
    if (repeated.some((outer) => key.startsWith(`${outer.key}.`))) continue;
    const first = described.get(identity);
    if (first === undefined || required) {
      described.set(identity, first ?? parent);
      lines.push(`| ${code(key)} | ${cells} |`);
    } else if (first !== COMMON || key.includes(".")) repeated.push({ key, first });
  }
  const pointers = [...Map.groupBy(repeated, ({ first }) => first)].map(
    ([first, keys]) =>
      `- As in ${first === COMMON ? first : code(first)}: ${keys.map(({ key }) => code(key)).join(", ")}.`,
  );
  return [lines.join("\n"), pointers.join("\n")].filter(Boolean).join("\n\n");
}

function sectionOf(key: string, shape: Shape, described: Map<string, string>): string {
  const entry = entryOf(shape) ?? shape;
  const heading = `## ${code(entryOf(shape) ? `${key}.<name>` : key)}\n\n${prose(shape.description)}`;
  if (!entry.properties) return `${heading} Type: ${typeOf(shape)}.`;
  return `${heading}\n\n${tableOf(rowsOf(entry, key), described)}`;
}

export function referencePage(): string {
  const described = new Map<string, string>();
  const parts = [
    "# Configuration reference",
    "<!-- Generated from the schemas by `npm run generate`. Edit those, not this page. -->",
    "Every section is optional, and an unknown key is an error. [Configuration](configuration.md) explains merging, variables and guards.",
    "## Every add-on",
    "A section lists one of these again where its default or its guards differ.",
    tableOf(rowsOf(commonKeys, COMMON), described),
    ...Object.entries(stackShapes()).map(([key, shape]) => sectionOf(key, shape, described)),
  ];
  return `${parts.join("\n\n")}\n`;
}
