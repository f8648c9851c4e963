import { suggest } from "../common/faults-suggest.ts";
import { addonName } from "../common/schema.ts";
import type { Path, Values } from "../common/values.ts";
import { LAYOUTS } from "../olm/schema.ts";
import { type Addon, isSingle, PREFIX, pathOf } from "./schema.ts";

/** Takes a fault at a path of the settings. */
export type Blame = (path: Path, message: string) => void;

/** An add-on as it is listed, whether or not its settings are sound. */
export interface Listed extends Pick<Addon, "section" | "name"> {
  enabled: boolean;
  dependsOn: string[];
  /** Whether its own keys say that it stays on the cluster when it leaves the stack. */
  kept: boolean;
  /** For a catalog, the CatalogSource that it is. For an operator, the one that it installs from. */
  catalog?: { name?: string | undefined; namespace?: string | undefined } | undefined;
}

function catalogOf({ section, name }: Pick<Addon, "section" | "name">, keys: Values): Listed["catalog"] {
  const text = (key: string): string | undefined => (typeof keys[key] === "string" && keys[key]) || undefined;
  if (section === "catalogs") return { name: text("name") ?? name, namespace: text("namespace") };
  return section === "operators" ? { name: text("catalog"), namespace: text("catalogNamespace") } : undefined;
}

/** What the order needs to know of an add-on, from `keys` that may not have been checked. */
export function listing(entry: Pick<Addon, "section" | "name">, keys: Values): Listed {
  const { dependsOn: needs, onRemove, manage } = keys;
  const enabled = keys.enabled !== false;
  const dependsOn = Array.isArray(needs) && needs.every((need) => addonName.safeParse(need).success) ? needs : [];
  // A disabled CNI or OVN that says nothing goes as if it were not listed: by what the last run knew of it.
  const byDefault = enabled && isSingle(entry.section) && onRemove !== "delete";
  const kept = onRemove === "keep" || byDefault || (entry.section === "releases" && manage === "bootstrap");
  return { ...entry, enabled, dependsOn, kept, catalog: catalogOf(entry, keys) };
}

type Edges = Map<string, string[]>;

export function checkDependencies(listed: Listed[], blame: Blame): void {
  const enabled = new Set(listed.filter((addon) => addon.enabled).map(({ name }) => name));
  for (const addon of listed.filter((each) => each.enabled)) {
    for (const [index, name] of addon.dependsOn.entries()) {
      if (enabled.has(name)) continue;
      const others = [...enabled].filter((each) => each !== addon.name);
      const problem = listed.some((each) => each.name === name)
        ? "has enabled: false. Enable it, or take it off this list"
        : `is no add-on of this stack. ${suggest(name, others, "other add-ons")}`;
      blame([...pathOf(addon), "dependsOn", index], `"${name}" ${problem}`);
    }
  }
}

function catalogsFor({ section, catalog: wanted }: Listed, listed: Listed[]): string[] {
  if (section !== "operators" || !wanted) return [];
  const names: unknown[] = wanted.name === undefined ? LAYOUTS.map((layout) => layout.catalog) : [wanted.name];
  return listed
    .filter((each) => each.section === "catalogs" && names.includes(each.catalog?.name))
    .filter(({ catalog }) => !catalog?.namespace || !wanted.namespace || catalog.namespace === wanted.namespace)
    .map(({ name }) => name);
}

/** `roots` and all that they depend on. */
function reach(edges: Edges, roots: string[]): Set<string> {
  const reached = new Set(roots);
  for (const name of reached) for (const next of edges.get(name) ?? []) reached.add(next);
  return reached;
}

function edgesOf(listed: Listed[]): Edges {
  const edges: Edges = new Map(listed.map(({ name, dependsOn }) => [name, [...dependsOn]]));
  for (const addon of listed) edges.get(addon.name)?.push(...catalogsFor(addon, listed));
  if (listed.some(({ section }) => section === "cni")) {
    const beforeNetwork = reach(edges, ["cni"]);
    for (const [name, needs] of edges) if (!beforeNetwork.has(name)) needs.push("cni");
  }
  return new Map([...edges].map(([name, needs]) => [name, [...new Set(needs)].filter((need) => edges.has(need))]));
}

function sorted(edges: Edges, onCycle: (cycle: string[]) => void): string[] {
  const done = new Set<string>();
  const trail: string[] = [];
  const visit = (name: string): void => {
    if (done.has(name)) return;
    if (trail.includes(name)) {
      onCycle([...trail.slice(trail.indexOf(name)), name]);
      return;
    }
    trail.push(name);
    for (const next of edges.get(name) ?? []) visit(next);
    trail.pop();
    done.add(name);
  };
  for (const name of edges.keys()) visit(name);
  return [...done];
}

function blameCycle(cycle: string[], listed: Listed[], blame: Blame): void {
  const links = cycle.slice(0, -1).map((name, step) => {
    const addon = listed.find((each) => each.name === name) as Listed;
    return { addon, index: addon.dependsOn.indexOf(cycle[step + 1] ?? "") };
  });
  const { addon, index } = links.find((link) => link.index >= 0) as (typeof links)[number];
  const implied = links.some((link) => link.index < 0) ? " (an operator waits for its catalog)" : "";
  const message = `goes round in a cycle: ${cycle.join(" -> ")}${implied}. Remove one of these dependencies`;
  blame([...pathOf(addon), "dependsOn", index], message);
}

/** All that the kept ones among `keepers` depend on. */
function neededBy(keepers: Listed[], edges: Edges): Set<string> {
  return reach(
    edges,
    keepers.filter(({ kept }) => kept).flatMap(({ name }) => edges.get(name) ?? []),
  );
}

function neededByDisabled(listed: Listed[]): Set<string> {
  return neededBy(
    listed.filter(({ enabled }) => !enabled),
    edgesOf(listed),
  );
}

/** The keys of the disabled add-ons that are kept, or that such a one depends on. */
export function keptWhileDisabled(listed: Listed[]): string[] {
  const needed = neededByDisabled(listed);
  return listed
    .filter(({ name, enabled, kept }) => !enabled && (kept || needed.has(name)))
    .map(({ section, name }) => PREFIX + pathOf({ section, name }).join("."));
}

/** The add-ons in dependency order, with the implied edges in `dependsOn`, and kept where a kept one needs them. */
export function ordered(listed: Listed[], addons: Addon[], blame: Blame): Addon[] {
  const enabled = listed.filter((addon) => addon.enabled);
  const edges = edgesOf(enabled);
  const kept = new Set([...neededBy(enabled, edges), ...neededByDisabled(listed)]);
  const byName = new Map(addons.map((addon) => [addon.name, addon]));
  return sorted(edges, (cycle) => blameCycle(cycle, enabled, blame)).flatMap((name) => {
    const addon = byName.get(name);
    const implied = { dependsOn: edges.get(name) ?? [], ...(kept.has(name) && { onRemove: "keep" }) };
    return addon ? [{ ...addon, spec: { ...addon.spec, ...implied } } as Addon] : [];
  });
}
