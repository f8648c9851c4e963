// Pulumi passes every number as a float, where `helm --set` passes integers. A template prints a float of a million or
// more as 2e+07. As text the number prints as it was meant, so it is passed as text where that changes nothing else.
import { isDeepStrictEqual } from "node:util";
import { type Finding, refusal, warning } from "../../base/findings.ts";
import { mapLeaves, type Path, type Values, valueAt } from "../../base/values.ts";
import { keyText } from "../../config/faults.ts";
import type { ChartObject } from "../manifest.ts";

const isLarge = (leaf: unknown): leaf is number => Number.isSafeInteger(leaf) && Math.abs(leaf as number) >= 1e6;

/** As Go prints it. */
const asFloat = (number: number): string => number.toExponential().replace(/e\+(\d)$/, "e+0$1");

function leavesOf(objects: ChartObject[]): unknown[] {
  const leaves: unknown[] = [];
  for (const object of objects)
    mapLeaves(object, (leaf, [field]) =>
      leaves.push(object.kind === "Secret" && field === "data" ? Buffer.from(String(leaf), "base64").toString() : leaf),
    );
  return leaves;
}

const holding = (objects: ChartObject[], text: string): ChartObject[] =>
  objects.filter((object) => leavesOf([object]).some((leaf) => typeof leaf === "string" && leaf.includes(text)));

const quotedAt = (values: Values, isMeant: (path: Path, number: number) => boolean) =>
  mapLeaves(values, (leaf, path) => (isLarge(leaf) && isMeant(path, leaf) ? String(leaf) : leaf)) as Values;

/** `values`, with the large numbers as text that `live` holds as text. */
export function quotedAsIn(values: Values, live: Values): Values {
  return quotedAt(values, (path, number) => valueAt(live, path) === String(number));
}

/** Whether the number as text cures a float, leaves the chart as it was, or changes something else. */
function effectOfQuoting(before: unknown[], after: unknown[], number: number): "cures" | "none" | "harms" {
  if (before.length !== after.length) return "harms";
  const [float, digits] = [asFloat(number), String(number)];
  // What does not show the number is a checksum, or generated.
  const changed = [...after.entries()].filter(([at, leaf]) => leaf !== before[at] && String(leaf).includes(digits));
  const isCured = ([at, leaf]: [number, unknown]) =>
    typeof before[at] === "string" && before[at].replaceAll(float, digits) === String(leaf).replaceAll(float, digits);
  return changed.length === 0 ? "none" : changed.every(isCured) ? "cures" : "harms";
}

export interface Numbers {
  values: Values;
  objects: ChartObject[];
  /** The installed revision's. */
  installed: ChartObject[] | undefined;
  /** Undefined when the chart does not take these values. */
  render(values: Values): Promise<ChartObject[] | undefined>;
}

function mangled(what: string, text: string, { objects, installed }: Numbers): Finding[] {
  const titles = holding(objects, text).map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  if (titles.length === 0 || (installed && holding(installed, text).length > 0)) return [];
  const message = `${what} becomes ${text} in ${titles.join(", ")}, since Pulumi passes numbers as floats. Quote the number if the chart takes text, or set that field with patches.`;
  return [installed ? refusal(message, "adopt-changes") : warning(message)];
}

/** The values with which large numbers arrive as stated, and a finding for each that cannot. */
export async function preserveNumbers(given: Numbers): Promise<{ values: Values; findings: Finding[] }> {
  const large: { path: Path; number: number }[] = [];
  mapLeaves(given.values, (leaf, path) => isLarge(leaf) && large.push({ path, number: leaf }));
  let { values, objects } = given;
  const stuck: typeof large = [];
  for (const { path, number } of large) {
    if (holding(objects, asFloat(number)).length === 0) continue;
    const quoted = quotedAt(values, (other) => isDeepStrictEqual(other, path));
    const rendered = await given.render(quoted);
    const effect = rendered ? effectOfQuoting(leavesOf(objects), leavesOf(rendered), number) : "harms";
    if (rendered && effect === "cures") [values, objects] = [quoted, rendered];
    if (effect === "harms") stuck.push({ path, number });
  }
  const findings = [
    ...stuck.flatMap(({ path, number }) =>
      mangled(keyText(["values", ...path]), asFloat(number), { ...given, objects }),
    ),
    ...mangled("A number in values", "%!d(float64", { ...given, objects }),
  ];
  return { values, findings };
}
