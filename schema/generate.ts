import { writeFileSync } from "node:fs";
import { editorSchema } from "./editor.ts";
import { referencePage } from "./reference.ts";

/** The files that are made from the zod schemas, by their path in the repository. */
export function generatedFiles(): Record<string, string> {
  return {
    "schema/stack.schema.json": `${JSON.stringify(editorSchema(), undefined, 2)}\n`,
    "docs/reference.md": referencePage(),
  };
}

if (import.meta.main) {
  for (const [path, text] of Object.entries(generatedFiles())) {
    writeFileSync(new URL(`../${path}`, import.meta.url), text);
    console.log(`Wrote ${path}`);
  }
}
