import { DEFAULTS, type Settings, TUNED } from "./pulumi.ts";

/** What the command line asked for. */
export interface Plan {
  runs: number;
  operators: number;
  nodes: number;
  contenders: string[];
}

export function settingsIn({ contenders }: Plan): Settings[] {
  return [DEFAULTS, TUNED].filter(({ name }) => contenders.includes(name));
}

/** Every contestant once in each round, each round starting with another, so that a drift in the machine favours none. */
export function interleaved<T>({ runs }: Plan, contestants: T[]): T[] {
  return Array.from({ length: runs }, (_, round) => {
    const first = round % contestants.length;
    return [...contestants.slice(first), ...contestants.slice(0, first)];
  }).flat();
}
