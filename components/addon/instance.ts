import { randomBytes } from "node:crypto";
import type * as pulumi from "@pulumi/pulumi";
import type { KubeObject } from "../kube/types.ts";

// Pulumi trusts its state, so it would neither notice a deleted object nor be able to update it. Each object
// therefore carries a random mark, which is copied from the live object on every run. When the object is gone the
// mark is new, and only then does a new mark mean "replace".

export const INSTANCE_ANNOTATION = "keelson/instance";

/** Keelson's waits judge readiness, and what the config states wins over other field managers. */
export const PROVIDER_ANNOTATIONS = { "pulumi.com/skipAwait": "true", "pulumi.com/patchForce": "true" };

export function newInstanceId(): string {
  return randomBytes(4).toString("hex");
}

export function instanceOf(live: KubeObject | undefined): { marked: boolean; annotation: Record<string, string> } {
  const mark = live?.metadata.annotations?.[INSTANCE_ANNOTATION];
  return {
    marked: mark !== undefined,
    annotation: { [INSTANCE_ANNOTATION]: mark ?? (live ? "adopted" : newInstanceId()) },
  };
}

/** `found` is undefined when the cluster is not known yet. */
export function recreateWhenMissing(found: Promise<{ live: unknown } | undefined>): pulumi.ResourceTransform {
  return async ({ props, opts }) => {
    const seen = await found;
    if (seen === undefined || seen.live !== undefined) return undefined;
    return {
      props,
      opts: {
        ...opts,
        replaceOnChanges: [`metadata.annotations["${INSTANCE_ANNOTATION}"]`],
        deleteBeforeReplace: true,
      },
    };
  };
}
