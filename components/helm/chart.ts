import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { isMap, type Values } from "../base/values.ts";
import { parseDocuments } from "../config/yaml/documents.ts";

export interface LocalChart {
  name: string;
  version: string;
  values: Values;
  /** Of the content, since Helm sees no change in a local chart whose version stays the same. */
  digest: string;
}

type Files = Map<string, Buffer>;

const TAR_BLOCK = 512;

function directoryFiles(root: string, under = ""): [string, Buffer][] {
  return readdirSync(join(root, under))
    .filter((name) => !name.startsWith(".") || name === ".helmignore")
    .sort()
    .flatMap((name) => {
      const path = under ? `${under}/${name}` : name;
      return statSync(join(root, path)).isDirectory()
        ? directoryFiles(root, path)
        : [[path, readFileSync(join(root, path))]];
    });
}

/** The entries of a chart archive, without the chart's own folder in their names. */
function archiveFiles(archive: Buffer): [string, Buffer][] {
  const tar = gunzipSync(archive);
  const field = (from: number, length: number): string =>
    tar.toString("utf8", from, from + length).replace(/\0.*/s, "");
  const files: [string, Buffer][] = [];
  for (let at = 0; at < tar.length && tar[at] !== 0; ) {
    const size = Number.parseInt(field(at + 124, 12), 8) || 0;
    const name = [field(at + 345, 155), field(at, 100)].filter(Boolean).join("/");
    files.push([name.replace(/^(\.\/)?[^/]*\//, ""), tar.subarray(at + TAR_BLOCK, at + TAR_BLOCK + size)]);
    at += TAR_BLOCK * (1 + Math.ceil(size / TAR_BLOCK));
  }
  return files;
}

function filesOf(path: string): Files {
  const cure = "Name a chart's directory or its .tgz archive, relative to the project.";
  if (!existsSync(path)) throw new KeelsonError(`The chart ${path} does not exist. ${cure}`);
  try {
    const files = new Map(statSync(path).isDirectory() ? directoryFiles(path) : archiveFiles(readFileSync(path)));
    if (files.has("Chart.yaml")) return files;
  } catch (error) {
    throw new KeelsonError(`The chart ${path} cannot be read: ${messageOf(error)}. ${cure}`);
  }
  throw new KeelsonError(`The chart ${path} holds no Chart.yaml. ${cure}`);
}

export function localChart(path: string): LocalChart {
  const files = filesOf(path);
  const mapIn = (file: string): Values =>
    parseDocuments(files.get(file)?.toString() ?? "", `${path}/${file}`).find(isMap) ?? {};
  const hash = createHash("sha256");
  for (const [name, content] of files) {
    // Git may check text out with either line ending, and that is no edit.
    hash.update(`${name}\0${content.toString("latin1").replaceAll("\r\n", "\n")}\0`, "latin1");
  }
  const { name, version } = mapIn("Chart.yaml");
  return {
    name: String(name),
    version: String(version),
    get values() {
      return mapIn("values.yaml");
    },
    digest: hash.digest("hex").slice(0, 12),
  };
}

/** What a chart's source tells that one rendering of it cannot. */
export interface ChartTraits {
  /** It asks the cluster or the release's history, so Helm may render other objects than a preview does. */
  looksUp: boolean;
  hasCrdFolder: boolean;
  /** Whether a template or a value names this hook event, under any condition. */
  mayHook(event: string): boolean;
}

export const UNKNOWN_TRAITS: ChartTraits = { looksUp: true, hasCrdFolder: true, mayHook: () => true };

function withSubcharts(files: [string, Buffer][]): [string, Buffer][] {
  return files.flatMap((file) =>
    /(^|\/)charts\/[^/]+\.tgz$/.test(file[0]) ? withSubcharts(archiveFiles(file[1])) : [file],
  );
}

/** `values` count too, since a chart may run them as templates. */
export function traitsOf(path: string, values: Values): ChartTraits {
  const files = withSubcharts([...filesOf(path)]);
  const sources = files.filter(([name]) => !/\.md$|(^|\/)(NOTES\.txt$|values\.schema\.json$|crds\/[^/]*$)/.test(name));
  const text = [...sources.map(([, content]) => content.toString()), JSON.stringify(values)].join("\n");
  const actions = text.match(/\{\{.*?\}\}/gs) ?? [];
  return {
    looksUp: actions.some((action) => /(?<![\w.$])lookup\s|Release\.(IsUpgrade|IsInstall|Revision)/.test(action)),
    hasCrdFolder: files.some(([name]) => /^(charts\/[^/]+\/)*crds\//.test(name)),
    mayHook: (event) => text.includes(event),
  };
}
