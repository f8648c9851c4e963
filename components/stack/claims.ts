import { releaseOf } from "../cni/schema.ts";
import { keyText } from "../common/faults.ts";
import { objectName } from "../common/schema.ts";
import { type Path, valueAt } from "../common/values.ts";
import { releaseName } from "../helm/schema.ts";
import { groupOf, refText } from "../kube/types.ts";
import type { ManifestsSpec } from "../manifests/schema.ts";
import { subscriptionName } from "../olm/rules/subscription-name.ts";
import { LAYOUTS, type OperatorSpec } from "../olm/schema.ts";
import type { Blame } from "./order.ts";
import { type Addon, pathOf, prefixed } from "./schema.ts";

interface Named {
  name: string;
  namespace?: string | undefined;
}

/** Something on the cluster that only one add-on can decide. */
export type Subject =
  | ({ type: "object"; group: string; kind: string } & Named)
  | ({ type: "release" | "package" | "label" } & Named)
  | { type: "group"; name: "name" | "targets"; namespace: string };

/** Claims that have the same `choice` get along. */
export interface Claim {
  subject: Subject;
  at: Path;
  cure: string;
  choice?: string;
}

const OLM_GROUP = "operators.coreos.com";

function textOf(subject: Subject): string {
  const { name, namespace } = subject;
  switch (subject.type) {
    case "object": {
      const group = subject.group === OLM_GROUP ? "" : subject.group;
      return `the ${[subject.kind, group].filter(Boolean).join(".")} ${refText({ name, namespace })}`;
    }
    case "release":
      return `the Helm release ${refText({ name, namespace })}`;
    case "package":
      return `the package ${name} in the namespace ${namespace}`;
    case "label":
      return `the label ${name} of the namespace ${namespace}`;
    case "group":
      return `the ${name} of the OperatorGroup in ${namespace}`;
  }
}

/** Only the cluster tells where a catalog with no namespace goes, so it claims its name in each place that may be. */
function identitiesOf(subject: Subject): string[] {
  const type = subject.type === "object" ? [subject.group, subject.kind] : [subject.type];
  const floats = type[0] === OLM_GROUP && type[1] === "CatalogSource" && subject.namespace === undefined;
  const namespaces = floats ? LAYOUTS.map((layout) => layout.catalogNamespace) : [subject.namespace];
  return namespaces.map((namespace) => JSON.stringify([...type, namespace, subject.name]));
}

function releaseClaim({ name, namespace }: Named): Claim {
  return { subject: { type: "release", name, namespace }, at: [], cure: "Give one another release or namespace" };
}

function labelClaims(namespace: string, labels: Record<string, string> = {}): Claim[] {
  return Object.entries(labels).map(([name, choice]) => ({
    subject: { type: "label", name, namespace },
    at: ["namespaceLabels", name],
    cure: "Give both the same value",
    choice,
  }));
}

function operatorClaims(name: string, spec: OperatorSpec): Claim[] {
  const { namespace, package: packageName = name, operatorGroup } = spec;
  const subscription = subscriptionName({ spec, package: packageName });
  const claims: Claim[] = [
    { subject: { type: "package", name: packageName, namespace }, at: [], cure: "Keep one of the two" },
    {
      subject: { type: "object", group: OLM_GROUP, kind: "Subscription", name: subscription, namespace },
      at: ["subscription"],
      cure: "Give one another subscription",
    },
    {
      subject: { type: "group", name: "targets", namespace },
      at: ["targetNamespaces"],
      cure: "A namespace has one group: give both the same targetNamespaces, or move one",
      choice: [...new Set(spec.targetNamespaces)].sort().join(),
    },
  ];
  if (operatorGroup !== undefined) {
    claims.push({
      subject: { type: "group", name: "name", namespace },
      at: ["operatorGroup"],
      cure: "A namespace has one group: give both the same operatorGroup",
      choice: operatorGroup,
    });
  }
  return [...claims, ...labelClaims(namespace, spec.namespaceLabels)];
}

function objectClaims({ objects }: ManifestsSpec): Claim[] {
  return objects.flatMap(({ apiVersion, kind, metadata: { name, namespace }, spec }, index): Claim[] => {
    const group = groupOf(apiVersion);
    const at = ["objects", index];
    const own: Claim = {
      subject: { type: "object", group, kind, name, namespace },
      at,
      cure: "Keep one, or make the other a patch",
    };
    const packageName = group === OLM_GROUP && kind === "Subscription" ? valueAt(spec, ["name"]) : undefined;
    if (typeof packageName !== "string" || namespace === undefined) return [own];
    return [own, { subject: { type: "package", name: packageName, namespace }, at, cure: "Keep one of the two" }];
  });
}

/** All that an add-on's config alone shows it to want. */
export function claimsOf({ section, name, spec }: Addon): Claim[] {
  switch (section) {
    case "cni":
      return [releaseClaim(releaseOf(spec))];
    case "ovn":
      return [releaseClaim({ name: spec.release, namespace: spec.namespace })];
    case "releases":
      return [
        releaseClaim({ name: spec.release ?? name, namespace: spec.namespace }),
        ...labelClaims(spec.namespace, spec.namespaceLabels),
      ];
    case "catalogs": {
      const named = { name: spec.name ?? name, namespace: spec.namespace };
      const subject: Subject = { type: "object", group: OLM_GROUP, kind: "CatalogSource", ...named };
      return [{ subject, at: [], cure: "Give one another name" }];
    }
    case "operators":
      return operatorClaims(name, spec);
    case "manifests":
      return objectClaims(spec);
  }
}

/** An add-on's name stands in for these keys, so it must then be fit for them. */
function checkBorrowedName(addon: Addon, blame: Blame): void {
  if (addon.section !== "releases" && addon.section !== "catalogs") return;
  const [key, schema, stated] =
    addon.section === "releases" ? ["release", releaseName, addon.spec.release] : ["name", objectName, addon.spec.name];
  const problem = stated === undefined && schema.safeParse(addon.name).error?.issues[0]?.message;
  if (problem)
    blame(pathOf(addon), `the add-on's name is used on the cluster, where it ${problem}; rename it, or set ${key}`);
}

type Holders = Map<string, { addon: Addon; claim: Claim }>;

function checkAgainst(holders: Holders, addon: Addon, blame: Blame): void {
  let blamed: Path | undefined;
  for (const claim of claimsOf(addon)) {
    const identities = identitiesOf(claim.subject);
    const holder = identities.map((identity) => holders.get(identity)).find(Boolean);
    if (!holder) for (const identity of identities) holders.set(identity, { addon, claim });
    if (!holder || (claim.choice !== undefined && claim.choice === holder.claim.choice)) continue;
    // One fault will do for an object that clashes both by name and by package.
    if (claim.at === blamed) continue;
    blamed = claim.at;
    const other = keyText(prefixed([...pathOf(holder.addon), ...(holder.addon === addon ? holder.claim.at : [])]));
    blame([...pathOf(addon), ...claim.at], `${textOf(claim.subject)} is also set by ${other}. ${claim.cure}`);
    // The rest would follow from the clash of the add-ons as wholes.
    if (claim.at.length === 0) return;
  }
}

/** Blames every add-on that wants something which an earlier one has claimed. */
export function checkClaims(addons: Addon[], blame: Blame): void {
  const holders: Holders = new Map();
  for (const addon of addons) {
    checkBorrowedName(addon, blame);
    checkAgainst(holders, addon, blame);
  }
}
