import { type Finding, OTHER_STACK, refusal } from "../base/findings.ts";
import { type GivenSecrets, parsePathHashes, secretPathHashes, textsWithHashes } from "../base/secret-paths.ts";
import { isMap, type Values } from "../base/values.ts";
import type { KubeObject } from "../kube/types.ts";
import { INSTANCE_ANNOTATION } from "./instance.ts";

/** Holds `project/stack` on every object that a stack manages. */
export const OWNER_ANNOTATION = "keelson/stack";
/** Holds the config key of the add-on that manages the object. State format 1 did not write it. */
export const ADDON_ANNOTATION = "keelson/addon";
/** Holds the API version and name of the object's resource, so that a change of either is an alias, not a deletion. */
export const RESOURCE_ANNOTATION = "keelson/resource";
/** Tells the deletion that follows to leave the object in the cluster. The value says why. */
export const KEEP_ANNOTATION = "keelson/keep";
/** The add-on no longer lists the object. The value says whether data may go with it. */
export const PRUNE_ANNOTATION = "keelson/prune";
/** A hash of what Keelson last applied, on an object that no resource of the state describes. */
export const DIGEST_ANNOTATION = "keelson/digest";

/** The field manager of the objects that are applied in bulk. */
export const BULK_MANAGER = "keelson/bulk";

export function wasAppliedInBulk(live: KubeObject | undefined): boolean {
  return live?.metadata.managedFields?.some(({ manager }) => manager === BULK_MANAGER) ?? false;
}

/** As a merge patch, this makes an object no stack's. */
export const UNOWNED: Record<string, null> = Object.fromEntries(
  [
    OWNER_ANNOTATION,
    ADDON_ANNOTATION,
    RESOURCE_ANNOTATION,
    INSTANCE_ANNOTATION,
    KEEP_ANNOTATION,
    PRUNE_ANNOTATION,
    DIGEST_ANNOTATION,
  ].map((annotation) => [annotation, null]),
);

/** The stack or add-on that the object's annotations name, as `owner` would call it. */
export function annotatedHolder({ metadata }: KubeObject, owner: string): string | undefined {
  const { [OWNER_ANNOTATION]: stack, [ADDON_ANNOTATION]: addon } = metadata.annotations ?? {};
  return stack === undefined || stack === owner ? stack && addon : `the Keelson stack ${stack}`;
}

/** Two stacks that manage one thing would undo each other's changes. */
export function checkOwner(title: string, found: string | undefined, owner: string): Finding[] {
  if (found === undefined || found === owner) return [];
  const cure =
    "Remove it from that stack with onRemove: keep before this one takes it over, or leave it out of this one.";
  return [refusal(`${title} belongs to the Keelson stack ${found}. ${cure}`, OTHER_STACK)];
}

/** Marks which values of a Subscription's config or a CatalogSource's grpcPodConfig were given as secrets. */
const SECRETS_ANNOTATION = "keelson/secrets";

/** For the kinds that `keelson import cluster` prints. An empty annotation says that there are none. */
export function secretsAnnotation(kind: string, spec: unknown): Values {
  const field = { Subscription: "config", CatalogSource: "grpcPodConfig" }[kind];
  const settings = field && isMap(spec) ? spec[field] : undefined;
  return settings === undefined ? {} : { [SECRETS_ANNOTATION]: secretPathHashes(settings).join(",") };
}

/** What the annotation says of these live settings. Undefined for an object that is not Keelson's. */
export function givenSecrets({ metadata }: KubeObject, settings: unknown): GivenSecrets | undefined {
  const { [OWNER_ANNOTATION]: owner, [SECRETS_ANNOTATION]: hashes } = metadata.annotations ?? {};
  return owner === undefined || settings === undefined ? undefined : textsWithHashes(settings, parsePathHashes(hashes));
}
