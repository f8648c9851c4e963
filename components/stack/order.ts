import { suggest } from "../common/faults-suggest.ts";
import type { Path } from "../common/values.ts";
import { LAYOUTS } from "../olm/schema.ts";
import { type Addon, isSingle, pathOf } from "./schema.ts";

/** Takes a fault at a path of the settings. */
export type Blame = (path: Path, message: string) => void;

/** An add-on as it is listed, whether or not its settings are sound. */
export interface Listed extends Pick<Addon, "section" | "name"> {
  enabled: boolean;
  dependsOn: string[];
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

function catalogsFor(addon: Addon, catalogs: Extract<Addon, { section: "catalogs" }>[]): string[] {
  if (addon.section !== "operators") return [];
  const { catalog, catalogNamespace } = addon.spec;
  const names: string[] = catalog === undefined ? LAYOUTS.map((layout) => layout.catalog) : [catalog];
  return catalogs
    .filter(({ name, spec }) => names.includes(spec.name ?? name))
    .filter(({ spec }) => !spec.namespace || !catalogNamespace || spec.namespace === catalogNamespace)
    .map(({ name }) => name);
}

/** `roots` and all that they depend on. */
function reach(edges: Edges, roots: string[]): Set<string> {
  const reached = new Set(roots);
  for (const name of reached) for (const next of edges.get(name) ?? []) reached.add(next);
  return reached;
}

function edgesOf(listed: Listed[], addons: Addon[]): Edges {
  const edges: Edges = new Map(listed.map(({ name, dependsOn }) => [name, [...dependsOn]]));
  const catalogs = addons.filter((addon) => addon.section === "catalogs");
  for (const addon of addons) edges.get(addon.name)?.push(...catalogsFor(addon, catalogs));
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

/** The add-ons in dependency order, with the implied edges in `dependsOn`, and kept where a kept one needs them. */
export function ordered(listed: Listed[], addons: Addon[], blame: Blame): Addon[] {
  const enabled = listed.filter((addon) => addon.enabled);
  const edges = edgesOf(enabled, addons);
  const keepers = addons.filter(({ section, spec }) => (spec.onRemove ?? (isSingle(section) && "keep")) === "keep");
  const kept = reach(
    edges,
    keepers.flatMap(({ name }) => edges.get(name) ?? []),
  );
  const byName = new Map(addons.map((addon) => [addon.name, addon]));
  return sorted(edges, (cycle) => blameCycle(cycle, enabled, blame)).flatMap((name) => {
    const addon = byName.get(name);
    const implied = { dependsOn: edges.get(name) ?? [], ...(kept.has(name) && { onRemove: "keep" }) };
    return addon ? [{ ...addon, spec: { ...addon.spec, ...implied } } as Addon] : [];
  });
}
