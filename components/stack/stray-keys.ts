import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import type { Values } from "../base/values.ts";
import { ConfigError, type Sourced, unsourced } from "../config/faults.ts";
import { onlyMaps, readText } from "../config/files.ts";
import { unencrypted } from "../config/sops.ts";
import { readDocuments } from "../config/yaml/documents.ts";
import { stackDialect } from "../config/yaml/scalars.ts";
import { ON_PURPOSE, slipsIn } from "./slips.ts";

/** In the order in which Pulumi looks for a project's file. */
const EXTENSIONS = [".json", ".yaml", ".yml"];

/** The one document of a file of Pulumi's own. `name` is what its places call the file. */
export function pulumiDocument(text: string, name: string, { lenient = false } = {}): Sourced<Values> {
  const [first, ...others] = readDocuments(text, name, { dialect: stackDialect, keepEmpty: true, lenient });
  const second = others.find(({ value }) => value !== null);
  const stated = first && first.value !== null ? [first] : [];
  if (second === undefined) return onlyMaps(stated, "a map with the key config")[0] ?? unsourced({});
  const message = `starts a second document, which Pulumi would not read; remove the --- above it. ${ON_PURPOSE}`;
  throw new ConfigError([{ path: [], message, place: second.locate([])?.place }]);
}

function projectFrom(directory: string): { root: string; extension: string } | undefined {
  const extension = EXTENSIONS.find((each) => existsSync(join(directory, `Pulumi${each}`)));
  if (extension) return { root: directory, extension };
  return dirname(directory) === directory ? undefined : projectFrom(dirname(directory));
}

/**
 * Reads the stack's file, of which Pulumi hands over only a part, and throws a ConfigError if settings stand where they
 * would not be read, or are encrypted with SOPS. `stack` may be qualified, as in `org/project/dev`.
 */
export function refuseStrayKeys(directory: string, stack: string): void {
  const project = projectFrom(resolve(directory));
  if (!project) return;
  const { root, extension } = project;
  // Lenient, since what Pulumi accepts in other people's keys is not Keelson's to refuse.
  const read = (file: string): Sourced<Values> =>
    pulumiDocument(readText(file, root), relative(root, resolve(root, file)), { lenient: true });
  const { name, stackConfigDir } = read(`Pulumi${extension}`).value;
  const base = join(
    root,
    typeof stackConfigDir === "string" ? stackConfigDir : "",
    `Pulumi.${stack.split("/").at(-1)}`,
  );
  const file = [extension, ...EXTENSIONS].map((each) => base + each).find((each) => existsSync(each));
  if (file === undefined) return;
  const document = read(file);
  unencrypted([document]);
  const faults = slipsIn(document, String(name));
  if (faults.length > 0) throw new ConfigError(faults);
}
