// NAME-state-N.json is a state of format N, and NAME-config-N.yaml says how it was made.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import type { SandboxOptions } from "../../sandbox/options.ts";
import { ROOT } from "./sandbox.ts";

export const STATES = join(ROOT, "test/fixtures/states");

/** Stands for the UID of `kube-system` in a saved state. */
export const CLUSTER_ID = "the-cluster-id";

interface Recipe {
  /** The release that writes this format. */
  commit: string;
  /** States that commits before it saved from the same config. */
  earlier?: string[];
  stack: string;
  sandbox: SandboxOptions;
  secrets?: Record<string, string>;
  config: Record<string, unknown>;
}

export const configFile = (name: string, format: number) => join(STATES, `${name}-config-${format}.yaml`);

export type SavedState = ReturnType<typeof savedStates>[number];

/** Oldest format first. */
export function savedStates() {
  return readdirSync(STATES)
    .flatMap((file) => {
      const [, name, digits] = /^(.+)-config-(\d+)\.yaml$/.exec(file) ?? [];
      if (!name) return [];
      const format = Number(digits);
      const recipe: Recipe = parse(readFileSync(configFile(name, format), "utf8"));
      const own = join(STATES, `${name}-state-${format}.json`);
      const files = [own, ...(recipe.earlier ?? []).map((each) => join(STATES, each))];
      return [{ ...recipe, name, format, file: own, files }];
    })
    .sort((a, b) => a.format - b.format);
}
