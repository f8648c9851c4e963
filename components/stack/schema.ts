import { z } from "zod";
import type { AddonKind } from "../addon/kind.ts";
import type { Path, Values } from "../base/values.ts";
import { type AddonSpec, addonName, freeForm } from "../config/schema.ts";
import { isSingle, KINDS } from "./kinds.ts";

export const PREFIX = "keelson:";

export interface Addon {
  section: string;
  name: string;
  spec: AddonSpec & Values;
}

export interface Stack {
  clusterId?: string;
  /** Each comes after all that it depends on. */
  addons: Addon[];
  /** The keys, such as `keelson:releases.web`, of add-ons with `enabled: false` that must stay on the cluster. */
  keptWhileDisabled: string[];
}

/** Where an add-on stands in the settings. */
export function pathOf({ section, name }: Pick<Addon, "section" | "name">): Path {
  return isSingle(section) ? section.split(".") : [section, name];
}

/** A path in the settings as users know it. */
export function prefixed([key, ...rest]: Path): Path {
  return [`${PREFIX}${key}`, ...rest];
}

function keysOf(kinds: AddonKind[]): Record<string, z.ZodType> {
  const keys: Record<string, z.ZodType> = {};
  for (const { section, description, single, schema, defaults } of kinds) {
    if (defaults) keys[defaults.key] = defaults.schema;
    if (!section.includes(".")) keys[section] = (single ? schema : z.record(addonName, schema)).describe(description);
  }
  for (const { section, description, schema } of kinds.filter((kind) => kind.section.includes("."))) {
    const [key = "", inner = ""] = section.split(".");
    const outer = (keys[key] as z.ZodObject | undefined) ?? z.strictObject({});
    keys[key] = outer
      .extend({ [inner]: schema.optional().describe(description) })
      .describe(outer.description ?? description);
  }
  return keys;
}

/** A stack's keys, without their prefix. */
export const STACK_KEYS = {
  ...keysOf(KINDS),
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
