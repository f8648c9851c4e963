// The InstallPlan for a set of bundles, and which plans a namespace keeps.
import type { KubeObject } from "../../api.ts";
import { hash, ownerReferenceTo, PROPERTIES } from "./objects.ts";
import type { Install } from "./resolver.ts";

const KEPT_PLANS = 5;
const RBAC = "rbac.authorization.k8s.io";
const FIRST_KINDS = ["ClusterServiceVersion", "CustomResourceDefinition"];

function rbacOf(csv: KubeObject, namespace: string): KubeObject[] {
  const { permissions = [], clusterPermissions = [] } = csv.spec.install?.spec ?? {};
  const grant = (kind: string) => (permission: KubeObject) => {
    const metadata = { name: `${csv.metadata.name}-${hash([namespace, permission]).slice(0, 10)}` };
    const subjects = [{ kind: "ServiceAccount", name: permission.serviceAccountName, namespace }];
    const roleRef = { apiGroup: RBAC, kind, name: metadata.name };
    return [
      { apiVersion: `${RBAC}/v1`, kind, metadata, rules: permission.rules },
      { apiVersion: `${RBAC}/v1`, kind: `${kind}Binding`, metadata, subjects, roleRef },
    ];
  };
  const accounts = new Set([...permissions, ...clusterPermissions].map((each) => each.serviceAccountName));
  accounts.delete("default");
  return [
    ...[...accounts].map((name) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } })),
    ...permissions.flatMap(grant("Role")),
    ...clusterPermissions.flatMap(grant("ClusterRole")),
  ];
}

/** The cluster-wide RBAC of a CSV, which no owner reference can remove with it. */
export const clusterRbacOf = (csv: KubeObject): KubeObject[] =>
  rbacOf(csv, csv.metadata.namespace).filter(({ kind }) => kind.startsWith("Cluster"));

/** The objects of a bundle, and the RBAC that its CSV asks for. */
export const withRbac = (manifests: KubeObject[], namespace: string): KubeObject[] =>
  manifests.flatMap((each) => (each.kind === "ClusterServiceVersion" ? [each, ...rbacOf(each, namespace)] : [each]));

/** A bundle's CSV as it is installed: it replaces what the resolver says, and carries the bundle's properties. */
export function asInstalled(csv: KubeObject, { replaces, properties }: KubeObject): KubeObject {
  const annotations = { ...csv.metadata.annotations, [PROPERTIES]: properties };
  return { ...csv, metadata: { ...csv.metadata, annotations }, spec: { ...csv.spec, replaces: replaces || undefined } };
}

/** The ConfigMap that an image bundle is unpacked into, in its catalog's namespace. */
export const unpackedName = ({ bundle }: Install): string => hash([bundle.image, bundle.manifests]);

function dependencySubscription({ package: name, channel, catalog, bundle }: Install): KubeObject {
  const [source, sourceNamespace] = [catalog.name, catalog.namespace];
  return {
    apiVersion: "operators.coreos.com/v1alpha1",
    kind: "Subscription",
    metadata: { name: [name, channel, source, sourceNamespace].join("-").toLowerCase().replaceAll("_", "-") },
    spec: { name, channel, source, sourceNamespace, startingCSV: bundle.name, installPlanApproval: "Automatic" },
  };
}

/** Escaped as Go does it. */
const propertiesOf = ({ bundle: { properties } }: Install): string =>
  JSON.stringify({ properties }).replace(/[<>&]/g, (sign) => `\\u00${sign.charCodeAt(0).toString(16)}`);

function stepsOf(install: Install, namespace: string): KubeObject[] {
  const { bundle, catalog, replaces = "" } = install;
  const facts = { replaces, properties: propertiesOf(install) };
  const step = ({ apiVersion, kind, metadata }: KubeObject, manifest: KubeObject) => {
    const [version, group = ""] = apiVersion.split("/").reverse();
    const source = { sourceName: catalog.name, sourceNamespace: catalog.namespace };
    const resource = { group, version, kind, name: metadata.name, ...source, manifest: JSON.stringify(manifest) };
    return { resolving: bundle.name, resource, status: "Unknown" };
  };
  // The steps of an image bundle only point at its ConfigMap.
  const reference = bundle.image && {
    kind: "ConfigMap",
    name: unpackedName(install),
    namespace: catalog.namespace,
    catalogSourceName: catalog.name,
    catalogSourceNamespace: catalog.namespace,
    ...facts,
  };
  const steps = withRbac(bundle.manifests, namespace).map((object) =>
    step(object, reference || (object === bundle.csv ? asInstalled(object, facts) : object)),
  );
  const subscription = !install.subscription && dependencySubscription(install);
  return subscription ? [...steps, step(subscription, subscription)] : steps;
}

const lookupOf = (install: Install) => ({
  identifier: install.bundle.name,
  path: install.bundle.image,
  replaces: install.replaces ?? "",
  catalogSourceRef: { name: install.catalog.name, namespace: install.catalog.namespace },
  properties: propertiesOf(install),
});

export function nextGeneration(subscriptions: KubeObject[], plans: KubeObject[]): number {
  const referenced = subscriptions.map(({ status }) => status?.installPlanGeneration ?? 0);
  return Math.max(0, ...referenced, ...plans.map(({ spec }) => spec.generation ?? 0)) + 1;
}

/** One plan serves the whole namespace, and one Manual Subscription there makes it Manual. */
export function planFor(namespace: string, installs: Install[], subscriptions: KubeObject[], generation: number) {
  const manual = subscriptions.some(({ spec }) => spec.installPlanApproval === "Manual");
  const rank = ({ resource }: KubeObject) =>
    FIRST_KINDS.includes(resource.kind) ? FIRST_KINDS.indexOf(resource.kind) : 2;
  const lookups = installs.filter(({ bundle }) => bundle.image).map(lookupOf);
  return {
    metadata: { generateName: "install-", namespace, ownerReferences: subscriptions.map(ownerReferenceTo) },
    spec: {
      approval: manual ? "Manual" : "Automatic",
      approved: !manual,
      generation,
      // Real OLM lists them in any order, so they are shuffled here too, though the same way in every run.
      clusterServiceVersionNames: installs
        .map(({ bundle }) => bundle.name)
        .sort((a, b) => (hash(a) < hash(b) ? -1 : 1)),
    },
    status: {
      phase: manual ? "RequiresApproval" : "Installing",
      catalogSources: [...new Set(installs.map(({ catalog }) => catalog.name))],
      plan: installs.flatMap((install) => stepsOf(install, namespace)).sort((a, b) => rank(a) - rank(b)),
      bundleLookups: lookups.length > 0 ? lookups : undefined,
    },
  };
}

export const surplusPlans = (plans: KubeObject[]): KubeObject[] =>
  plans.toSorted((a, b) => b.spec.generation - a.spec.generation).slice(KEPT_PLANS);
