import { z } from "zod";
import { DELETE_DATA } from "../base/findings.ts";
import type { Values } from "../base/values.ts";
import {
  type AddonArgs,
  addonKeys,
  dnsLabel,
  freeForm,
  type GuardOf,
  labels,
  objectName,
  quotedText,
  secretText,
  waitExcept,
} from "../config/schema.ts";

/** The guards of every add-on that installs a chart. */
export const HELM_GUARDS = [
  "pending-release",
  "adopt-objects",
  "adopt-changes",
  "adopt-credentials",
  DELETE_DATA,
] as const;

export const releaseName = objectName.max(53, "must be at most 53 characters, as Helm demands");

const chartKeys = z.strictObject({
  repo: z
    .string()
    .regex(
      /^https?:\/\/[^\s/@]+(\/\S*)?$/,
      "must be an http(s) address without credentials; an oci:// address goes in name",
    )
    .optional()
    .describe("The Helm repository."),
  name: z.string().min(1).optional().describe("The chart's name in the repository, or its oci:// address."),
  version: quotedText
    .regex(/^v?\d+\.\d+\.\d+([-+][\w.+-]+)?$/, 'must be one exact version, such as "1.2.3"')
    .optional()
    .describe("The exact chart version."),
  path: z.string().min(1).optional().describe("A chart directory or archive, relative to the project."),
  username: secretText
    .optional()
    .describe("The user name for a private repository. For an OCI registry, run `helm registry login`."),
  password: secretText.optional().describe("Its password."),
  caFile: z.string().min(1).optional().describe("A CA bundle that the repository's certificate is checked against."),
});

/** A chart as the user states it. */
export type ChartSpec = z.output<typeof chartKeys>;

/** The pinned chart that an add-on uses for whatever the user leaves unset. */
export interface DefaultChart {
  repo: string;
  name: string;
  version: string;
}

/** The stated chart, completed from the default. */
export function resolveChart(stated: ChartSpec, pinned?: DefaultChart): ChartSpec {
  if (stated.path !== undefined || pinned === undefined) return stated;
  const name = stated.name ?? pinned.name;
  const repo = name.startsWith("oci://") ? stated.repo : (stated.repo ?? pinned.repo);
  return { ...stated, name, repo, version: stated.version ?? pinned.version };
}

function chartFaults(chart: ChartSpec, complete: boolean): [key: keyof ChartSpec, message: string][] {
  if (chart.path !== undefined) {
    return (["repo", "name", "version", "username", "password", "caFile"] as const)
      .filter((key) => chart[key] !== undefined)
      .map((key) => [key, "does not go with path, since a local chart is used as it is; remove one of them"]);
  }
  const oci = chart.name?.startsWith("oci://") ?? false;
  const checks: [boolean, keyof ChartSpec, string][] = [
    [oci && chart.repo !== undefined, "repo", "does not go with an oci:// name; remove it"],
    [!oci && (chart.name?.includes("/") ?? false), "name", "must be the bare chart name; the address goes in repo"],
    [
      oci && chart.username !== undefined,
      "username",
      "does not reach OCI registries; run `helm registry login` instead",
    ],
    [chart.username !== undefined && chart.password === undefined, "password", "is needed beside username"],
    [chart.password !== undefined && chart.username === undefined, "username", "is needed beside password"],
    [complete && chart.name === undefined, "name", "is needed, unless path names a local chart"],
    [complete && !oci && chart.repo === undefined, "repo", "is needed, unless name is an oci:// address"],
    [complete && chart.version === undefined, "version", "is needed: an unpinned chart would change by itself"],
  ];
  return checks.filter(([broken]) => broken).map(([, key, message]) => [key, message]);
}

function chartSchema(complete: boolean) {
  return chartKeys
    .superRefine((chart, context) => {
      for (const [key, message] of chartFaults(chart, complete))
        context.addIssue({ code: "custom", path: [key], message });
    })
    .describe("Where the chart comes from: {repo, name, version}, {name: oci://…, version} or {path}.");
}

/** For add-ons with no default chart. */
export const requiredChart = chartSchema(true);

/** For add-ons with a pinned default, which `resolveChart` fills in. Unset keys stay unset, so a takeover can tell. */
export const optionalChart = chartSchema(false).default({});

export const valuesKeys = {
  valuesFiles: z
    .array(z.string().min(1))
    .default([])
    .describe("YAML files of Helm values, relative to the project. Later files win."),
  values: freeForm.default({}).describe("Helm values, merged over the files: maps merge, lists replace."),
};

export const releaseSchema = z
  .strictObject({
    ...addonKeys(HELM_GUARDS),
    waitExcept,
    namespace: dnsLabel.describe("The release's namespace. It is created when missing, and never deleted."),
    namespaceLabels: labels.default({}).describe("Labels to set on the namespace."),
    release: releaseName.optional().describe("The Helm release's name. Default: the add-on's name."),
    chart: requiredChart,
    ...valuesKeys,
    manage: z
      .enum(["always", "bootstrap"])
      .default("always")
      .describe("With bootstrap the release is installed when absent, and afterwards only checked for health."),
  })
  .refine(({ manage, onRemove }) => manage !== "bootstrap" || onRemove !== "delete", {
    path: ["onRemove"],
    error: "does not go with manage: bootstrap, since the release is then someone else's; remove one of them",
  });

export type ReleaseSpec = z.output<typeof releaseSchema>;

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
  /** Objects whose health does not count, such as `"Job/migrate"`. */
  waitExcept?: string[] | undefined;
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
