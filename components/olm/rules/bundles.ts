import { parseJson, valueAt } from "../../base/values.ts";
import type { Csv, InstallPlan, NamespaceState, Subscription } from "../kinds.ts";
import { isInRange } from "./versions.ts";

const PROPERTIES = "operatorframework.io/properties";

/**
 * Runs `read` once for each object. What comes from the cluster is replaced, never edited, and every wait in a namespace
 * would otherwise work out the same things again at each change.
 */
export function memo<Key extends object, Value extends object>(read: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    const value = known.get(key) ?? read(key);
    known.set(key, value);
    return value;
  };
}

/** What OLM's resolver knows of one CSV. */
export interface Bundle {
  csv: string;
  package: string | undefined;
  version: string | undefined;
  /** APIs, each as `Kind.version.group`. */
  provides: string[];
  needs: Need[];
  /** It has requirements that are not read here, or its properties are missing. */
  opaque: boolean;
}

export type Need = { package: string; range: string } | { api: string };

function toBundle(csv: string, propertiesText: unknown): Bundle {
  const listed = valueAt(parseJson(propertiesText), ["properties"]);
  const properties: { type?: string; value?: Record<string, string> }[] = Array.isArray(listed) ? listed : [];
  const all = (wanted: string) => properties.flatMap((each) => (each?.type === wanted ? [each.value ?? {}] : []));
  const api = ({ kind, version, group }: Record<string, string>) => `${kind}.${version}.${group}`;
  const [own] = all("olm.package");
  return {
    csv,
    package: own?.packageName,
    version: own?.version,
    provides: all("olm.gvk").map(api),
    needs: [
      ...all("olm.package.required").map((need) => ({
        package: String(need.packageName),
        range: need.versionRange ?? "*",
      })),
      ...all("olm.gvk.required").map((need) => ({ api: api(need) })),
    ],
    opaque: own === undefined || all("olm.constraint").length + all("olm.label.required").length > 0,
  };
}

export const bundleOf = memo(({ metadata, spec }: Csv): Bundle => {
  const bundle = toBundle(metadata.name, metadata.annotations?.[PROPERTIES]);
  return { ...bundle, version: spec.version ?? bundle.version };
});

/** What a plan would install. Its steps decide that; the names in its spec are only a summary. */
export function csvNamesIn({ spec, status }: InstallPlan): string[] {
  const steps = (status?.plan ?? []).map((step) => step.resolving);
  const names = new Set([...steps, ...(status?.bundleLookups ?? []).map((lookup) => lookup.identifier)]);
  return names.size > 0 ? [...names] : (spec.clusterServiceVersionNames ?? []);
}

export const bundlesIn = memo((plan: InstallPlan): readonly Bundle[] => {
  const lookups = new Map(plan.status?.bundleLookups?.map(({ identifier, properties }) => [identifier, properties]));
  const csvSteps = plan.status?.plan?.filter(({ resource }) => resource.kind === "ClusterServiceVersion");
  const manifests = new Map(csvSteps?.map(({ resource }) => [resource.name, resource.manifest]));
  return csvNamesIn(plan).map((csv) => {
    if (lookups.get(csv)) return toBundle(csv, lookups.get(csv));
    // The step holds the CSV itself, or for an image bundle a reference to it.
    const manifest = parseJson(manifests.get(csv));
    return toBundle(
      csv,
      valueAt(manifest, ["metadata", "annotations", PROPERTIES]) ?? valueAt(manifest, ["properties"]),
    );
  });
});

export function meets(bundle: Bundle, need: Need): boolean {
  if ("api" in need) return bundle.provides.includes(need.api);
  return bundle.package === need.package && isInRange(bundle.version, need.range);
}

export function isAbout(bundle: Bundle, need: Need): boolean {
  return "api" in need ? bundle.provides.includes(need.api) : bundle.package === need.package;
}

/** `roots`, and those of `pool` that they need, directly or not. */
export function withDependencies(roots: Bundle[], pool: Bundle[]): Bundle[] {
  const found = new Map(roots.map((bundle) => [bundle.csv, bundle]));
  for (const { needs } of found.values()) {
    for (const bundle of pool) {
      if (!found.has(bundle.csv) && needs.some((need) => isAbout(bundle, need))) found.set(bundle.csv, bundle);
    }
  }
  return [...found.values()];
}

/** The installed CSVs that this one needs, directly or not. */
export function dependenciesOf(ns: NamespaceState, csv: Csv): Csv[] {
  const bundle = bundleOf(csv);
  if (bundle.needs.length === 0) return [];
  const names = withDependencies([bundle], ns.csvs.map(bundleOf)).map((each) => each.csv);
  return ns.csvs.filter((other) => other !== csv && names.includes(other.metadata.name));
}

/** The CSVs of a package, with or without a Subscription. OLM's label serves where the properties are missing. */
export function csvsOfPackage(ns: NamespaceState, name: string, subscription?: Subscription): Csv[] {
  const named = [subscription?.status?.installedCSV, subscription?.status?.currentCSV];
  return ns.csvs.filter((csv) => {
    if (csv.metadata.annotations?.[PROPERTIES] !== undefined) return bundleOf(csv).package === name;
    const label = csv.metadata.labels?.[`operators.coreos.com/${name}.${ns.namespace}`];
    return label !== undefined || named.includes(csv.metadata.name);
  });
}
