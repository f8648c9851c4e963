import { z } from "zod";
import { cniSchema } from "../cni/schema.ts";
import { addonName, freeForm } from "../common/schema.ts";
import type { Path } from "../common/values.ts";
import { releaseSchema } from "../helm/schema.ts";
import { manifestsSchema } from "../manifests/schema.ts";
import { catalogSchema, olmSchema, operatorSchema } from "../olm/schema.ts";
import { ovnSchema } from "../ovn/schema.ts";

export const PREFIX = "keelson:";

export const ADDON_SCHEMAS = {
  cni: cniSchema,
  ovn: ovnSchema,
  catalogs: catalogSchema,
  operators: operatorSchema,
  releases: releaseSchema,
  manifests: manifestsSchema,
};

export type Section = keyof typeof ADDON_SCHEMAS;

export const SECTIONS = Object.keys(ADDON_SCHEMAS) as Section[];

export type Addon = {
  [Each in Section]: { section: Each; name: string; spec: z.output<(typeof ADDON_SCHEMAS)[Each]> };
}[Section];

export interface Stack {
  clusterId?: string;
  /** Each comes after all that it depends on. */
  addons: Addon[];
  /** The keys, such as `keelson:releases.web`, of add-ons with `enabled: false` that must stay on the cluster. */
  keptWhileDisabled: string[];
}

/** Whether a section is one add-on, which bears the section's name, rather than a map of them. */
export function isSingle(section: string): section is "cni" | "ovn" {
  return section === "cni" || section === "ovn";
}

/** Where an add-on stands in the settings. */
export function pathOf({ section, name }: { section: Section; name: string }): Path {
  return isSingle(section) ? [section] : [section, name];
}

/** A path in the settings as users know it. */
export function prefixed([key, ...rest]: Path): Path {
  return [`${PREFIX}${key}`, ...rest];
}

const named = <Schema extends z.ZodType>(schema: Schema) => z.record(addonName, schema);

/** A stack's keys, without their prefix. */
export const STACK_KEYS = {
  cni: cniSchema.describe("The pod network. Every other add-on waits for it, except those that it depends on."),
  ovn: ovnSchema.describe("OVN, OpenStack's software-defined network. It runs beside the pod network."),
  olm: olmSchema.describe("Defaults for every operator."),
  catalogs: named(catalogSchema).describe("OLM catalogs, by add-on name."),
  operators: named(operatorSchema).describe("Operators that OLM installs, by add-on name."),
  releases: named(releaseSchema).describe("Helm releases, by add-on name."),
  manifests: named(manifestsSchema).describe("Kubernetes objects and patches, by add-on name."),
  extends: z
    .array(z.string().min(1))
    .describe("Files of shared settings, relative to the project. Later files win, and the stack wins over all."),
  vars: freeForm.describe("Values for ${vars.<name>} in settings, values files and manifests."),
  secrets: freeForm.describe("Values for ${secrets.<name>}. Only the text that holds one becomes secret."),
  clusterId: z
    .string()
    .regex(/^\S+$/, "must be a cluster's identity: the UID of its kube-system namespace")
    .describe("The UID of the cluster's kube-system namespace. Set it to move the stack to a rebuilt cluster."),
};
