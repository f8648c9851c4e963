import { EVENT_ID, type Event, getScalarValue, parseEvents, SCALAR_STYLE, YAMLException } from "js-yaml";
import { ConfigError, type Place } from "../faults.ts";

export const LIMITS = {
  fileBytes: 16 * 1024 * 1024,
  nesting: 200,
  /** What all the aliases of a file may add to it. */
  aliasedValues: 200_000,
  aliasedCharacters: 16 * 1024 * 1024,
} as const;

export const TOO_DEEP = `is nested more than ${LIMITS.nesting} levels deep, which is the limit`;

export interface Node {
  kind: "plain" | "quoted" | "alias" | "list" | "map";
  /** -1 for a value that is left out. */
  offset: number;
  /** A scalar's content, or an alias's name. */
  text: string;
  /** A list's items, or a map's keys and values in turn. */
  children: Node[];
  tag?: string | undefined;
  /** What an alias stands for. */
  target?: Node | undefined;
}

export interface Tree {
  root: Node;
  placeAt(offset: number): Place;
}

const NO_CHILDREN: Node[] = [];

function nodeOf(event: Exclude<Event, { type: typeof EVENT_ID.DOCUMENT | typeof EVENT_ID.POP }>, text: string): Node {
  if (event.type === EVENT_ID.ALIAS) {
    const name = text.slice(event.anchorStart, event.anchorEnd);
    return { kind: "alias", offset: event.anchorStart - 1, text: name, children: NO_CHILDREN };
  }
  const tag = event.tagStart < 0 ? undefined : text.slice(event.tagStart, event.tagEnd);
  if (event.type !== EVENT_ID.SCALAR) {
    return { kind: event.type === EVENT_ID.MAPPING ? "map" : "list", offset: event.start, text: "", children: [], tag };
  }
  const inQuotes = event.style === SCALAR_STYLE.SINGLE_QUOTED || event.style === SCALAR_STYLE.DOUBLE_QUOTED;
  const kind = event.style === SCALAR_STYLE.PLAIN ? "plain" : "quoted";
  const offset = tag === undefined ? event.valueStart - Number(inQuotes) : event.tagStart;
  return { kind, offset, text: getScalarValue(text, event), children: NO_CHILDREN, tag };
}

function rootsOf(events: Event[], text: string): Node[] {
  const anchors = new Map<string, Node>();
  const roots: Node[] = [];
  const open: Node[][] = [];
  for (const event of events) {
    if (event.type === EVENT_ID.DOCUMENT) open.push(roots);
    else if (event.type === EVENT_ID.POP) open.pop();
    else {
      const node = nodeOf(event, text);
      open.at(-1)?.push(node);
      if (node.kind === "alias") node.target = anchors.get(node.text);
      else if (event.anchorStart >= 0) anchors.set(text.slice(event.anchorStart, event.anchorEnd), node);
      if (node.kind === "map" || node.kind === "list") open.push(node.children);
    }
  }
  return roots;
}

const UNCLOSED = "is not valid YAML: a quote or a bracket before this line is not closed";

export const NO_BREAK_SPACE = "has a no-break space, which YAML does not treat as a space; replace it";

/** `near` is the text around the error, where what was pasted from a page shows. */
function syntaxMessage(reason: string, near: string): string {
  if (reason.includes("maxDepth")) return TOO_DEEP;
  if (/(^ *|[:-])\u00A0/m.test(near)) return `is not valid YAML: this line or one beside it ${NO_BREAK_SPACE}`;
  if (/^```/m.test(near)) return "is not valid YAML: remove the ``` lines of Markdown";
  // What follows a colon is the offending text, which may be a credential.
  const cure = /^(bad indentation|can not read|end of the stream)/.test(reason)
    ? '; check the indentation, and quote text that holds ": " or starts with a sign'
    : "";
  return `is not valid YAML: ${reason.replace(/: .*/s, "")}${cure}`;
}

const PADDING = " ".repeat(256);
/** Each line that is indented afresh means parsing its document again. This many characters may be read that way. */
const MOST_REREAD = 2 * LIMITS.fileBytes;

/**
 * The text from one `---` to the next. YAML demands that lines inside brackets and quotes be indented. Helm, kubectl
 * and Pulumi do not, so such lines are indented here, which changes nothing of what they say.
 */
class Part {
  text: string;
  readonly #start: Place & { line: number };
  readonly #padded = new Set<number>();
  #lineStarts: number[] | undefined;

  constructor(text: string, start: Place & { line: number }) {
    this.text = text;
    this.#start = start;
  }

  parse(budget: { reread: number }): Event[] {
    for (;;) {
      try {
        return parseEvents(this.text, { maxDepth: LIMITS.nesting + 2 });
      } catch (error) {
        if (!(error instanceof YAMLException)) throw error;
        const { line = 0, column = 0, position = 0 } = error.mark ?? {};
        budget.reread += position;
        const curable = error.reason === "deficient indentation" && position < this.text.length;
        if (!curable || this.#padded.has(line) || budget.reread > MOST_REREAD)
          throw this.#fault(error.reason, line, column);
        this.#padded.add(line);
        this.text = this.text.slice(0, position - column) + PADDING + this.text.slice(position - column);
      }
    }
  }

  /** An error in or right after lines that had to be indented comes from what was left open before them. */
  #fault(reason: string, line: number, column: number): ConfigError {
    let first = line;
    const lines = this.text.split("\n");
    for (let above = line - 1; this.#padded.has(above) || lines[above]?.trim() === ""; above--) {
      if (this.#padded.has(above)) first = above;
    }
    const near = lines.slice(Math.max(line - 1, 0), line + 2).join("\n");
    const unclosed = this.#padded.has(first) || reason === "deficient indentation";
    const place = unclosed ? { ...this.#start, line: this.#start.line + first, column: 1 } : this.#place(line, column);
    return new ConfigError([{ path: [], message: unclosed ? UNCLOSED : syntaxMessage(reason, near), place }]);
  }

  #place(line: number, column: number): Place {
    const shift = this.#padded.has(line) ? PADDING.length : 0;
    return { ...this.#start, line: this.#start.line + line, column: Math.max(column - shift, 0) + 1 };
  }

  readonly placeAt = (offset: number): Place => {
    this.#lineStarts ??= [0, ...Array.from(this.text.matchAll(/\n/g), ({ index }) => index + 1)];
    const line = Math.max(
      this.#lineStarts.findLastIndex((start) => start <= offset),
      0,
    );
    return this.#place(line, offset - (this.#lineStarts[line] ?? 0));
  };
}

/** The documents of a text as trees. Throws a ConfigError at the first syntax error. */
export function* treesOf(source: string, file: string): Generator<Tree> {
  const text = source
    .replace(/\r\n?/g, "\n")
    .replace(/(?<=^|\n)\uFEFF/g, "")
    .replace(/(?<=^|\n)%YAML 1\.[12] *(?=\n---)/g, "");
  const budget = { reread: 0 };
  let line = 1;
  for (const piece of text.split(/(?<=\n)(?=---\s)/)) {
    const part = new Part(piece, { file, line });
    const events = part.parse(budget);
    for (const root of rootsOf(events, part.text)) yield { root, placeAt: part.placeAt };
    line += piece.split("\n").length - 1;
  }
}
