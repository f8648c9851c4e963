import { z } from "zod";
import { DELETE_DATA } from "../base/findings.ts";
import { isDeferred, type SecretText } from "../base/secrets.ts";
import { isMap, revealed, someLeaf, type Values } from "../base/values.ts";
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
  "dry-run",
  "unserved-kinds",
  "patch-nulls",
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
  name: z
    .string()
    .regex(
      /^([^@]+|oci:\/\/[^@]+@sha256:[\da-f]{64})$/,
      "must be a name, or an oci:// address that may end in @sha256: and 64 hex digits",
    )
    .optional()
    .describe("The chart's name in the repository, or its oci:// address, which a digest may follow."),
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

/** The digest that an OCI chart is pinned to. */
export function ociDigestOf({ name }: ChartSpec): string | undefined {
  return name?.split("@")[1];
}

/** The last part of the chart's address, without a tag or digest. */
export function bareNameOf({ name = "" }: ChartSpec): string {
  return name.replace(/^.*\//, "").replace(/[:@].*/, "");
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
  const [version, digest] = [chart.version !== undefined, ociDigestOf(chart) !== undefined];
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
    [complete && !version && !digest, "version", "is needed: an unpinned chart would change by itself"],
    [!complete && !version && digest, "version", "is needed beside a digest, since the upgrade checks go by it"],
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

/** In a config key that holds a secret, any text may arrive as one. */
const patchText = z.preprocess(revealed, z.string().min(1));

const patchSchema = z.strictObject({
  target: z
    .strictObject({
      group: patchText.optional().describe("The API group, or a regular expression."),
      version: patchText.optional().describe("The API version, without the group."),
      kind: patchText.optional().describe("The kind, or a regular expression."),
      name: patchText.optional().describe("The name, or a regular expression."),
      namespace: patchText.optional().describe("The namespace, or a regular expression."),
      labelSelector: patchText.optional().describe("A label selector, such as app=web."),
      annotationSelector: patchText.optional().describe("A selector on annotations."),
    })
    .optional()
    .describe("The objects to patch. Default: the one that a strategic merge patch names."),
  patch: z
    .custom<Values | Values[] | string | SecretText>(
      (patch) =>
        !someLeaf(patch, isDeferred) &&
        (isMap(patch) || typeof revealed(patch) === "string" || (Array.isArray(patch) && patch.every(isMap))),
      "must be a strategic merge patch, a list of JSON 6902 operations, or the YAML text of either, without Outputs",
    )
    .meta({ type: ["object", "array", "string"] })
    .describe("A strategic merge patch or a list of JSON 6902 operations, as YAML or as text."),
});

export type Patch = z.output<typeof patchSchema>;

const patches = z
  .array(
    patchSchema.refine(({ target, patch }) => target !== undefined || !Array.isArray(patch), {
      path: ["target"],
      error: "is needed beside JSON 6902 operations, which name no object",
    }),
  )
  .default([])
  .describe("Kustomize patches on the rendered chart. They need kustomize or kubectl on PATH.");

export const onFailure = z
  .enum(["leave", "rollback"])
  .default("leave")
  .describe("With rollback, a failed upgrade is followed by the last healthy revision. The run fails either way.");

export const releaseSchema = z
  .strictObject({
    ...addonKeys([...HELM_GUARDS, "shared-crds"]),
    waitExcept,
    namespace: dnsLabel.describe("The release's namespace. It is created when missing, and never deleted."),
    namespaceLabels: labels.default({}).describe("Labels to set on the namespace."),
    release: releaseName.optional().describe("The Helm release's name. Default: the add-on's name."),
    chart: requiredChart,
    ...valuesKeys,
    patches,
    crds: z
      .enum(["upgrade", "create", "skip"])
      .default("create")
      .describe("The chart's crds/ folder: create what is missing and warn of the rest, upgrade it all, or skip it."),
    postHooks: z
      .enum(["whenReady", "immediately"])
      .default("whenReady")
      .describe("When post-install and post-upgrade hooks run: once the chart's pods are ready, or without waiting."),
    onFailure,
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
  /** Kustomize patches on the rendered chart. They may hold no Outputs. */
  patches?: Patch[] | undefined;
  /** The chart's crds/ folder. Default: `create`, which creates what is missing and warns of what is outdated. */
  crds?: ReleaseSpec["crds"] | undefined;
  /** When post-install and post-upgrade hooks run. Default: `whenReady`. */
  postHooks?: ReleaseSpec["postHooks"] | undefined;
  /** With `rollback`, a failed upgrade is followed by the last healthy revision. Default: `leave`. */
  onFailure?: ReleaseSpec["onFailure"] | undefined;
  /** With `bootstrap` the release is installed when absent, and afterwards only checked for health. */
  manage?: "always" | "bootstrap" | undefined;
}
