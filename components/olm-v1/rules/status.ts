// What the conditions of a ClusterExtension and a ClusterCatalog mean. OLM calls every failure "Retrying", however
// permanent, so only the message tells them apart.
import type { Condition, KubeObject } from "../../kube/types.ts";
import { failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import type { ClusterCatalog, ClusterExtension } from "../kinds.ts";
import { GUARD } from "./extension.ts";

/** OLM's first retries come within moments, and get past a cache that lags. */
export const GRACE_MS = 5_000;

type WithConditions = KubeObject & { status?: { conditions?: Condition[] } };

/** A failing upgrade leaves Installed true, and a bad image leaves Serving true, so only current conditions count. */
function current({ metadata, status }: WithConditions, type: string): Condition | undefined {
  return status?.conditions?.find((each) => each.type === type && each.observedGeneration === metadata.generation);
}

/** OLM's words, while it fails at the current spec. */
export function failureOf(object: WithConditions): string | undefined {
  const { reason = "Succeeded", message = reason } = current(object, "Progressing") ?? {};
  return reason === "Succeeded" || reason === "RollingOut" ? undefined : message;
}

export interface Conflict {
  kind: string;
  name: string;
  namespace: string | undefined;
}

/** The object that stands in an install's way, in OLM's words or, from older releases, in Helm's. */
export function conflictIn(message = ""): Conflict | undefined {
  const [, kind, name, namespace] =
    /(\w+) '([^']+)' already exists in namespace '([^']*)'/.exec(message) ??
    /(\w+) "([^"]+)" in namespace "([^"]*)" exists and cannot be imported/.exec(message) ??
    [];
  return kind && name ? { kind, name, namespace: namespace || undefined } : undefined;
}

const UNPULLABLE =
  /manifest unknown|name unknown|unauthorized|authentication required|access to the resource is denied|x509:/;

const CURES: [RegExp, string][] = [
  [
    /upgrading from currently installed.*no bundles found/,
    "The catalog lacks that version, or has no single upgrade to it. Set version to the next one in the channel, or back to the one that runs.",
  ],
  [/no bundles found/, "Check the spelling of package, channel and version, and that the catalog has them."],
  [
    /has a dependency declared|unsupported bundle|install modes?\b/,
    "OLM v1 cannot install this bundle. Install it under keelson:operators, with OLM v0.",
  ],
  [/cert-manager\.io/, "Its webhooks need cert-manager. Install that, and name it in dependsOn."],
  [
    /no matches for kind/,
    "The bundle holds a kind that the cluster does not serve. Install its CRD, and name that add-on in dependsOn.",
  ],
  [
    /already exists in namespace|exists and cannot be imported/,
    "Remove what installed that object, or delete the object if it is left over. Do not delete a CRD: that deletes its custom resources.",
  ],
  [
    /validating upgrade for CRD|CustomResourceDefinition .* failed upgrade safety/,
    "The new CRD could drop data from its custom resources. Choose another version, or back them up and set crdUpgradeSafety: None for this upgrade.",
  ],
  [
    /field is immutable/,
    "This version cannot be applied over the old object. Unless it holds data, delete that object, and OLM creates it anew.",
  ],
  [
    /Only one reference can have Controller/,
    "A CRD of an earlier extension is still being deleted. Remove the finalizers of its custom resources.",
  ],
  [/exceeded quota/, "Raise the namespace's ResourceQuota."],
  [
    /pre-authorization failed|is forbidden|service ?account .*not found/i,
    "Grant the missing permission to the ServiceAccount that OLM installs with: see docs/extensions.md.",
  ],
  [
    UNPULLABLE,
    "The bundle's image cannot be pulled. Check that it is mirrored, and OLM's pull secret and certificate authorities.",
  ],
  [/ is invalid: /, "The API server refuses an object of this bundle. Choose another version."],
];

const unseen = (title: string, { metadata }: KubeObject, controller: string): Verdict<never> =>
  waiting(
    `OLM has not reported on generation ${metadata.generation} of ${title}. If this lasts, check that ${controller} runs`,
  );

/** Ready when OLM has applied the spec, which says nothing of the operator's pods. */
export function judgeProgress(live: ClusterExtension, graceMs = GRACE_MS): Verdict {
  const title = `ClusterExtension ${live.metadata.name}`;
  if (live.metadata.deletionTimestamp) return waiting(`${title} is being deleted`);
  const progress = current(live, "Progressing");
  if (!progress) return unseen(title, live, "operator-controller");
  if (progress.reason === "Succeeded" && live.status?.install) return ready();
  const failure = failureOf(live);
  if (!failure) return waiting(`${title}: ${progress.message || progress.reason}`);
  const running = live.status?.install?.bundle.version;
  const said = `${title}${running ? `, at ${running},` : ""} fails: ${failure.replace(/\.?\s*$/, "")}`;
  const cure = CURES.find(([pattern]) => pattern.test(failure))?.[1];
  if (cure) return failed(`${said}.\n${cure}`, graceMs);
  return progress.status === "False"
    ? failed(`${said}.\nOLM has given up. Fix the cause and run \`pulumi up\` again.`, graceMs)
    : waiting(said);
}

export const unhealthyCure = (version: string): string =>
  `Keelson does not upgrade past ${version} while it is unhealthy. If the next version is the cure, add "${GUARD.unhealthyUpgrade}" to allow`;

export const isServing = (catalog: ClusterCatalog | undefined): boolean =>
  catalog?.status?.conditions?.some(({ type, status }) => type === "Serving" && status === "True") ?? false;

/** Ready when it serves the image of its current spec. */
export function judgeCatalog(name: string, live: ClusterCatalog | undefined): Verdict {
  const title = `ClusterCatalog ${name}`;
  if (!live || live.metadata.deletionTimestamp)
    return waiting(`${title} ${live ? "is being deleted" : "does not exist"}`);
  if (live.spec.availabilityMode === "Unavailable")
    return failed(`${title} is switched off. Set its spec.availabilityMode to Available.`);
  if (!current(live, "Progressing")) return unseen(title, live, "catalogd");
  const failure = failureOf(live);
  if (!failure) return isServing(live) ? ready() : waiting(`${title} is not served yet`);
  const said = `${title} cannot load ${live.spec.source.image?.ref}: ${failure}`;
  const old = isServing(live) ? " It still serves its earlier content." : "";
  if (/missing the required label/.test(failure))
    return failed(`${said}.\nThat is not an index image: set image to one.${old}`, GRACE_MS);
  const cure = `Check the image's name and tag, and catalogd's pull secret and certificate authorities.${old}`;
  return UNPULLABLE.test(failure) || current(live, "Progressing")?.status === "False"
    ? failed(`${said}.\n${cure}`, GRACE_MS)
    : waiting(said);
}
