// The add-ons' lines: redrawn in place on a terminal, and otherwise printed as they change.
import { styleText } from "node:util";
import { oneLine } from "../command.ts";
import type { Line } from "./progress.ts";

export interface Display {
  show(lines: Line[]): void;
  /** Prints text that stays, above the lines. */
  say(text: string): void;
  /** Shows the lines for the last time. */
  end(lines: Line[]): void;
}

type Output = Pick<NodeJS.WriteStream, "columns" | "rows"> & { write(text: string): unknown };

const COLOURS = {
  queued: "dim",
  working: "cyan",
  ready: "green",
  applied: "yellow",
  removed: "green",
  failed: "red",
  stopped: "yellow",
  "not started": "dim",
} as const;

function rowsOf(lines: Line[], width = Number.POSITIVE_INFINITY): string[] {
  const nameWidth = Math.max(...lines.map(({ name }) => name.length));
  return lines.map(({ name, state, time, detail }) => {
    const row =
      `${oneLine(name).padEnd(nameWidth)}  ${state.padEnd(11)} ${time.padStart(6)}  ${oneLine(detail)}`.trimEnd();
    const fitted = row.length > width ? `${row.slice(0, width - 1).toWellFormed()}…` : row;
    return fitted.slice(0, nameWidth) + fitted.slice(nameWidth).replace(state, styleText(COLOURS[state], state));
  });
}

/** The cursor cannot go above the screen, so a stack that does not fit shows first what is under way. */
function fitting(lines: Line[], { rows, columns }: Output): string[] {
  const [height, width] = [Math.max(rows || 24, 3) - 1, (columns || 80) - 1];
  if (lines.length <= height) return rowsOf(lines, width);
  const rank = ({ state }: Line): number => ["queued", "working", "failed"].indexOf(state);
  const first = new Set(lines.toSorted((a, b) => rank(b) - rank(a)).slice(0, height - 1));
  const shown = lines.filter((line) => first.has(line));
  return [...rowsOf(shown, width), `and ${lines.length - shown.length} more`];
}

export function liveDisplay(output: Output): Display {
  let drawn: string[] = [];
  function redraw(above: string, rows: string[]): void {
    const erase = drawn.length > 0 ? `\x1b[${drawn.length}F\x1b[J` : "";
    // Without wrapping, a row of wide characters still takes one line.
    output.write(`${erase}${above}\x1b[?7l${rows.map((row) => `${row}\n`).join("")}\x1b[?7h`);
    drawn = rows;
  }
  return {
    show(lines) {
      const rows = fitting(lines, output);
      if (String(rows) !== String(drawn)) redraw("", rows);
    },
    say: (text) => redraw(`${text}\n\n`, drawn),
    end: (lines) =>
      redraw(
        rowsOf(lines)
          .map((row) => `${row}\n`)
          .join(""),
        [],
      ),
  };
}

export function plainDisplay(output: Output): Display {
  const last = new Map<string, string>();
  function show(lines: Line[]): void {
    for (const { name, state, time, detail } of lines) {
      const said = `${state} ${detail}`;
      const isNews = last.get(name) !== said && (detail !== "" || (state !== "working" && state !== "queued"));
      // Of a queued add-on, only what it first waited for.
      if (!isNews || (state === "queued" && last.has(name))) continue;
      last.set(name, said);
      output.write(`${oneLine(`${name}: ${state}${time && ` (${time})`}${detail && `: ${detail}`}`)}\n`);
    }
  }
  return { show, say: (text) => output.write(`${text}\n`), end: show };
}
