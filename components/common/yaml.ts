import { Composer, type CST, Lexer, LineCounter, Parser, type YAMLError } from "yaml";
import { KeelsonError } from "./errors.ts";
import { ConfigError, collecting, type Fault, formatFaults, type Place, type Sourced } from "./faults.ts";
import { helmDialect } from "./yaml-scalars.ts";
import { LIMITS, type Reading, TOO_DEEP, ValueReader } from "./yaml-values.ts";

/** Tokens, refused as soon as they nest too deep: what follows the parser is recursive. */
function* tokensOf(text: string, lines: LineCounter, tooDeep: (offset: number) => never): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > LIMITS.nesting + 2) tooDeep(parser.offset);
  }
  yield* parser.end();
}

const SYNTAX_CURES: Partial<Record<YAMLError["code"], string>> = {
  TAB_AS_INDENT: "indent with spaces",
  BLOCK_AS_IMPLICIT_KEY: 'check the indentation, and quote text that holds ": "',
  BAD_SCALAR_START: "quote the text",
};

function syntaxMessage({ code, message }: YAMLError): string {
  // Some messages end with the offending text, which may be a credential.
  const what = message.replace(/: ".*$/s, "").replace(/(extra characters): .*$/s, "$1");
  return `is not valid YAML: ${what}${SYNTAX_CURES[code] ? `; ${SYNTAX_CURES[code]}` : ""}`;
}

/** The documents of a YAML or JSON text, without the empty ones. Throws a ConfigError. */
export function readDocuments(source: string, file: string, reading: Reading): Sourced[] {
  const text = source.replace(/^\uFEFF/gm, "").replace(/\r\n?/g, "\n");
  const lines = new LineCounter();
  const faults: Fault[] = [];
  const placeAt = (offset: number): Place => {
    const { line, col } = lines.linePos(offset);
    return { file, line, column: col };
  };
  const fault = (offset: number, message: string): void => {
    faults.push({ path: [], message, place: placeAt(offset) });
  };
  const stop = (offset: number, message: string): never => {
    fault(offset, message);
    throw new ConfigError(faults);
  };
  const reader = new ValueReader(reading, { fault, stop, lineOf: (offset) => lines.linePos(offset).line });
  const composer = new Composer({ schema: "failsafe", uniqueKeys: false, resolveKnownTags: false });
  const documents: Sourced[] = [];
  for (const { contents, errors } of composer.compose(tokensOf(text, lines, (offset) => stop(offset, TOO_DEEP)))) {
    // Errors after the first are mostly its echoes.
    const [error] = errors;
    if (error) stop(error.pos[0], syntaxMessage(error));
    const value = reader.read(contents);
    const locate: Sourced["locate"] = (path, part = "value") => {
      const { offset, depth } = reader.find(contents, path, part);
      return { place: placeAt(offset), depth };
    };
    if (value !== null) documents.push({ value, locate });
  }
  if (faults.length > 0) throw new ConfigError(faults);
  return documents;
}

/** The documents of a Helm manifest or a Chart.yaml, read as Helm reads them. Empty ones are left out. */
export function parseDocuments(text: string, sourceName: string): unknown[] {
  const faults: Fault[] = [];
  const documents = collecting(faults, () => readDocuments(text, sourceName, { dialect: helmDialect, lenient: true }));
  if (!documents) throw new KeelsonError(formatFaults(faults).join("\n"));
  return documents.map(({ value }) => value);
}
