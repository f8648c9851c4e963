// For an entry of keelson:operators: an extension that has the same package, and the migration back to OLM v0.
import type { Cluster, Preflight } from "../../addon/cluster.ts";
import type { Holder } from "../../addon/plan/fates.ts";
import type { Declaration } from "../../addon/plan/plan.ts";
import { refusal, warning } from "../../base/findings.ts";
import { hasStatus } from "../../kube/client.ts";
import { readNamespace } from "../../olm/kinds.ts";
import { csvsOfPackage } from "../../olm/rules/bundles.ts";
import { isOperatorsOwn, subscriptionsTo } from "../../olm/rules/status.ts";
import { CLUSTER_EXTENSION, CRD_METADATA, crdsOf, installedVersion, refTo } from "../kinds.ts";
import { GUARD, isExtensionsOwn, MIGRATING } from "../rules/extension.ts";
import { isSameVersion } from "../rules/graph.ts";
import { extensionId, extensionRef } from "./removal.ts";

interface Operator {
  package: string;
  spec: { namespace: string; version?: string | undefined; csv?: string | undefined };
}

/** The extension to remove before the operator is subscribed to, and what the operator inherits in the plan. */
export interface MigrationBack {
  extension: string;
  declaration: Declaration;
}

export async function inspectExtensionOf(
  preflight: Preflight,
  cluster: Cluster,
  operator: Operator,
  holder: Holder,
): Promise<MigrationBack | undefined> {
  // The account of a stack that has no extensions need not be allowed to list them.
  const all = await preflight
    .list(CLUSTER_EXTENSION)
    .catch((error) => (hasStatus(error, 403) ? [] : Promise.reject(error)));
  const live = all.find(({ spec }) => spec.source.catalog.packageName === operator.package);
  if (!live) return undefined;
  const { name, annotations } = live.metadata;
  const ns = await readNamespace(preflight, operator.spec.namespace);
  const [subscription] = subscriptionsTo(ns, operator.package, cluster.owner);
  if (!isExtensionsOwn(cluster.owner, live) || cluster.holders.has(extensionId(name))) {
    const both = `OLM v1 runs ${operator.package} too, as ClusterExtension ${name}. Deleting that would delete the CRDs from under this operator.`;
    const cure = "Manage it under keelson:extensions instead. From there it can be migrated here.";
    const isRunning = subscription && isOperatorsOwn(cluster.owner, subscription);
    return void preflight.report(isRunning ? warning(both) : refusal(`${both} ${cure}`));
  }

  // A migration that has not yet deleted the CSV leaves nothing to reinstall.
  const hasStopped =
    annotations?.[MIGRATING] !== undefined &&
    !csvsOfPackage(ns, operator.package, subscription).some(({ metadata }) => !metadata.deletionTimestamp);
  const version = installedVersion(live) ?? (hasStopped ? live.spec.source.catalog.version : undefined);
  const { version: stated, csv } = operator.spec;
  const bundle = live.status?.install?.bundle.name;
  if (version && !isSameVersion(stated, version) && !(csv && csv === (bundle ?? csv))) {
    const cure = `Set version: "${version}", and upgrade in a later run. With approval: Automatic it is only the starting point.`;
    preflight.report(refusal(`${operator.package} comes back from OLM v1, where it ran ${version}. ${cure}`));
  } else if (installedVersion(live) && !live.metadata.deletionTimestamp) {
    const message =
      `${operator.package} ${version} is migrated from OLM v1 to OLM v0. ClusterExtension ${name} is deleted, and the ` +
      "operator is down until OLM v0 has started it. Its CRDs and custom resources stay.";
    preflight.report(refusal(message, GUARD.migrate));
  }
  const after = [extensionRef(name), ...(await crdsOf(preflight, live)).map((crd) => refTo(CRD_METADATA, crd))];
  return { extension: name, declaration: { holder, before: [], after, readOwnership: async () => ({}) } };
}
