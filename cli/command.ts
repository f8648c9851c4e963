import type { ParseArgsOptionsConfig, parseArgs } from "node:util";

export const EXIT = { ok: 0, failure: 1, usage: 2 } as const;

/** A command line that makes no sense. */
export class UsageError extends Error {}

export interface Described {
  help: string;
  placeholder?: string;
  /** It also takes the words that follow its value, up to the next option. */
  variadic?: boolean;
}

type Options = Record<string, ParseArgsOptionsConfig[string] & Described>;

export type Flags<Declared extends Options> = ReturnType<typeof parseArgs<{ options: Declared }>>["values"];

export interface Command<Declared extends Options = Options> {
  /** What follows the options, such as `FILE…`. Without it the command takes nothing there. */
  operands?: string;
  description: string;
  options: Declared;
  /** Gives the exit code. A KeelsonError or a UsageError is printed without a trace. */
  run(flags: Flags<Declared>, operands: string[]): number | Promise<number>;
}

/** Gives `run` the types of the options. */
export function defineCommand<const Declared extends Options>(command: Command<Declared>): Command {
  return command as Command;
}

export const JSON_OPTION = { json: { type: "boolean", help: "Print JSON." } } as const;

/** The stack that `--stack` or the operand names. An unset shell variable must not stand for the current one. */
export function oneStack(option: string | undefined, operands: string[]): string | undefined {
  const [stack, ...others] = [option ?? [], operands].flat();
  if (others.length > 0) throw new UsageError("Name one stack at most.");
  if (stack === "") throw new UsageError("The stack's name is empty.");
  return stack;
}

export function print(text: string): void {
  process.stdout.write(text.endsWith("\n") ? text : `${text}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, undefined, 2));
}

/** Text from a cluster or a file, made safe for one line of a terminal or a comment. */
export function oneLine(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]+\s*/gu, " ").trim();
}

/** Rows with their columns aligned. */
export function table(rows: string[][]): string[] {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  return rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
