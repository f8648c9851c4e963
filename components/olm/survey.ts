import { ADDON_ANNOTATION, givenSecrets, OWNER_ANNOTATION } from "../addon/annotations.ts";
import type { Surveyed } from "../addon/kind.ts";
import type { Values } from "../base/values.ts";
import { type Reader, refText } from "../kube/types.ts";
import {
  CATALOG_SOURCE,
  type CatalogSource,
  CSV,
  type Csv,
  isCopy,
  type NamespaceState,
  OPERATOR_GROUP,
  SUBSCRIPTION,
  type Subscription,
} from "./kinds.ts";
import { dependenciesOf } from "./rules/bundles.ts";
import { catalogKeys, isOpenShiftDefault } from "./rules/catalogs.ts";
import { isBlank } from "./rules/deployments.ts";
import { groupCountFault, targetsOf } from "./rules/groups.ts";
import { isSucceeded, judgeDependencies, phaseText } from "./rules/health.ts";
import { connectionOf, isServing } from "./rules/resolution.ts";
import { installedCsv, isGenerated, isManual, pendingCsv, trueCondition } from "./rules/status.ts";
import { LAYOUTS } from "./schema.ts";

function withoutBlanks(keys: Values): Values {
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => !isBlank(value)));
}

function healthOf(ns: NamespaceState, subscription: Subscription, csv: Csv | undefined): Surveyed["health"] {
  const fault = groupCountFault(ns) ?? (csv && isSucceeded(csv) ? judgeDependencies(ns, csv) : undefined);
  if (fault && fault.state !== "ready") return { ready: false, message: fault.message };
  if (csv) return { ready: isSucceeded(csv), message: isSucceeded(csv) ? "Succeeded" : phaseText(csv) };
  const failure = ["ResolutionFailed", "BundleUnpackFailed", "InstallPlanFailed"]
    .map((type) => trueCondition(subscription, type)?.message)
    .find(Boolean);
  const lost = subscription.status?.installedCSV;
  return { ready: false, message: failure ?? (lost ? `${lost} has been deleted` : "not installed yet") };
}

function surveyOperator(ns: NamespaceState, subscription: Subscription, name: string): Surveyed {
  const { spec, metadata } = subscription;
  const csv = installedCsv(ns, subscription);
  const [group] = ns.groups;
  const approval = isManual(subscription) ? "Manual" : "Automatic";
  const unapproved = approval === "Manual" && !csv;
  const dependencies = csv ? dependenciesOf(ns, csv).map((each) => each.metadata.name) : [];
  const notes = [
    unapproved && "It is not installed, and enabling it approves its plan.",
    (spec.installPlanApproval || approval) !== approval &&
      `Its approval reads "${spec.installPlanApproval}", which OLM treats as Automatic.`,
    group?.spec?.selector &&
      !isBlank(group.spec.selector) &&
      !group.spec.targetNamespaces?.length &&
      "Its OperatorGroup selects namespaces by label; targetNamespaces lists those that match now.",
    dependencies.length > 0 && `It depends on ${dependencies.join(", ")}.`,
  ].filter((note) => typeof note === "string");
  const config = withoutBlanks({
    package: name !== spec.name && spec.name,
    namespace: ns.namespace,
    channel: spec.channel,
    csv: approval === "Manual" && csv?.metadata.name,
    approval,
    targetNamespaces: group && targetsOf(group),
    subscription: metadata.name !== spec.name && metadata.name,
    catalog: spec.source,
    catalogNamespace: spec.sourceNamespace,
    config: spec.config,
  });
  return {
    section: "operators",
    name,
    config: unapproved ? { ...config, enabled: false } : config,
    health: healthOf(ns, subscription, csv),
    version: csv?.spec.version,
    waitingUpgrade: csv && pendingCsv(ns, subscription),
    secrets: givenSecrets(subscription, spec.config),
    notes: notes.length > 0 ? notes : undefined,
  };
}

/** The platform makes its own catalogs, and would undo any change to them. */
function isPlatforms(source: CatalogSource): boolean {
  const { name, namespace, annotations = {} } = source.metadata;
  if (annotations[OWNER_ANNOTATION] !== undefined) return annotations[ADDON_ANNOTATION] === "keelson:olm.install";
  const usual = LAYOUTS.some((each) => each.catalog === name && each.catalogNamespace === namespace);
  return usual || isOpenShiftDefault(source);
}

function surveyCatalog(source: CatalogSource): Surveyed {
  const { name, namespace } = source.metadata;
  return {
    section: "catalogs",
    name,
    config: { namespace, ...catalogKeys(source) },
    secrets: givenSecrets(source, source.spec.grpcPodConfig),
    health: { ready: isServing(source), message: connectionOf(source) },
  };
}

export async function surveyCatalogs(read: Reader): Promise<Surveyed[]> {
  return (await read.list(CATALOG_SOURCE)).filter((each) => each.spec.image && !isPlatforms(each)).map(surveyCatalog);
}

/** Dependencies that OLM added by itself are left to it. */
export async function surveyOperators(read: Reader): Promise<Surveyed[]> {
  const [groups, subscriptions, csvs] = await Promise.all([
    read.list(OPERATOR_GROUP),
    read.list(SUBSCRIPTION),
    read.list(CSV),
  ]);
  const byNamespace = <T extends { metadata: { namespace?: string } }>(objects: T[]) =>
    Map.groupBy(objects, ({ metadata }) => metadata.namespace);
  const [groupsIn, csvsIn] = [byNamespace(groups), byNamespace(csvs.filter((csv) => !isCopy(csv)))];
  const listed = subscriptions
    .filter((each) => each.spec && (!isGenerated(each) || each.metadata.annotations?.[OWNER_ANNOTATION]))
    .sort((a, b) => refText(a.metadata).localeCompare(refText(b.metadata)));
  const byPackage = Map.groupBy(listed, ({ spec }) => spec.name);
  return listed.map((subscription) => {
    const { namespace = "" } = subscription.metadata;
    const { name } = subscription.spec;
    const ns = {
      namespace,
      groups: groupsIn.get(namespace) ?? [],
      csvs: csvsIn.get(namespace) ?? [],
      subscriptions: [subscription],
      plans: [],
    };
    return surveyOperator(ns, subscription, byPackage.get(name)?.length === 1 ? name : `${name}-${namespace}`);
  });
}
