import { DEFAULTS, type Settings, TUNED, WRAPPED } from "./pulumi.ts";

/** What the command line asked for. */
export interface Plan {
  runs: number;
  operators: number;
  nodes: number;
  /** A directory of charts. */
  charts: string | undefined;
  contenders: string[];
}

/** `keelson up` takes part only in the rows that compare Keelson with another tool. */
export const WITH_WRAPPER = [DEFAULTS, WRAPPED, TUNED];

export function settingsIn({ contenders }: Plan, among = [DEFAULTS, TUNED]): Settings[] {
  return among.filter(({ name }) => contenders.includes(name));
}

/** Every contestant once in each round, each round starting with another, so that a drift in the machine favours none. */
export function interleaved<T>({ runs }: Plan, contestants: T[]): T[] {
  return Array.from({ length: runs }, (_, round) => {
    const first = round % contestants.length;
    return [...contestants.slice(first), ...contestants.slice(0, first)];
  }).flat();
}
