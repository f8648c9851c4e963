import type { Cost } from "./measure.ts";

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

const UNITS = { s: 1, ms: 0, MB: 0, requests: 0, times: 2 };

export function show(value: number, unit: keyof typeof UNITS): string {
  return `${value.toFixed(UNITS[unit])} ${unit}`;
}

/** A figure beside its target. Prints nothing when a part of the figure was not measured. */
export function judge(title: string, value: number, unit: keyof typeof UNITS, goal: { min?: number; max?: number }) {
  if (Number.isNaN(value)) return;
  const { min = Number.NEGATIVE_INFINITY, max = Number.POSITIVE_INFINITY } = goal;
  const target = goal.min === undefined ? `at most ${show(max, unit)}` : `at least ${show(min, unit)}`;
  console.log(`  ${min <= value && value <= max ? "met   " : "missed"} ${title}: ${show(value, unit)} (${target})`);
}

type Sample = Pick<Cost, "seconds"> & Partial<Cost>;

function describe({ seconds, cpuSeconds, megabytes, requests, stateWrites, stateBytes, busy, parts }: Sample): string {
  const shares = Object.entries(parts ?? {}).map(
    ([name, part]) => `${name} ${show(part.cpuSeconds, "s")} ${show(part.megabytes, "MB")}`,
  );
  const facts = [
    show(seconds, "s"),
    cpuSeconds !== undefined && `CPU ${show(cpuSeconds, "s")}`,
    megabytes !== undefined && `peak ${show(megabytes, "MB")}`,
    requests !== undefined && show(requests, "requests"),
    stateWrites !== undefined && `${stateWrites} state writes`,
    stateBytes !== undefined && `state ${Math.round(stateBytes / 1000)} kB`,
    busy !== undefined && `machine ${Math.round(busy * 100)}% busy`,
  ];
  return facts.filter(Boolean).join(", ") + (shares.length > 1 ? `\n      ${shares.join(", ")}` : "");
}

/** The runs of one row. Each is printed as it comes, so that a benchmark cut short still gives figures. */
export class Samples {
  readonly #runs = new Map<string, Sample[]>();

  add(name: string, sample: Sample): void {
    this.#runs.set(name, [...(this.#runs.get(name) ?? []), sample]);
    console.log(`  ${name}: ${describe(sample)}`);
  }

  /** NaN when there was no such run. */
  median(name: string, field: "seconds" | "cpuSeconds" | "megabytes" | "requests" | "stateBytes" = "seconds"): number {
    return median((this.#runs.get(name) ?? []).flatMap((sample) => sample[field] ?? []));
  }

  printMedians(): void {
    for (const [name, runs] of this.#runs) {
      if (runs.length < 2) continue;
      const times = runs.map(({ seconds }) => seconds);
      const range = `${Math.min(...times).toFixed(1)} to ${show(Math.max(...times), "s")}`;
      console.log(`  median of ${runs.length}, ${name}: ${show(median(times), "s")} (${range})`);
    }
  }
}
