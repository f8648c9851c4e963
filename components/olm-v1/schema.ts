import validRange from "semver/ranges/valid.js";
import { z } from "zod";
import { DELETE_DATA } from "../base/findings.ts";
import { addonKeys, dnsLabel, duration, durationMs, labels, objectName, quotedText } from "../config/schema.ts";
import { GUARD } from "./rules/extension.ts";

// Keys stay optional, since a takeover must tell what is stated from what is merely a default.

const version = quotedText
  .refine((text) => !/^v?\d+(\.\d+)?$/.test(text), "must be a full version, such as 1.4.2, or a range, such as 1.4.x")
  .refine(
    (text) => validRange(text) !== null && !/^[v=\s]/.test(text),
    "must be a version such as 1.4.2, with no v and no package name, or a range such as 1.4.x or '>=1.4.0 <2.0.0'",
  );

export const extensionSchema = z.strictObject({
  name: objectName
    .max(53, "must be at most 53 characters, since OLM names a Helm release after it")
    .optional()
    .describe("The ClusterExtension's name. Default: the add-on's name."),
  package: objectName.optional().describe("The package to install. Default: the ClusterExtension's name."),
  namespace: dnsLabel.describe("The namespace that the operator runs in. It is created when missing."),
  catalog: objectName
    .optional()
    .describe(
      "The ClusterCatalog to install from. Default: openshift-redhat-operators, operatorhubio, or the only one there is.",
    ),
  channel: quotedText
    .regex(
      /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/,
      "must be lower-case letters, digits, hyphens or dots: OLM v1 takes no other",
    )
    .optional()
    .describe("The channel to upgrade along. Default: the package's default channel."),
  version: version
    .optional()
    .describe("The version to run, or a range. With a range or none, each `pulumi up` moves to the newest that fits."),
  namespaceLabels: labels.optional().describe("Labels to put on the namespace."),
  serviceAccount: objectName
    .optional()
    .describe("The ServiceAccount in namespace with which OLM installs it. OLM up to v1.10 requires one."),
  crdUpgradeSafety: z
    .enum(["Strict", "None"], { error: "must be Strict or None, with the capital letter" })
    .optional()
    .describe("None lets an upgrade remove fields from a CRD, and so from its custom resources. Default: Strict."),
  ...addonKeys([...Object.values(GUARD), DELETE_DATA]),
});

export const clusterCatalogSchema = z
  .strictObject({
    name: objectName
      .max(63, "must be at most 63 characters, since extensions select it by a label")
      .optional()
      .describe("The ClusterCatalog's name. Default: the add-on's name."),
    image: z
      .string()
      .regex(
        /^[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?(\/[a-z0-9._-]+)+(:\w[\w.-]{0,127}|(:\w[\w.-]*)?@\w+:[0-9a-fA-F]{32,})$/,
        "must be an image with its registry and a tag or digest, such as registry.example.com/index:v4.20",
      )
      .describe("The index image."),
    pollInterval: duration
      .refine((text) => durationMs(text) % 60_000 === 0, "must be whole minutes, such as 10m")
      .optional()
      .describe("How often OLM looks for a new image under the same tag. Default: never."),
    priority: z
      .int32()
      .optional()
      .describe("Decides between catalogs for extensions that select none, which Keelson's always do. Default: 0."),
    ...addonKeys([]),
  })
  .refine(({ image, pollInterval }) => pollInterval === undefined || !image.includes("@"), {
    path: ["pollInterval"],
    error: "cannot be given for an image with a digest, which never changes: remove it, or use a tag",
  });

export type ExtensionKeys = z.output<typeof extensionSchema>;
export type ClusterCatalogKeys = z.output<typeof clusterCatalogSchema>;
