// What an OperatorGroup targets, and whether a CSV may be its member.
import type { KubeObject } from "../../api.ts";
import { selects } from "./objects.ts";

export const PROVIDED_APIS = "olm.providedAPIs";
export const TARGETS = "olm.targetNamespaces";
const ALL = "";

export function selectsByLabel({ spec }: KubeObject): boolean {
  const { matchLabels = {}, matchExpressions = [] } = spec?.selector ?? {};
  return !spec?.targetNamespaces?.length && Object.keys(matchLabels).length + matchExpressions.length > 0;
}

/** The group's next `status.namespaces`. An empty name among its targets is an error, which leaves them as they are. */
export function targetsOf(group: KubeObject, namespaces: () => KubeObject[]): string[] {
  const { targetNamespaces = [], selector } = group.spec ?? {};
  if (targetNamespaces.includes(ALL)) return group.status?.namespaces ?? [];
  if (targetNamespaces.length > 0) return [...new Set<string>(targetNamespaces)].sort();
  if (!selectsByLabel(group)) return [ALL];
  const selected = namespaces().filter(({ metadata }) => selects(selector, metadata.labels));
  return selected.map(({ metadata }) => metadata.name).sort();
}

const isGlobal = (group: KubeObject): boolean => group.status?.namespaces?.[0] === ALL;

export const memberAnnotations = ({ metadata, status }: KubeObject) => ({
  "olm.operatorGroup": metadata.name,
  "olm.operatorNamespace": metadata.namespace,
  [TARGETS]: (status?.namespaces ?? []).join(","),
});

/** Why a CSV cannot watch these namespaces, if it cannot. */
export function unsupportedMode({ metadata, spec }: KubeObject, targets: string[]): string | undefined {
  const refuse = (mode: string, purpose: string) =>
    spec.installModes?.some(({ type, supported }: KubeObject) => supported && type === mode)
      ? undefined
      : `${mode} InstallModeType not supported, cannot configure to watch ${purpose}`;
  const own = targets.includes(metadata.namespace) ? refuse("OwnNamespace", "own namespace") : undefined;
  if (targets.length > 1) return refuse("MultiNamespace", `${targets.length} namespaces`) ?? own;
  if (targets[0] === ALL) return refuse("AllNamespaces", "all namespaces");
  return targets[0] === metadata.namespace ? own : refuse("SingleNamespace", "one namespace");
}

export const ownedApis = ({ spec }: KubeObject): string[] =>
  (spec.customresourcedefinitions?.owned ?? []).map(
    ({ kind, version, name }: KubeObject) => `${kind}.${version}.${name.slice(name.indexOf(".") + 1)}`,
  );

export const providedApis = ({ metadata }: KubeObject): string[] =>
  metadata.annotations?.[PROVIDED_APIS]?.split(",").filter(Boolean) ?? [];

/** A group's own namespace counts as one of its targets here. */
function overlap(a: KubeObject, b: KubeObject): boolean {
  const reach = ({ metadata, status }: KubeObject) => new Set([metadata.namespace, ...(status?.namespaces ?? [])]);
  return isGlobal(a) || isGlobal(b) || !reach(a).isDisjointFrom(reach(b));
}

/** Whether another group provides one of these APIs where `group` would. */
export const contested = (apis: string[], group: KubeObject, groups: KubeObject[]): boolean =>
  groups.some(
    (other) =>
      other.metadata.uid !== group.metadata.uid &&
      providedApis(other).some((api) => apis.includes(api)) &&
      overlap(group, other),
  );
