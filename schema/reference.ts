import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { addonKeys } from "../components/config/schema.ts";
import { entryOf, type Shape, stackShapes } from "./describe.ts";

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  object: "map",
  boolean: "true or false",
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
  return text.replace(/\$\{[^}]*\}|\S*<\w+>\S*|~\/\S*\w/g, code).replaceAll("|", "\\|");
}

function defaultOf(shape: Shape, required: boolean): string {
  if (required) return "required";
  return shape.default === undefined || typeof shape.default === "object" ? "" : code(shape.default);
}

function rowsOf(shape: Shape, prefix = ""): string[] {
  return Object.entries(shape.properties ?? {}).flatMap(([key, each]) => {
    const cells = [
      code(prefix + key),
      typeOf(each),
      defaultOf(each, shape.required?.includes(key) ?? false),
      prose(each.description),
    ];
    // An object's own fields are Kubernetes's to describe.
    const closed = (each.items ?? each).additionalProperties === false;
    return [
      `| ${cells.join(" | ")} |`,
      ...(closed ? rowsOf(each.items ?? each, `${prefix}${key}${each.items ? "[]" : ""}.`) : []),
    ];
  });
}

const tableOf = (shape: Shape): string =>
  ["| Key | Type | Default | Meaning |", "|---|---|---|---|", ...rowsOf(shape)].join("\n");

function sectionOf(key: string, shape: Shape, common: Shape): string {
  const entry = entryOf(shape) ?? shape;
  const heading = `## ${code(entryOf(shape) ? `${key}.<name>` : key)}\n\n${prose(shape.description)}`;
  if (!entry.properties) return `${heading} Type: ${typeOf(shape)}.`;
  const own = Object.entries(entry.properties).filter(
    ([name, each]) => !isDeepStrictEqual(each, common.properties?.[name]),
  );
  return `${heading}\n\n${tableOf({ ...entry, properties: Object.fromEntries(own) })}`;
}

export function referencePage(): string {
  const common = z.toJSONSchema(z.object(addonKeys([])), { io: "input", target: "draft-7" }) as Shape;
  const parts = [
    "# Configuration reference",
    "<!-- Generated from the schemas by `npm run generate`. Edit those, not this page. -->",
    "Every key of a stack file. All `keelson:` keys are optional, and an unknown key is an error.\n[Configuration](configuration.md) explains merging, variables and secrets.",
    "## Every add-on",
    "A section lists one of these again where its default or its guards differ.",
    tableOf(common),
    ...Object.entries(stackShapes()).map(([key, shape]) => sectionOf(key, shape, common)),
  ];
  return `${parts.join("\n\n")}\n`;
}
