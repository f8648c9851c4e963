import type { Values } from "../base/values.ts";
import { ApiError } from "../kube/client.ts";
import { DEPLOYMENT, POD, type Pod, type Workload } from "../kube/kinds.ts";
import type { Condition, Kind, KubeObject, Reader, Ref } from "../kube/types.ts";

export interface SubscriptionSpec {
  name: string;
  source: string;
  sourceNamespace: string;
  channel?: string | undefined;
  startingCSV?: string | undefined;
  installPlanApproval?: string | undefined;
  config?: Values | undefined;
}

export interface Subscription extends KubeObject {
  spec: SubscriptionSpec;
  status?: {
    state?: string;
    currentCSV?: string;
    installedCSV?: string;
    installPlanRef?: { name: string };
    conditions?: Condition[];
  };
}

export interface InstallPlanStep {
  resolving: string;
  status?: string;
  resource: { kind: string; name: string; manifest?: string };
}

export interface InstallPlan extends KubeObject {
  spec: { approval?: string; approved?: boolean; generation?: number; clusterServiceVersionNames?: string[] };
  status?: {
    phase?: string;
    message?: string;
    conditions?: Condition[];
    plan?: InstallPlanStep[];
    bundleLookups?: { identifier: string; path?: string; properties?: string }[];
  };
}

/** What a CSV says of itself, both on the cluster and in a PackageManifest. */
export interface CsvDescription {
  version?: string;
  installModes?: { type: string; supported: boolean }[];
  customresourcedefinitions?: { owned?: { name: string; kind: string; version: string }[] };
}

interface CsvPhase {
  phase?: string;
  reason?: string;
  message?: string;
}

export interface Csv extends KubeObject {
  spec: CsvDescription & { install?: { spec?: { deployments?: { name: string }[] } } };
  status?: CsvPhase & {
    conditions?: CsvPhase[];
    requirementStatus?: { kind: string; name: string; status: string; message?: string }[];
  };
}

export interface OperatorGroup extends KubeObject {
  spec?: { targetNamespaces?: string[]; selector?: { matchLabels?: object; matchExpressions?: unknown[] } };
  status?: { namespaces?: string[] };
}

export interface CatalogSource extends KubeObject {
  spec: {
    image?: string;
    secrets?: string[];
    priority?: number;
    displayName?: string;
    publisher?: string;
    grpcPodConfig?: Values;
    updateStrategy?: { registryPoll?: { interval?: string } };
  };
  status?: { message?: string; connectionState?: { lastObservedState?: string; lastConnect?: string } };
}

export interface Channel {
  name: string;
  currentCSV: string;
  currentCSVDesc?: CsvDescription & { relatedImages?: string[] };
  deprecation?: { message: string };
  /** Old package servers list none. */
  entries?: { name: string; version?: string; deprecation?: { message: string } }[];
}

export interface PackageManifest extends KubeObject {
  status: {
    packageName: string;
    catalogSource: string;
    catalogSourceNamespace: string;
    defaultChannel?: string;
    deprecation?: { message: string };
    channels?: Channel[];
  };
}

export interface UnpackJob extends KubeObject {
  spec: { template: { spec: { containers: { env?: { name: string; value?: string }[] }[] } } };
  status?: { conditions?: Condition[] };
}

export const JOB: Kind<UnpackJob> = { apiVersion: "batch/v1", kind: "Job", plural: "jobs", namespaced: true };

function olmKind<T extends KubeObject>(kind: string, version = "v1alpha1"): Kind<T> {
  const apiVersion = `operators.coreos.com/${version}`;
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true, watch: "cluster" };
}

export const SUBSCRIPTION = olmKind<Subscription>("Subscription");
export const INSTALL_PLAN = olmKind<InstallPlan>("InstallPlan");
export const OPERATOR_GROUP = olmKind<OperatorGroup>("OperatorGroup", "v1");
export const CATALOG_SOURCE = olmKind<CatalogSource>("CatalogSource");

/** OLM copies a CSV into every namespace that it serves. The selector keeps those off the wire. */
export const CSV: Kind<Csv> = { ...olmKind<Csv>("ClusterServiceVersion"), selector: "!olm.copiedFrom" };

export const OPERATOR_DEPLOYMENT: Kind<Workload> = {
  ...DEPLOYMENT,
  watch: "cluster",
  selector: "olm.owner.kind=ClusterServiceVersion",
};

const PACKAGE_MANIFEST: Kind<PackageManifest> = {
  ...olmKind<PackageManifest>("PackageManifest"),
  apiVersion: "packages.operators.coreos.com/v1",
  watch: "never",
  advisory: true,
};

/** One catalog's packages, or only the one named. OLM works without the package server, so its failure is returned. */
export function listPackages(read: Reader, catalog: Ref, name?: string): Promise<PackageManifest[] | ApiError> {
  const { namespace = "" } = catalog;
  const labels = { catalog: catalog.name, "catalog-namespace": namespace };
  const fields = name === undefined ? undefined : { "metadata.name": name };
  return read.list(PACKAGE_MANIFEST, { namespace, labels, fields }).catch((error) => {
    if (error instanceof ApiError && error.status !== 0) return error;
    throw error;
  });
}

/** OLM's objects in one namespace, which it resolves as a whole. */
export interface NamespaceState {
  namespace: string;
  groups: OperatorGroup[];
  subscriptions: Subscription[];
  plans: InstallPlan[];
  csvs: Csv[];
}

/** Old releases of OLM do not label their copies. */
export function isCopy({ metadata, status }: Csv): boolean {
  const home = metadata.annotations?.["olm.operatorNamespace"] ?? metadata.namespace;
  return (
    metadata.labels?.["olm.copiedFrom"] !== undefined || status?.reason === "Copied" || home !== metadata.namespace
  );
}

/** Reads causes before their effects, so that a plan that a Subscription names, or a CSV that a plan made, is seen. */
export async function readNamespace(read: Reader, namespace: string): Promise<NamespaceState> {
  const groups = await read.list(OPERATOR_GROUP, { namespace });
  const subscriptions = (await read.list(SUBSCRIPTION, { namespace })).filter(({ spec }) => spec);
  const plans = await read.list(INSTALL_PLAN, { namespace });
  const csvs = (await read.list(CSV, { namespace })).filter((csv) => !isCopy(csv));
  return { namespace, groups, subscriptions, plans, csvs };
}

const CATALOG_LABEL = "olm.catalogSource";
const REGISTRY_POD: Kind<Pod> = { ...POD, watch: "cluster", selector: CATALOG_LABEL };

export function registryPods(read: Reader, { name, namespace }: Ref): Promise<Pod[]> {
  return read.list(REGISTRY_POD, { namespace, labels: { [CATALOG_LABEL]: name } });
}
