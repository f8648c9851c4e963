import { isMap, valueAt } from "../../base/values.ts";

// The part of kubectl's JSONPath that readiness checks use. General libraries evaluate filters as code, or
// reject kubectl's spelling.

type Step = (value: unknown) => unknown[];

const KEY = String.raw`(?:[^.[\]\\\s=()'"{}*]|\\.)+`;
const QUOTED = `'([^']*)'|"([^"]*)"`;

const unescaped = (key: string): string => key.replace(/\\(.)/g, "$1");
const keysOf = (dotted: string): string[] => (dotted.match(new RegExp(KEY, "g")) ?? []).map(unescaped);
const childrenOf: Step = (value) => (Array.isArray(value) || isMap(value) ? Object.values(value) : []);
const field =
  (key: string): Step =>
  (value) => [valueAt(value, [key])];

const STEPS: [RegExp, (match: (string | undefined)[]) => Step][] = [
  [/^(?:\.\*|\[\*\])/, () => childrenOf],
  [new RegExp(String.raw`^\.(${KEY})`), ([, key = ""]) => field(unescaped(key))],
  [new RegExp(String.raw`^\[(?:${QUOTED})\]`), ([, single, double]) => field(single ?? double ?? "")],
  [
    /^\[(-?\d+)\]/,
    ([, index]) =>
      (value) =>
        Array.isArray(value) ? [value.at(Number(index))] : [],
  ],
  [
    new RegExp(String.raw`^\[\?\(?@((?:\.${KEY})+)\s*==\s*(?:${QUOTED}|([\w.-]+))\)?\]`),
    ([, dotted = "", single, double, bare]) =>
      (value) =>
        childrenOf(value).filter((item) => String(valueAt(item, keysOf(dotted))) === (single ?? double ?? bare)),
  ],
];

/** Reads `.a.b`, `{.a.b}` or `$.a.b`, with `[0]`, `[*]`, `['a.b']` and `[?(@.type=="Ready")]`. Undefined if it is none. */
export function parseJsonPath(text: string): ((object: unknown) => unknown[]) | undefined {
  let rest = text
    .trim()
    .replace(/^\{(.*)\}$/, "$1")
    .replace(/^\$/, "")
    .replace(/^(?=\w)/, ".");
  const steps: Step[] = [];
  do {
    const found = STEPS.find(([pattern]) => pattern.test(rest));
    const match = found?.[0].exec(rest);
    if (!found || !match) return undefined;
    steps.push(found[1](match));
    rest = rest.slice(match[0].length);
  } while (rest !== "");
  return (object) =>
    steps.reduce((values, step) => values.flatMap(step), [object]).filter((value) => value !== undefined);
}
