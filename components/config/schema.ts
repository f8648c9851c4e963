import { z } from "zod";
import { OTHER_STACK } from "../base/findings.ts";
import { isDeferred, SecretText } from "../base/secrets.ts";
import { isMap, type Values } from "../base/values.ts";

// A schema's own messages say what is expected. The key and the value found are added when the fault is printed.

/** Text that YAML could mistake for a number or a date, such as a version or a channel. It is never coerced. */
export const quotedText = z
  .string({
    error: ({ input }) =>
      typeof input === "number" ? 'must be quoted: YAML reads 4.10 as the number 4.1, so write "4.10"' : undefined,
  })
  .min(1, "must not be empty");

export const dnsLabel = z
  .string()
  .regex(
    /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
    "must be at most 63 lower-case letters, digits or hyphens, and start and end with a letter or digit",
  );

export const objectName = z
  .string()
  .regex(
    /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/,
    "must be at most 253 lower-case letters, digits, hyphens or dots, and start and end with a letter or digit",
  );

export const addonName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,99}$/, "must be at most 100 letters, digits, hyphens, dots or underscores");

export const labels = z.record(
  z
    .string()
    .regex(
      /^([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/,
      "must be a label key, such as team or example.com/team",
    ),
  z
    .string({ error: 'must be text: quote it, as in "true"' })
    .regex(
      /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/,
      "must be at most 63 letters, digits, hyphens, dots or underscores",
    ),
);

/** A map that is passed on as it is. */
export const freeForm = z.custom<Values>(isMap, "must be a map").meta({ type: "object" });

/** Text that is stored as a secret however it is given. */
export const secretText = z
  .custom<string | SecretText | PromiseLike<string> | { apply: unknown }>(
    (value) => typeof value === "string" || value instanceof SecretText || isDeferred(value),
    "must be text, best given as ${secrets.<name>}",
  )
  .meta({ type: "string" });

const DURATION = /^(?=.*[1-9])(?:(\d{1,2})h)?(?:(\d{1,4})m)?(?:(\d{1,5})s)?$/;
const DURATION_CURE = "must be a duration such as 90s, 10m or 1h30m";

export const duration = z.string({ error: DURATION_CURE }).regex(DURATION, DURATION_CURE);

export function durationMs(text: string): number {
  const [, hours = 0, minutes = 0, seconds = 0] = DURATION.exec(text) ?? [];
  return ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000;
}

/**
 * The keys that every add-on takes. `guards` are the names that its `allow` may hold.
 * `onRemove` has no default here, since some removals need it to be spelled out.
 */
export function addonKeys<const Guard extends string>(guards: readonly Guard[], timeout = "10m") {
  return {
    enabled: z.boolean().default(true).describe("Set to false to leave the add-on out, as if it were not listed."),
    dependsOn: z.array(addonName).default([]).describe("Add-ons that must be ready first."),
    timeout: duration.default(timeout).describe("How long each wait may last."),
    allow: z
      .array(z.enum([OTHER_STACK, ...guards]))
      .default([])
      .describe("Guards to pass: each then warns instead of refusing."),
    wait: z.boolean().default(true).describe("Set to false to report what is still pending instead of waiting for it."),
    onRemove: z
      .enum(["keep", "delete"])
      .optional()
      .describe(
        "What happens when the add-on leaves the stack. The CNI, OVN and OLM itself are kept by default, the rest deleted.",
      ),
  };
}

/** For the add-ons that wait for the health of any object. */
export const waitExcept = z
  .array(
    z
      .string()
      .regex(/^[A-Za-z][A-Za-z0-9]*(\/[^/\s]+){1,2}$/, "must be Kind/name or Kind/namespace/name, such as Job/migrate"),
  )
  .optional()
  .describe("Objects whose health does not count, as Kind/name or Kind/namespace/name. The name * matches any.");

export interface AddonSpec {
  waitExcept?: string[] | undefined;
  enabled: boolean;
  dependsOn: string[];
  timeout: string;
  allow: string[];
  wait: boolean;
  onRemove?: "keep" | "delete" | undefined;
}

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
