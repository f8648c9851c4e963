import * as pulumi from "@pulumi/pulumi";
import { KeelsonError } from "../base/errors.ts";
import { KINDS } from "./kinds.ts";
import { PREFIX } from "./schema.ts";

/**
 * Fails a program that loads the library beside `keelson:` add-ons which it never builds. Such a run would be green
 * and empty, and would remove what an earlier one installed.
 */
export function refuseUnreadConfig(): void {
  const config = pulumi.runtime.allConfig();
  const unread = new Map(
    KINDS.filter(({ section }) => !["", "{}"].includes(config[PREFIX + section] ?? "")).map(
      ({ section, component }) => [`keelson:index:${component}`, PREFIX + section],
    ),
  );
  if (unread.size === 0 || !pulumi.runtime.getStackResource()) return;
  pulumi.runtime.registerStackTransformation(({ type }) => {
    // The whole program reads every key, whether or not an add-on is enabled.
    if (type.includes("/keelson/stack:")) unread.clear();
    unread.delete(type);
    return undefined;
  });
  // Pulumi deletes nothing before the program has ended well.
  process.once("beforeExit", (code) => {
    if (code !== 0 || unread.size === 0) return;
    throw new KeelsonError(
      `The stack's config has ${[...unread.values()].join(", ")}, which this program does not read: "pulumi-keelson" only exports components. ` +
        'To run stack files, start from the default export of "pulumi-keelson/program", as `keelson init` sets up.',
    );
  });
}
