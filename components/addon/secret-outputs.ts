import type * as pulumi from "@pulumi/pulumi";
import { secretPathHashes } from "../base/secret-paths.ts";
import { isMap, type Values } from "../base/values.ts";
import type { KubeObject } from "../kube/types.ts";
import { instanceOf } from "./instance.ts";

// The provider stores the whole live object as its outputs, with all that others have written to it: kubectl's
// last-applied annotation repeats a Secret's data in clear. Pulumi can make an output secret only at the top level.

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

function writtenByOthers({ metadata }: KubeObject): string[] {
  return (metadata.managedFields ?? [])
    .filter(({ manager = "" }) => !manager.startsWith("pulumi-kubernetes"))
    .flatMap(({ subresource, fieldsV1 = {} }) =>
      // A controller's note, such as a Deployment's revision, is no reason to hide the metadata.
      subresource === "status" ? ["status"] : Object.keys(fieldsV1).map((key) => key.replace(/^f:/, "")),
    );
}

/** The provider renames `x-kubernetes-` keys in the state, and not back inside a secret: they would differ for ever. */
function holdsSchema(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(holdsSchema);
  return isMap(value) && Object.entries(value).some(([key, item]) => /^x-kubernetes-/.test(key) || holdsSchema(item));
}

/** The top-level fields of an object that may hold a secret which Pulumi does not know to be one. */
export function secretOutputs(manifest: Values, live: KubeObject | undefined): string[] {
  const isSecret = manifest.apiVersion === "v1" && manifest.kind === "Secret";
  const fields = [
    ...(isSecret ? ["data", "stringData"] : []),
    // A later `kubectl apply` would copy the secret there, and a refresh runs no program that could notice.
    ...(isSecret || secretPathHashes(manifest).length > 0 ? ["metadata"] : []),
    ...(live?.metadata.annotations?.[LAST_APPLIED] ? ["metadata"] : []),
    // An object need not tell who wrote it.
    ...(live && !instanceOf(live).marked ? Object.keys(manifest) : []),
    ...(live ? writtenByOthers(live) : []),
  ];
  return [...new Set(fields)]
    .filter((field) => field !== "apiVersion" && field !== "kind" && !holdsSchema(manifest[field]))
    .sort();
}

/** `found` is undefined when the cluster is not known yet. */
export function hideOutputs(
  manifest: Values,
  found: Promise<{ live: KubeObject | undefined } | undefined>,
): pulumi.ResourceTransform {
  return async ({ props, opts }) => {
    // An add-on may settle its spec only after the inspections.
    const stated = { ...manifest, ...(manifest.spec instanceof Promise && { spec: await manifest.spec }) };
    const additionalSecretOutputs = secretOutputs(stated, (await found)?.live);
    return additionalSecretOutputs.length > 0 ? { props, opts: { ...opts, additionalSecretOutputs } } : undefined;
  };
}
