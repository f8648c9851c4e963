import type { Path } from "../base/values.ts";
import { groupKindOf, type ObjectRef, type Ref, refText } from "../kube/types.ts";

/** Something on the cluster that only one add-on can decide. */
export interface Claim {
  /** Two claims clash when they share one of these. */
  subjects: (Ref & { type: string })[];
  /** For messages. */
  title: string;
  /** Where the add-on's settings make the claim. */
  at: Path;
  cure: string;
  /** Claims that have the same choice get along. */
  choice?: string;
}

export function claimOn(type: string, { name, namespace }: Ref, at: Path, cure: string): Claim {
  return { subjects: [{ type, name, namespace }], title: `the ${type} ${refText({ name, namespace })}`, at, cure };
}

export function objectClaim(ref: ObjectRef, at: Path, cure: string): Claim {
  return claimOn(groupKindOf(ref).replace(".operators.coreos.com", ""), ref, at, cure);
}

export const releaseClaim = (ref: Ref): Claim =>
  claimOn("Helm release", ref, [], "Give one another release or namespace");

/** OLM takes one Subscription to a package in a namespace, whatever their names. */
export function packageClaim(name: string, namespace: string, at: Path): Claim {
  const title = `the package ${name} in the namespace ${namespace}`;
  return { ...claimOn("package", { name, namespace }, at, "Keep one of the two"), title };
}

/** OLM v0 can run a package in several namespaces, which `choice` lets it. OLM v1 runs it once, and not beside v0. */
export function olmClaim(name: string, choice?: "v0"): Claim {
  const cure = "Keep one of the two. To migrate an operator between OLM v0 and v1, move its entry";
  return { ...claimOn("package", { name }, [], cure), choice };
}

export function labelClaims(namespace: string, labels: Record<string, string> = {}): Claim[] {
  return Object.entries(labels).map(([name, choice]) => ({
    ...claimOn("label", { name, namespace }, ["namespaceLabels", name], "Give both the same value"),
    title: `the label ${name} of the namespace ${namespace}`,
    choice,
  }));
}
