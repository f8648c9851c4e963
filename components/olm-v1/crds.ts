// The writes that keep an extension's CRDs, and those that let a new extension take existing objects over.

import { annotatedHolder } from "../addon/annotations.ts";
import { type Finding, refusal } from "../base/findings.ts";
import {
  helmOwnership,
  isKeptByHelm,
  isOwnedByRelease,
  RELEASE_NAME,
  RELEASE_NAMESPACE,
  RESOURCE_POLICY,
} from "../helm/ownership.ts";
import type { Client } from "../kube/client.ts";
import { servedKind } from "../kube/lookup.ts";
import type { Kind, KubeObject, Reader } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import { CSV, type Csv, isCopy } from "../olm/kinds.ts";
import { CLUSTER_EXTENSION, CRD_METADATA, OWNER_LABEL } from "./kinds.ts";
import { type Goal, GUARD } from "./rules/extension.ts";
import type { Api } from "./rules/graph.ts";

/** Says that the policy is Keelson's, and so Keelson's to take back. */
const PROTECTED = "keelson/resource-policy";

/** Someone other than Keelson has asked that no upgrade deletes it. */
export const hasOwnPolicy = (crd: KubeObject): boolean => isKeptByHelm(crd) && !crd.metadata.annotations?.[PROTECTED];

/** An upgrade deletes a CRD that the new bundle lacks, unless the live one has Helm's policy. Undefined when it is as wanted. */
export function policyPatch(crd: KubeObject, keep: boolean): Record<string, string | null> | undefined {
  if (crd.metadata.deletionTimestamp || hasOwnPolicy(crd) || isKeptByHelm(crd) === keep) return undefined;
  return keep ? { [RESOURCE_POLICY]: "keep", [PROTECTED]: "true" } : { [RESOURCE_POLICY]: null, [PROTECTED]: null };
}

/** OLM installs through Helm, which takes over an object that is marked as its release's. */
export function addHelmMarks(client: Client, kind: Kind, goal: Goal, object: KubeObject): Promise<unknown> {
  const policy = kind.kind === CRD_METADATA.kind && policyPatch(object, true);
  const { labels, annotations } = helmOwnership(goal);
  const metadata = {
    resourceVersion: object.metadata.resourceVersion,
    labels,
    annotations: { ...annotations, ...policy },
  };
  return client.patch(kind, object.metadata, { metadata });
}

/** The CRDs that exist for these kinds. */
export async function crdsFor(read: View, apis: Api[]): Promise<KubeObject[]> {
  const names = await Promise.all(
    apis.map(
      async ({ group, version, kind }) =>
        `${(await servedKind(read.client, { apiVersion: `${group}/${version}`, kind }))?.plural}.${group}`,
    ),
  );
  return names.length === 0
    ? []
    : (await read.list(CRD_METADATA)).filter(({ metadata }) => names.includes(metadata.name));
}

export async function csvsOwning(read: Reader, { metadata }: KubeObject): Promise<Csv[]> {
  const owns = ({ spec }: Csv) => spec.customresourcedefinitions?.owned?.some(({ name }) => name === metadata.name);
  return (await read.list(CSV)).filter((csv) => !isCopy(csv) && !csv.metadata.deletionTimestamp && owns(csv));
}

async function holderOf(read: Reader, goal: Goal, object: KubeObject, leaving: string[]): Promise<string | undefined> {
  const { ownerReferences = [], labels = {}, annotations = {} } = object.metadata;
  const other = labels[OWNER_LABEL] !== goal.name && labels[OWNER_LABEL];
  if (other && (await read.get(CLUSTER_EXTENSION, { name: other }))) return `ClusterExtension ${other}`;
  const owner = ownerReferences.find(({ kind, name }) => kind !== CLUSTER_EXTENSION.kind || name !== goal.name);
  if (owner) return `${owner.kind} ${owner.name}`;
  const csv = (await csvsOwning(read, object)).find(({ metadata }) => !leaving.includes(metadata.name));
  if (csv) return `${csv.metadata.name}, an operator of OLM v0`;
  const isReleases =
    annotations[RELEASE_NAME] && !labels[OWNER_LABEL] && !labels["olm.managed"] && !isOwnedByRelease(object, goal);
  return (
    annotatedHolder(object, goal.owner) ??
    (isReleases ? `the Helm release ${annotations[RELEASE_NAMESPACE]}/${annotations[RELEASE_NAME]}` : undefined)
  );
}

/**
 * Why the extension may not take over an object that its bundle holds too. `migration` lists the CSVs that are about
 * to go, and is unset where the operator does not come from OLM v0.
 */
export async function checkAdoption(
  read: Reader,
  goal: Goal,
  object: KubeObject,
  migration?: string[],
): Promise<Finding[]> {
  const { name, labels = {}, deletionTimestamp } = object.metadata;
  const title = `${object.kind} ${name}`;
  if (deletionTimestamp)
    return [
      refusal(`${title} is being deleted. Wait until it is gone; custom resources with finalizers hold a CRD back.`),
    ];
  const holder = await holderOf(read, goal, object, migration ?? []);
  if (holder) return [refusal(`${goal.package} installs ${title}, which belongs to ${holder}. Keep one of the two.`)];
  if (migration || labels[OWNER_LABEL] || labels["olm.managed"] || isOwnedByRelease(object, goal)) return [];
  const message = `${goal.package} installs ${title}, which exists and was not installed by OLM. The extension would overwrite and own it.`;
  return [refusal(message, GUARD.adoptCrds)];
}
