// Decides what a run does to an extension, and finds all that can be said of it beforehand. It only reads. The task
// calls it too, for an extension whose catalog was not there for the preflight.
import { checkOwner, OWNER_ANNOTATION } from "../../addon/annotations.ts";
import { KeelsonError } from "../../base/errors.ts";
import { type Finding, notice, refusal, warning } from "../../base/findings.ts";
import { valueAt } from "../../base/values.ts";
import { suggest } from "../../config/suggest.ts";
import { ApiError } from "../../kube/client.ts";
import { CRD } from "../../kube/kinds.ts";
import type { KubeObject } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { keysToAdd } from "../../olm/rules/takeover.ts";
import { readCatalog } from "../content.ts";
import { checkAdoption, crdsFor } from "../crds.ts";
import { judgeDeployments } from "../health.ts";
import {
  CLUSTER_CATALOG,
  CLUSTER_EXTENSION,
  type ClusterCatalog,
  type ClusterExtension,
  crdsOf,
  GROUP,
  installedVersion,
} from "../kinds.ts";
import { chooseCatalog, noSuchCatalog } from "../rules/catalogs.ts";
import { type Goal, GUARD, immutableKeys, isAsWanted, type Steps, unstatedKeys } from "../rules/extension.ts";
import {
  type Bundle,
  droppedApis,
  findPath,
  isExact,
  isSameVersion,
  type Package,
  type Release,
} from "../rules/graph.ts";
import { failureOf, isServing, judgeCatalog } from "../rules/status.ts";
import { findMigration, type Migration } from "./migration.ts";

export interface Decision {
  findings: Finding[];
  /** Unset when it is refused, or its catalog is not there yet. */
  steps?: Steps | undefined;
  /** The catalog that it has to wait for. */
  awaits?: string | undefined;
  migration?: Migration | undefined;
  /** CRDs that the upgrade no longer installs. */
  dropped?: KubeObject[];
}

export interface Context {
  /** Catalogs that this run adds or changes. */
  coming: string[];
  /** Look at the catalog even for an extension that rests at its pin. */
  recheck?: boolean | undefined;
}

const isFinal = (finding: Finding): boolean => finding.level === "refuse" && finding.guard === undefined;

async function checkIdentity(read: View, goal: Goal, live: ClusterExtension | undefined): Promise<Finding[]> {
  const rival = (await read.list(CLUSTER_EXTENSION)).find(
    ({ metadata, spec }) => metadata.name !== goal.name && spec.source.catalog.packageName === goal.package,
  );
  if (rival) {
    const { name } = rival.metadata;
    return [
      refusal(
        `ClusterExtension ${name} has the package ${goal.package} already, and cannot be renamed. To keep it, set name: ${name}.`,
      ),
    ];
  }
  if (!live || live.metadata.deletionTimestamp) return [];
  const title = `ClusterExtension ${goal.name}`;
  const owner = live.metadata.annotations?.[OWNER_ANNOTATION];
  const fixed = Object.entries(immutableKeys(goal, live))
    .map(([key, value]) => `${key}: ${value}`)
    .join(", ");
  const unstated = owner === goal.owner ? {} : unstatedKeys(goal, live);
  const findings = checkOwner(title, owner, goal.owner);
  if (fixed && installedVersion(live)) {
    const cure = "Set that, or remove the entry, run `pulumi up`, and add it again. Its CRDs stay.";
    findings.push(refusal(`${title} has ${fixed}, which cannot be changed. ${cure}`));
  } else if (fixed) findings.push(notice("repair", `${title} never installed with ${fixed}, and is created anew.`));
  if (Object.keys(unstated).length > 0) findings.push(keysToAdd(title, unstated));
  if (owner === undefined)
    findings.push(
      notice("adopt", `${title} exists and is adopted. From now on only \`pulumi up\` upgrades it.`, {
        about: [title],
      }),
    );
  return findings;
}

async function checkServiceAccount(read: View, { serviceAccount, namespace }: Goal): Promise<Finding[]> {
  if (serviceAccount) return [];
  const crd = await read.get({ ...CRD, watch: "never" }, { name: `${CLUSTER_EXTENSION.plural}.${GROUP}` });
  const served = crd?.spec.versions.find(({ name }) => name === "v1");
  const required = valueAt(served, ["schema", "openAPIV3Schema", "properties", "spec", "required"]);
  if (!Array.isArray(required) || !required.includes("serviceAccount")) return [];
  const cure = `Create one in ${namespace} with the rights that the bundle needs, and set serviceAccount. Keelson grants none by itself: see docs/extensions.md.`;
  return [refusal(`This cluster's OLM installs each extension as a ServiceAccount. ${cure}`)];
}

async function readPackage(read: View, goal: Goal, catalog: ClusterCatalog): Promise<Package | KeelsonError> {
  const packages = await readCatalog(read.client, catalog).catch((error: KeelsonError) => error);
  if (packages instanceof Error) return packages;
  const known = packages.get(goal.package);
  if (known) return known;
  const cure = suggest(goal.package, [...packages.keys()], "packages");
  throw new KeelsonError(`ClusterCatalog ${catalog.metadata.name} has no package "${goal.package}". ${cure}`);
}

/** With no graph to go by, OLM is given the pin as it is, and its answer ends the run quickly. */
function withoutGraph(
  goal: Goal,
  from: string | undefined,
  error: KeelsonError,
): { versions: string[]; findings: Finding[] } {
  const target = isExact(goal.version) ? goal.version : from;
  if (!target)
    throw new KeelsonError(
      `${error.message}\nWithout the catalog Keelson cannot choose a version. Set version to an exact one.`,
    );
  const unchecked = isExact(goal.version)
    ? "Package, channel and version are not checked beforehand, and an upgrade can take only one step."
    : `${goal.package} stays at ${target}, since newer versions cannot be looked up.`;
  return {
    versions: from && !isSameVersion(from, target) ? [from, target] : [target],
    findings: [warning(`${unchecked} ${error.message}`)],
  };
}

async function checkHealth(read: View, live: ClusterExtension | undefined, versions: string[]): Promise<Finding[]> {
  if (!live?.status?.install || live.metadata.deletionTimestamp || versions.length < 2) return [];
  const health = await judgeDeployments(read, live);
  const message = `It would be upgraded from ${versions[0]}, which is not healthy:`;
  return health.state === "failed" ? [refusal(`${message} ${health.message}`, GUARD.unhealthyUpgrade)] : [];
}

async function checkCrds(
  read: View,
  goal: Goal,
  live: ClusterExtension | undefined,
  bundles: Bundle[],
  migration?: Migration,
) {
  const own = new Set((live ? await crdsOf(read, live) : []).map(({ metadata }) => metadata.name));
  const crds = (
    await crdsFor(
      read,
      bundles.flatMap(({ apis }) => apis),
    )
  ).filter(({ metadata }) => !own.has(metadata.name));
  const leaving = migration && (migration.csv ? [migration.csv.metadata.name] : []);
  const findings = (await Promise.all(crds.map((crd) => checkAdoption(read, goal, crd, leaving)))).flat();
  const adopts = crds.map(({ metadata }) => metadata.name);
  if (adopts.length > 0 && !findings.some(isFinal))
    findings.push(
      notice("adopt", ["These CRDs exist and are adopted, with their custom resources:", ...adopts].join("\n  ")),
    );
  return { adopts, findings };
}

function announce(goal: Goal, installed: string | undefined, versions: string[]): Finding[] {
  const to = versions.at(-1) ?? "";
  if (installed && versions.length < 2) return [];
  const text = installed
    ? `is upgraded: ${versions.join(" -> ")}`
    : `${versions.join(" -> ")} is installed in ${goal.namespace}`;
  const operator = { package: goal.package, namespace: goal.namespace, from: installed ?? null, to };
  return [notice("operator", `${goal.package} ${text}.`, { operator })];
}

async function decideFromCatalog(
  read: View,
  goal: Goal,
  live: ClusterExtension | undefined,
  catalog: ClusterCatalog,
  migration?: Migration,
): Promise<Decision> {
  const known = await readPackage(read, goal, catalog);
  // One that is being deleted comes back at its version, since its custom resources were written for that.
  const isSamePackage = live?.spec.source.catalog.packageName === goal.package;
  const from: Release | undefined = isSamePackage ? live.status?.install?.bundle : undefined;
  const installed = live?.metadata.deletionTimestamp ? undefined : from?.version;
  const wanted = migration?.version ? { ...goal, version: migration.version } : goal;
  const base = { catalog: catalog.metadata.name, deletes: [], migrates: migration && true };
  if (known instanceof Error) {
    const { versions, findings } = withoutGraph(wanted, from?.version, known);
    const all = [...findings, ...(await checkHealth(read, live, versions)), ...announce(goal, installed, versions)];
    return { findings: all, steps: { ...base, versions, adopts: [] } };
  }
  const { hops, selfCertified, findings } = findPath(known, wanted, from);
  if (findings.some(isFinal)) return { findings };
  const versions = [...(from ? [from] : []), ...hops]
    .map(({ version }) => version)
    .filter((each, index, all) => !isSameVersion(each, all[index - 1]));
  const crds = await checkCrds(read, goal, live, hops, migration);
  return {
    findings: [
      ...findings,
      ...crds.findings,
      ...(selfCertified ? [] : await checkHealth(read, live, versions)),
      ...announce(goal, installed, versions),
    ],
    steps: { ...base, versions, selfCertified, adopts: crds.adopts },
    dropped: await crdsFor(read, droppedApis(known.bundles.get(from?.name ?? ""), hops)),
  };
}

async function decide(
  read: View,
  goal: Goal,
  live: ClusterExtension | undefined,
  { coming, recheck }: Context,
  migration?: Migration,
): Promise<Decision> {
  const catalogs = await read.list(CLUSTER_CATALOG);
  const names = [...new Set([...catalogs.map(({ metadata }) => metadata.name), ...coming])];
  const name = chooseCatalog(goal, live, names);
  if (coming.includes(name)) return { findings: [], awaits: name };

  // At rest at its pin, it needs no download of the catalog.
  const installed = installedVersion(live) ?? "";
  if (
    live &&
    isSameVersion(installed, goal.version) &&
    isAsWanted(goal, live, name, installed) &&
    !failureOf(live) &&
    !recheck
  ) {
    const deprecated = live.status?.conditions?.find(({ type, status }) => type === "Deprecated" && status === "True");
    const findings = deprecated ? [warning(`Deprecated: ${deprecated.message}`)] : [];
    return { findings, steps: { catalog: name, versions: [installed], adopts: [], deletes: [] } };
  }

  const catalog = catalogs.find(({ metadata }) => metadata.name === name);
  if (!catalog) throw new KeelsonError(noSuchCatalog(name, names));
  if (isServing(catalog)) return decideFromCatalog(read, goal, live, catalog, migration);
  const state = judgeCatalog(name, catalog);
  return state.state === "failed" ? { findings: [refusal(state.message)] } : { findings: [], awaits: name };
}

export async function decideSteps(read: View, goal: Goal, context: Context): Promise<Decision> {
  const live = await read.get(CLUSTER_EXTENSION, goal);
  const migration = await findMigration(read, goal, live);
  const basics = [
    ...(await checkIdentity(read, goal, live)),
    ...(migration?.findings ?? []),
    ...(live?.spec.serviceAccount || installedVersion(live) ? [] : await checkServiceAccount(read, goal)),
  ];
  // Until those are settled, the rest would be about an extension that nobody wants.
  if (basics.some(isFinal)) return { findings: basics, migration };
  const decision = await decide(read, goal, live, context, migration).catch((error): Decision => {
    // A failed request is thrown on: a wait outlasts it.
    if (!(error instanceof KeelsonError) || error instanceof ApiError) throw error;
    return { findings: [refusal(error.message)] };
  });
  const findings = [...basics, ...decision.findings];
  return { ...decision, findings, migration, steps: findings.some(isFinal) ? undefined : decision.steps };
}
