import validVersion from "semver/functions/valid.js";
import { z } from "zod";
import { isMap } from "../base/values.ts";
import { addonKeys, dnsLabel, duration, freeForm, labels, objectName, quotedText } from "../config/schema.ts";
import { GUARD } from "./rules/decisions.ts";

// Most keys stay optional, since a takeover must tell what is stated from what is merely a default.

export const DEFAULT_SHARED_PLANS = "refuse";

/** Where each kind of cluster keeps the catalogs that all namespaces see, and the catalog it comes with. */
export const LAYOUTS = [
  { catalogNamespace: "openshift-marketplace", catalog: "redhat-operators" },
  { catalogNamespace: "olm", catalog: "operatorhubio-catalog" },
  { catalogNamespace: "operator-lifecycle-manager", catalog: "operatorhubio-catalog" },
] as const;

const CONFIG_KEYS = [
  "affinity",
  "annotations",
  "env",
  "envFrom",
  "nodeSelector",
  "resources",
  "selector",
  "tolerations",
  "volumeMounts",
  "volumes",
];

const sourceKeys = {
  catalog: objectName
    .optional()
    .describe(
      "The CatalogSource to install from. Default: redhat-operators, or operatorhubio-catalog on upstream OLM.",
    ),
  catalogNamespace: dnsLabel
    .optional()
    .describe("The CatalogSource's namespace. Default: openshift-marketplace, or olm on upstream OLM."),
  sharedPlans: z
    .enum(["refuse", "trim"])
    .optional()
    .describe(
      "For an InstallPlan that also moves another operator which is held back: refuse it (the default), or trim that operator from it.",
    ),
};

export const olmSchema = z.strictObject(sourceKeys);

const subscriptionConfig = freeForm.superRefine((config, context) => {
  for (const key of Object.keys(config).filter((key) => !CONFIG_KEYS.includes(key))) {
    const message = `is not a key that OLM reads: use ${CONFIG_KEYS.join(", ")}`;
    context.addIssue({ code: "custom", path: [key], message });
  }
  for (const [index, variable] of (Array.isArray(config.env) ? config.env : []).entries()) {
    if (!isMap(variable) || !["number", "boolean"].includes(typeof variable.value)) continue;
    context.addIssue({ code: "custom", path: ["env", index, "value"], message: "must be text: quote it" });
  }
});

export const operatorSchema = z
  .strictObject({
    package: quotedText
      .regex(/^[A-Za-z0-9][\w.-]{0,252}$/, "must be a package name, such as metallb-operator")
      .optional()
      .describe("The package to install. Default: the add-on's name."),
    namespace: dnsLabel.describe("The namespace that the operator runs in. It is created when missing."),
    channel: quotedText.optional().describe("The channel to follow. Default: the package's default channel."),
    csv: quotedText
      .regex(/^\S+$/, "must be the name of a ClusterServiceVersion, without spaces")
      .refine((name) => !/^v?\d+\.\d+\.\d+/.test(name), "must be a CSV's full name: give a bare version as `version`")
      .optional()
      .describe("The ClusterServiceVersion to install: a pin with Manual approval, a starting point with Automatic."),
    version: quotedText
      .refine((text) => /^\d\S*$/.test(text) && validVersion(text) !== null, "must be a full version, such as 4.16.0")
      .optional()
      .describe("Like csv, but by version. The catalog tells which CSV that is."),
    approval: z
      .enum(["Automatic", "Manual"], { error: "must be Automatic or Manual, with the capital letter" })
      .optional()
      .describe("Manual holds the operator where it is. Default: Manual with csv or version, else Automatic."),
    targetNamespaces: z
      .array(dnsLabel)
      .optional()
      .describe("The namespaces that the operator serves. Empty or absent: all namespaces."),
    namespaceLabels: labels.optional().describe("Labels to put on the namespace."),
    subscription: objectName.optional().describe("The name of a new Subscription. Default: the package's."),
    operatorGroup: objectName.optional().describe("The name of a new OperatorGroup. Default: the namespace's."),
    ...sourceKeys,
    config: subscriptionConfig
      .optional()
      .describe("The Subscription's spec.config: env, resources, nodeSelector, tolerations and so on."),
    ...addonKeys(Object.values(GUARD)),
  })
  .refine((spec) => spec.csv === undefined || spec.version === undefined, {
    path: ["version"],
    error: "cannot be given together with csv: keep one of the two",
  });

export const catalogSchema = z.strictObject({
  name: objectName.optional().describe("The CatalogSource's name. Default: the add-on's name."),
  namespace: dnsLabel
    .optional()
    .describe("Its namespace. Default: the one that all namespaces see, openshift-marketplace or olm."),
  image: z
    .string()
    .regex(/^(?!.*:\/\/)[A-Za-z0-9][\w.:/@-]*$/, "must be an image, such as registry.example.com/index:v4.16")
    .describe("The index image."),
  pullSecrets: z
    .array(objectName)
    .optional()
    .describe("Secrets in the catalog's namespace with which the index and its bundles are pulled."),
  pollInterval: duration.optional().describe("How often OLM looks for a new image under the same tag. Default: never."),
  priority: z.int32().optional().describe("Dependencies come from the catalog with the highest priority. Default: 0."),
  displayName: z.string().optional().describe("The name that the console shows."),
  publisher: z.string().optional().describe("The publisher that the console shows."),
  podConfig: freeForm
    .optional()
    .describe("The CatalogSource's spec.grpcPodConfig: nodeSelector, tolerations, securityContextConfig and so on."),
  ...addonKeys([GUARD.noOlm]),
});

export type OperatorSpec = z.output<typeof operatorSchema>;
export type CatalogSpec = z.output<typeof catalogSchema>;
export type Approval = NonNullable<OperatorSpec["approval"]>;

export function approvalOf(spec: Pick<OperatorSpec, "approval" | "csv" | "version">): Approval {
  return spec.approval ?? ((spec.csv ?? spec.version) ? "Manual" : "Automatic");
}

/** A package's name may hold capitals and underscores, and an object's may not. */
export function subscriptionName({ spec, package: name }: { spec: OperatorSpec; package: string }): string {
  return spec.subscription ?? name.toLowerCase().replaceAll("_", "-");
}
