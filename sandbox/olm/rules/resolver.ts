// Decides which bundles a namespace should have next, given its Subscriptions, its CSVs and the catalogs it sees.
import semver from "semver";
import type { KubeObject } from "../../api.ts";
import { type Bundle, type Channel, type Entry, type Packages, type Property, valuesOf } from "../catalog/model.ts";
import { isCopy, PROPERTIES } from "./objects.ts";
import { type Choice, type Goal, listed, solve } from "./solver.ts";

export interface Catalog {
  name: string;
  namespace: string;
  priority?: number;
  packages: Packages;
}

export interface Situation {
  subscriptions: KubeObject[];
  csvs: KubeObject[];
  catalogs: Catalog[];
}

/** A bundle to install. */
export interface Install {
  package: string;
  bundle: Bundle;
  catalog: Catalog;
  channel: string;
  replaces?: string;
  /** Undefined for a dependency. */
  subscription?: KubeObject;
}

interface Candidate extends Choice {
  name: string;
  version: string;
  properties: Property[];
  /** Undefined for a CSV that exists. */
  install?: Install;
}

const apiName = ({ group, version, kind }: KubeObject) => `${kind} (${group}/${version})`;
const apisIn = (properties: Property[]) => valuesOf(properties, "olm.gvk").map(apiName);
const inRange = (version: string, range: string) => semver.satisfies(version, range, { includePrerelease: true });
const subscriberOf = (csvName: string, subscriptions: KubeObject[]) =>
  subscriptions.find(({ status }) => status?.installedCSV === csvName);

function existing({ metadata, spec }: KubeObject, subscriptions: KubeObject[]): Candidate {
  const { name, namespace, annotations } = metadata;
  const properties = JSON.parse(annotations?.[PROPERTIES] ?? "{}").properties ?? [];
  const packageName =
    valuesOf(properties, "olm.package")[0]?.packageName ?? subscriberOf(name, subscriptions)?.spec.name;
  const id = `@existing/${namespace}//${name}`;
  return { id, name, package: packageName ?? id, version: spec.version, properties, provides: apisIn(properties) };
}

function offered(
  catalog: Catalog,
  packageName: string,
  channel: Channel,
  entry: Entry,
): Candidate & { install: Install } {
  const { name, version, properties } = entry.bundle;
  return {
    id: `${catalog.name}/${catalog.namespace}/${channel.name}/${name}`,
    name,
    package: packageName,
    version,
    properties,
    provides: apisIn(properties),
    install: { package: packageName, bundle: entry.bundle, catalog, channel: channel.name, replaces: entry.replaces },
  };
}

const succeeds = ({ name, replaces, skips, skipRange }: Entry, current: Candidate): boolean =>
  name !== current.name &&
  (replaces === current.name ||
    !!skips?.includes(current.name) ||
    (!!skipRange && inRange(current.version, skipRange)));

/** The bundles that would satisfy a Subscription, or why there are none. */
function candidatesFor(subscription: KubeObject, catalogs: Catalog[], current?: Candidate): Candidate[] | string {
  const { name: packageName, channel: wanted = "", source, sourceNamespace, startingCSV } = subscription.spec;
  const referenced = `referenced by subscription ${subscription.metadata.name}`;
  const catalog = catalogs.find(({ name, namespace }) => name === source && namespace === sourceNamespace);
  if (!catalog?.packages.size)
    return `no operators found from catalog ${source} in namespace ${sourceNamespace} ${referenced}`;
  const inPackage = `package ${packageName} in the catalog ${referenced}`;
  const channels = catalog.packages.get(packageName)?.channels.filter(({ name }) => !wanted || name === wanted);
  if (!channels) return `no operators found in ${inPackage}`;
  if (channels.length === 0) return `no operators found in channel ${wanted} of ${inPackage}`;
  const entriesOf = ({ chain, entries }: Channel) => {
    if (current) return chain.filter((entry) => succeeds(entry, current));
    return startingCSV ? entries.filter(({ name }) => name === startingCSV) : chain;
  };
  const found = channels.flatMap((channel) =>
    entriesOf(channel).map((entry) => {
      const candidate = offered(catalog, packageName, channel, entry);
      Object.assign(candidate.install, { subscription, replaces: current?.name ?? entry.replaces });
      return candidate;
    }),
  );
  if (current) return [...found, current];
  return found.length > 0 ? found : `no operators found with name ${startingCSV} in channel ${wanted} of ${inPackage}`;
}

function subscriptionGoal(subscription: KubeObject, catalogs: Catalog[], present: Candidate[]): Goal<Candidate> {
  const subject = `subscription ${subscription.metadata.name}`;
  const current = present.find(({ name }) => name === subscription.status?.installedCSV);
  const candidates = candidatesFor(subscription, catalogs, current);
  if (typeof candidates === "string") return { candidates: [], clauses: [`${subject} exists`, candidates] };
  const ids = candidates.map(({ id }) => id);
  const requires = `${subject} requires ${ids.length > 1 ? "at least one of " : ""}${listed(ids, "or")}`;
  return { candidates, clauses: [`${subject} exists`, requires] };
}

function dependencyGoals(dependent: Candidate, catalogs: Catalog[], present: Candidate[]): Goal<Candidate>[] {
  const isHome = (catalog: Catalog) => Number(catalog === dependent.install?.catalog);
  const goal = (wording: string, fits: (candidate: Candidate) => boolean, packageName?: string) => {
    const onOffer = catalogs
      .toSorted((a, b) => isHome(b) - isHome(a) || (b.priority ?? 0) - (a.priority ?? 0))
      .flatMap((catalog) =>
        [...catalog.packages.values()]
          .filter(({ name }) => name === (packageName ?? name))
          .flatMap(({ name, channels }) =>
            channels.flatMap((channel) => channel.chain.map((entry) => offered(catalog, name, channel, entry))),
          ),
      );
    const clauses = [`bundle ${dependent.name} requires an operator ${wording}`];
    return { candidates: [...present, ...onOffer].filter(fits), clauses };
  };
  const packages = valuesOf(dependent.properties, "olm.package.required").map(({ packageName, versionRange }) =>
    goal(
      `with package: ${packageName} and with version in range: ${versionRange}`,
      (candidate) => candidate.package === packageName && inRange(candidate.version, versionRange),
      packageName,
    ),
  );
  const apis = valuesOf(dependent.properties, "olm.gvk.required").map((api) =>
    goal(`providing an API with group: ${api.group}, version: ${api.version}, kind: ${api.kind}`, ({ provides }) =>
      provides.includes(apiName(api)),
    ),
  );
  return [...packages, ...apis];
}

/** The bundles to install, or the message of a `ConstraintsNotSatisfiable` failure. */
export function resolve({ subscriptions, csvs, catalogs }: Situation): Install[] | string {
  const present = csvs.filter((csv) => !isCopy(csv)).map((csv) => existing(csv, subscriptions));
  const orphans = present
    .filter(({ name }) => !subscriberOf(name, subscriptions))
    .map((orphan) => ({
      candidates: [orphan],
      clauses: [`clusterserviceversion ${orphan.name} exists and is not referenced by a subscription`],
    }));
  const wanted = subscriptions.map((subscription) => subscriptionGoal(subscription, catalogs, present));
  const hopeless = wanted.filter(({ candidates }) => candidates.length === 0);
  const solution = solve([...hopeless, ...orphans, ...wanted], (choice) => dependencyGoals(choice, catalogs, present));
  return typeof solution === "string" ? solution : solution.flatMap(({ install }) => install ?? []);
}
