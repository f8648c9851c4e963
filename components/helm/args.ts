import type { AddonArgs, GuardOf } from "../common/args.ts";
import type { Values } from "../common/values.ts";
import type { ChartSpec, ReleaseSpec } from "./schema.ts";

/** The arguments of every component that installs a chart. */
export interface ChartValuesArgs {
  /** `{ repo, name, version }`, `{ name: "oci://…", version }` or `{ path }`. What is unset comes from the pinned default, if any. */
  chart?: ChartSpec | undefined;
  /** YAML files of Helm values, relative to the project. Later files win. */
  valuesFiles?: string[] | undefined;
  /** Merged over the files: maps merge, lists replace. They may hold Outputs and secrets. */
  values?: Values | undefined;
}

/** An entry of `keelson:releases`. */
export interface ReleaseArgs extends AddonArgs<GuardOf<ReleaseSpec>>, ChartValuesArgs {
  /** `{ repo, name, version }`, `{ name: "oci://…", version }` or `{ path }`. */
  chart: ChartSpec;
  /** It is created when missing, and never deleted. */
  namespace: string;
  namespaceLabels?: Record<string, string> | undefined;
  /** The Helm release's name. Default: the component's. */
  release?: string | undefined;
  /** With `bootstrap` the release is installed when absent, and afterwards only checked for health. */
  manage?: "always" | "bootstrap" | undefined;
}
