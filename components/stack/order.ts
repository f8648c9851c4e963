import type { Capability } from "../addon/kind.ts";
import type { Path, Values } from "../base/values.ts";
import { addonName } from "../config/schema.ts";
import { suggest } from "../config/suggest.ts";
import { kindOf } from "./kinds.ts";
import { type Addon, PREFIX, pathOf } from "./schema.ts";

/** Takes a fault at a path of the settings. */
export type Blame = (path: Path, message: string) => void;

/** An add-on as it is listed, whether or not its settings are sound. */
export interface Listed extends Pick<Addon, "section" | "name"> {
  enabled: boolean;
  dependsOn: string[];
  /** Whether its own keys say that it stays on the cluster when it leaves the stack. */
  kept: boolean;
  provides: Capability[];
  needs: Capability[];
}

/** What the order needs to know of an add-on, from `keys` that may not have been checked. */
export function listing(entry: Pick<Addon, "section" | "name">, keys: Values): Listed {
  const { keptByDefault, provides, needs } = kindOf(entry);
  const named = keys.dependsOn;
  return {
    ...entry,
    enabled: keys.enabled !== false,
    dependsOn: Array.isArray(named) && named.every((name) => addonName.safeParse(name).success) ? named : [],
    kept: keys.onRemove === "keep" || (keptByDefault?.(keys) ?? false),
    provides: provides?.(entry.name, keys) ?? [],
    needs: needs?.(keys) ?? [],
  };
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
        : `is not an add-on of this stack. ${suggest(name, others, "other add-ons")}`;
      blame([...pathOf(addon), "dependsOn", index], `"${name}" ${problem}`);
    }
  }
}

/** The capability by which `addon` waits for `other` without being told to. */
function sharedCapability(addon: Listed, other: Listed): Capability | undefined {
  return addon.needs.find((need) =>
    other.provides.some(
      ({ type, name, namespace }) =>
        type === need.type && name === need.name && (!namespace || !need.namespace || namespace === need.namespace),
    ),
  );
}

/** `roots` and all that they depend on. */
function reach(edges: Edges, roots: string[]): Set<string> {
  const reached = new Set(roots);
  for (const name of reached) for (const next of edges.get(name) ?? []) reached.add(next);
  return reached;
}

function edgesOf(listed: Listed[]): Edges {
  const edges: Edges = new Map(listed.map(({ name, dependsOn }) => [name, [...dependsOn]]));
  const providers = listed.filter(({ provides }) => provides.length > 0);
  for (const addon of listed)
    edges.get(addon.name)?.push(...providers.filter((other) => sharedCapability(addon, other)).map(({ name }) => name));
  for (const first of listed.filter((addon) => kindOf(addon).first)) {
    const earlier = reach(edges, [first.name]);
    for (const [name, needs] of edges) if (!earlier.has(name)) needs.push(first.name);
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
  const members = cycle.map((name) => listed.find((each) => each.name === name) as Listed);
  const links = members.slice(1).map((next, step) => {
    const addon = members[step] as Listed;
    return { addon, index: addon.dependsOn.indexOf(next.name), capability: sharedCapability(addon, next) };
  });
  const { addon, index } = links.find((link) => link.index >= 0) as (typeof links)[number];
  const unstated = links.find((link) => link.index < 0);
  const implied = unstated ? ` (${unstated.addon.name} waits for its ${unstated.capability?.type})` : "";
  const message = `forms a cycle: ${cycle.join(" -> ")}${implied}. Remove one of these dependencies`;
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
