import { releaseOf } from "../cni/schema.ts";
import { keyText } from "../common/faults.ts";
import { objectName } from "../common/schema.ts";
import type { Path } from "../common/values.ts";
import { releaseName } from "../helm/schema.ts";
import { groupOf, refText } from "../kube/types.ts";
import type { ManifestsSpec } from "../manifests/schema.ts";
import { subscriptionName } from "../olm/rules/subscription-name.ts";
import type { OperatorSpec } from "../olm/schema.ts";
import type { Blame } from "./order.ts";
import { type Addon, pathOf, prefixed } from "./schema.ts";

/** Something on the cluster that only one add-on can decide. Claims that have the same `choice` get along. */
interface Claim {
  what: string;
  at: Path;
  cure: string;
  choice?: string;
}

function releaseClaim(release: { name: string; namespace: string }): Claim {
  return { what: `the Helm release ${refText(release)}`, at: [], cure: "Give one another release or namespace" };
}

function labelClaims(namespace: string, labels: Record<string, string> = {}): Claim[] {
  return Object.entries(labels).map(([key, choice]) => ({
    what: `the label ${key} of the namespace ${namespace}`,
    at: ["namespaceLabels", key],
    cure: "Give both the same value",
    choice,
  }));
}

function operatorClaims(name: string, spec: OperatorSpec): Claim[] {
  const { namespace, package: packageName = name, operatorGroup } = spec;
  const subscription = subscriptionName({ spec, package: packageName });
  const claims: Claim[] = [
    { what: `the package ${packageName} in the namespace ${namespace}`, at: [], cure: "Keep one of the two" },
    {
      what: `the Subscription ${namespace}/${subscription}`,
      at: ["subscription"],
      cure: "Give one another subscription",
    },
    {
      what: `the targets of the OperatorGroup in ${namespace}`,
      at: ["targetNamespaces"],
      cure: "A namespace has one group: give both the same targetNamespaces, or move one",
      choice: [...new Set(spec.targetNamespaces)].sort().join(),
    },
  ];
  if (operatorGroup !== undefined) {
    const cure = "A namespace has one group: give both the same operatorGroup";
    claims.push({
      what: `the name of the OperatorGroup in ${namespace}`,
      at: ["operatorGroup"],
      cure,
      choice: operatorGroup,
    });
  }
  return [...claims, ...labelClaims(namespace, spec.namespaceLabels)];
}

function objectClaims({ objects }: ManifestsSpec): Claim[] {
  return objects.map(({ apiVersion, kind, metadata: { name, namespace } }, index) => {
    const type = [kind, groupOf(apiVersion)].filter(Boolean).join(".");
    return {
      what: `the ${type} ${refText({ name, namespace })}`,
      at: ["objects", index],
      cure: "Keep one, or make the other a patch",
    };
  });
}

function claimsOf({ section, name, spec }: Addon): Claim[] {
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
      const what = `the CatalogSource ${refText({ name: spec.name ?? name, namespace: spec.namespace })}`;
      return [{ what, at: [], cure: "Give one another name" }];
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

/** Blames every add-on that wants something which an earlier one has claimed. */
export function checkClaims(addons: Addon[], blame: Blame): void {
  const holders = new Map<string, { addon: Addon; claim: Claim }>();
  for (const addon of addons) {
    checkBorrowedName(addon, blame);
    for (const claim of claimsOf(addon)) {
      const holder = holders.get(claim.what);
      if (!holder) holders.set(claim.what, { addon, claim });
      if (!holder || (claim.choice !== undefined && claim.choice === holder.claim.choice)) continue;
      const other = keyText(prefixed([...pathOf(holder.addon), ...(holder.addon === addon ? holder.claim.at : [])]));
      blame([...pathOf(addon), ...claim.at], `${claim.what} is also set by ${other}. ${claim.cure}`);
      // The rest would follow from the clash of the add-ons as wholes.
      if (claim.at.length === 0) break;
    }
  }
}
