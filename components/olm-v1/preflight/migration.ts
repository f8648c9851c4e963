// An operator that OLM v0 runs: whether it can become an extension. It may only where real OLM is known to keep its data.

import { type Finding, refusal } from "../../base/findings.ts";
import { valueAt } from "../../base/values.ts";
import { type Reader, refText } from "../../kube/types.ts";
import {
  CSV,
  type Csv,
  isCopy,
  type NamespaceState,
  readNamespace,
  SUBSCRIPTION,
  type Subscription,
} from "../../olm/kinds.ts";
import { bundleOf, csvsOfPackage, dependenciesOf } from "../../olm/rules/bundles.ts";
import { isBlank } from "../../olm/rules/deployments.ts";
import { isSucceeded, TARGETS } from "../../olm/rules/health.ts";
import { isOperatorsOwn } from "../../olm/rules/status.ts";
import { type ClusterExtension, installedVersion } from "../kinds.ts";
import { type Goal, GUARD, MIGRATING } from "../rules/extension.ts";
import { fits } from "../rules/graph.ts";

export interface Migration {
  /** The version that runs, or ran. Unset when the migration is refused. */
  version?: string | undefined;
  subscription?: Subscription | undefined;
  csv?: Csv | undefined;
  findings: Finding[];
}

function obstacles(goal: Goal, ns: NamespaceState, csv: Csv, subscription?: Subscription): string[] {
  const has = (...path: string[]) => !isBlank(valueAt(csv.spec, path));
  const dependants = ns.csvs
    .filter((other) => dependenciesOf(ns, other).includes(csv))
    .map(({ metadata }) => metadata.name);
  const targets = csv.metadata.annotations?.[TARGETS];
  return [
    ns.namespace !== goal.namespace && `it runs in ${ns.namespace}: keep that namespace`,
    subscription &&
      !isSucceeded(csv) &&
      `${csv.metadata.name} is ${csv.status?.phase ?? "not installed yet"}: repair it first`,
    has("webhookdefinitions") && "it has webhooks",
    has("apiservicedefinitions", "owned") && "it serves an APIService",
    (bundleOf(csv).needs.length > 0 || has("customresourcedefinitions", "required")) && "it depends on other operators",
    dependants.length > 0 && `${dependants.join(", ")} depends on it`,
    !isBlank(subscription?.spec.config) && "it has config, for which OLM v1 has no place",
    targets && `it watches only ${targets}, and an extension watches all namespaces`,
    !fits(csv.spec.version ?? "", goal.version) &&
      `it runs ${csv.spec.version}: set version to that, and upgrade in a later run`,
  ].filter((reason): reason is string => !!reason);
}

export function checkMigration(goal: Goal, ns: NamespaceState, subscription?: Subscription): Migration {
  const csvs = csvsOfPackage(ns, goal.package, subscription);
  const [csv] = csvs;
  const reasons =
    csv && csvs.length === 1
      ? obstacles(goal, ns, csv, subscription)
      : [`OLM v0 is still ${csv ? "upgrading" : "installing"} it`];
  if (reasons.length > 0) {
    const message = `${goal.package} cannot be migrated to OLM v1: ${reasons.join("; ")}. Put its entry back under keelson:operators.`;
    return { subscription, findings: [refusal(message)] };
  }
  const message =
    `${goal.package} ${csv?.spec.version} is migrated from OLM v0 to OLM v1. Its Subscription and ClusterServiceVersion are deleted, ` +
    "and the operator is down until the extension has started. Its CRDs and custom resources stay.";
  return { version: csv?.spec.version, subscription, csv, findings: [refusal(message, GUARD.migrate)] };
}

function underBoth({ package: name }: Goal, what: string, cure: string): Migration {
  const risk = "Under both OLMs, two copies would fight, and removing either could delete the other's CRDs.";
  return { findings: [refusal(`OLM v0 runs ${name} too, as ${what}. ${risk} ${cure}`)] };
}

/** Undefined when OLM v0 has nothing to do with the package. */
export async function findMigration(
  read: Reader,
  goal: Goal,
  live: ClusterExtension | undefined,
): Promise<Migration | undefined> {
  const begun = live?.metadata.annotations?.[MIGRATING] !== undefined;
  const isInstalled = installedVersion(live) !== undefined;
  const subscriptions = (await read.list(SUBSCRIPTION)).filter(({ spec }) => spec?.name === goal.package);
  const foreign = subscriptions.find(
    (each, index) => index > 0 || (isInstalled && !begun) || !isOperatorsOwn(goal.owner, each),
  );
  if (foreign) {
    const cure =
      isInstalled || subscriptions.length > 1
        ? "Uninstall that one."
        : "To migrate it, take it over under keelson:operators first, and then move that entry here.";
    return underBoth(goal, `Subscription ${refText(foreign.metadata)}`, cure);
  }
  const [subscription] = subscriptions;
  if (subscription)
    return checkMigration(goal, await readNamespace(read, subscription.metadata.namespace ?? ""), subscription);
  if (isInstalled) return undefined;
  if (begun) {
    const ns = await readNamespace(read, live.spec.namespace);
    const gone = csvsOfPackage(ns, goal.package).every(({ metadata }) => metadata.deletionTimestamp);
    return gone ? { version: live.spec.source.catalog.version, findings: [] } : checkMigration(goal, ns);
  }
  const stray = (await read.list(CSV)).find((csv) => !isCopy(csv) && bundleOf(csv).package === goal.package);
  return (
    stray &&
    underBoth(
      goal,
      `ClusterServiceVersion ${refText(stray.metadata)}`,
      "Delete that ClusterServiceVersion; its CRDs stay.",
    )
  );
}
