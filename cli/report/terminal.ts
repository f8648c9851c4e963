import { styleText } from "node:util";
import { printable, type Report, type Section, sectionsOf } from "./sections.ts";

const RED: Section[] = ["refusals", "errors", "deletions"];
const YELLOW: Section[] = ["repairs", "adoptions", "restarts", "warnings", "drift"];

/** Colours are left out where standard output is no terminal, or NO_COLOR is set. */
export function toTerminal(report: Report): string {
  const verdict = styleText("bold", printable(`${report.stack ? `${report.stack}: ` : ""}${report.summary}`));
  const sections = sectionsOf(report).map(({ section, title, entries }) => {
    const colour = RED.includes(section) ? "red" : YELLOW.includes(section) ? "yellow" : "bold";
    const lines = entries.flatMap(({ addon, text, details }) => [
      `  ${addon === undefined ? "" : `${addon}: `}${text}`,
      ...details.map((detail) => `      ${detail}`),
    ]);
    return [styleText(colour, title), ...lines.map(printable)].join("\n");
  });
  return [verdict, ...sections].join("\n\n");
}
