/** The arguments that every component takes. `Guard` is what its `allow` may name. */
export interface AddonArgs<Guard extends string = string> {
  /** For stack files. In a program, leave the component out instead. */
  enabled?: boolean | undefined;
  /** Names of components of the same cluster, constructed earlier, that must be ready first. */
  dependsOn?: string[] | undefined;
  /** How long each wait may last, such as `"90s"` or `"10m"`. */
  timeout?: string | undefined;
  /** Guards to pass: each then warns instead of refusing. */
  allow?: Guard[] | undefined;
  /** Set to false to report what is still pending instead of waiting for it. */
  wait?: boolean | undefined;
  /** What happens when the component leaves the program. `Cni` and `Ovn` are kept by default, the rest deleted. */
  onRemove?: "keep" | "delete" | undefined;
}

/** The names that a parsed spec's `allow` may hold. */
export type GuardOf<Spec extends { allow: string[] }> = Spec["allow"][number];
