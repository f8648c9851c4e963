import type { Addon } from "../components/stack/schema.ts";
import { defineCommand, EXIT, JSON_OPTION, oneStack, print, printJson, table, UsageError } from "./command.ts";
import { PROJECT_OPTION, soleStackFile } from "./project.ts";
import { readStackFile } from "./stack-file.ts";

export interface Node {
  name: string;
  section: string;
  /** 1 for those that wait for nothing. It is one more than the highest stage that it waits for. */
  stage: number;
  /** What it waits for, without what one of those waits for already. */
  after: string[];
}

/** `addons` are in dependency order. */
export function graphOf(addons: Addon[]): Node[] {
  const seen = new Map<string, { node: Node; ancestors: string[] }>();
  for (const { name, section, spec } of addons) {
    const parents = spec.dependsOn.flatMap((other) => seen.get(other) ?? []);
    const indirect = new Set(parents.flatMap(({ ancestors }) => ancestors));
    const stage = Math.max(0, ...parents.map(({ node }) => node.stage)) + 1;
    const after = spec.dependsOn.filter((other) => !indirect.has(other));
    seen.set(name, { node: { name, section, stage, after }, ancestors: [...indirect, ...after] });
  }
  return [...seen.values()].map(({ node }) => node).sort((a, b) => a.stage - b.stage);
}

function toText(nodes: Node[]): string {
  const rows = nodes.map(({ stage, name, section, after }) => [String(stage), name, section, after.join(", ")]);
  return nodes.length > 0 ? table([["STAGE", "ADD-ON", "SECTION", "AFTER"], ...rows]).join("\n") : "No add-ons.";
}

/** Nodes get numbers, since a name such as `end` means something to Mermaid. */
function toMermaid(nodes: Node[]): string {
  const ids = new Map(nodes.map(({ name }, index) => [name, `n${index}`]));
  return [
    "flowchart LR",
    ...nodes.map(({ name }) => `${ids.get(name)}["${name}"]`),
    ...nodes.flatMap(({ name, after }) => after.map((other) => `${ids.get(other)} --> ${ids.get(name)}`)),
  ].join("\n  ");
}

export const command = defineCommand({
  operands: "[STACK]",
  description: `Shows the order of a stack's add-ons, offline. Each starts as soon as those that it comes after are ready.`,
  options: {
    format: { type: "string", placeholder: "FORM", help: "text or mermaid. Default: text." },
    ...PROJECT_OPTION,
    ...JSON_OPTION,
  },
  run({ format, json, project }, operands) {
    if (format !== undefined && json) throw new UsageError("--format does not go with --json. Leave one out.");
    if (![undefined, "text", "mermaid"].includes(format))
      throw new UsageError(`--format is "${format}". Give text or mermaid, or use --json.`);
    const file = soleStackFile(oneStack(undefined, operands), project);
    const nodes = graphOf(readStackFile(file, project).stack.addons);
    if (json) printJson({ addons: nodes });
    else print(format === "mermaid" ? toMermaid(nodes) : toText(nodes));
    return EXIT.ok;
  },
});
