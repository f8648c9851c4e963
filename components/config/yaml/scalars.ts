/** How a tool reads a scalar that has no quotes. */
export type Dialect = (plain: string) => unknown;

const spellings = (words: string): Set<string> =>
  new Set(words.split(" ").flatMap((word) => [word, word.toUpperCase(), word.replace(/^./, (c) => c.toUpperCase())]));

const NULL = new Set(["", "~", ...spellings("null")]);
const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9]\d*)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;

/** Go's YAML libraries: a leading zero means octal, underscores are ignored, and 12:30 is text. */
function goNumber(plain: string): number | bigint | undefined {
  if (!/^[-+.\d]/.test(plain)) return undefined;
  if (NOT_FINITE.test(plain)) return Number.NaN;
  const digits = plain.startsWith(".") ? plain : plain.replaceAll("_", "");
  const [, sign, magnitude] = INTEGER.exec(digits) ?? [];
  if (magnitude === undefined)
    return FLOAT.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
  const integer = BigInt(magnitude.replace(/^0(?=\d)/, "0o")) * (sign === "-" ? -1n : 1n);
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

function goDialect(yes: string, no: string): Dialect {
  const [truths, falsehoods] = [spellings(yes), spellings(no)];
  return (plain) => {
    if (NULL.has(plain)) return null;
    if (truths.has(plain) || falsehoods.has(plain)) return truths.has(plain);
    return goNumber(plain) ?? plain;
  };
}

/** Helm and kubectl keep YAML 1.1's booleans. Dates stay text. */
export const helmDialect: Dialect = goDialect("true yes y on", "false no n off");

const coreDialect = goDialect("true", "false");
const TIMESTAMP =
  /^\d{4}-(0?[1-9]|1[0-2])-(0?[1-9]|[12]\d|3[01])([Tt]\d\d?:\d\d?:\d\d?(\.\d+)?(Z|[-+]\d\d:\d\d)| \d\d?:\d\d?:\d\d?(\.\d+)?)?$/;

/** In Pulumi's stack files yes, no, on and off are text, and a date turns into Go's spelling of it, which is refused. */
export const stackDialect: Dialect = (plain) =>
  TIMESTAMP.test(plain) ? "0001-01-01 00:00:00 +0000 UTC" : coreDialect(plain);

export const INEXACT_INTEGER = "is an integer beyond 2^53, which would lose digits on its way; quote it";

/** The bounds in a CRD's schema are floating-point numbers to Kubernetes too. */
export function mayBeRounded(key: unknown): boolean {
  return key === "maximum" || key === "minimum";
}
