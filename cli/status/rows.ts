import type { Health, Surveyed } from "../../components/addon/kind.ts";
import { kindOf } from "../../components/stack/kinds.ts";
import type { Addon } from "../../components/stack/schema.ts";
import { clusterNameOf, distinct, namespaceOf, releaseTextOf } from "../running.ts";

export interface Row extends Health {
  name: string;
  section: string;
  namespace?: string | undefined;
  version?: string | undefined;
  waitingUpgrade?: string | undefined;
  /** Whether the cluster can tell of a waiting upgrade. For a chart it cannot. */
  upgradeChecked?: boolean;
  /** Unset when no stack was named. */
  inStack?: boolean;
}

function rowOf(found: Surveyed): Row {
  const { name, section, version, waitingUpgrade, health } = found;
  const state = health.ready ? "ready" : "not ready";
  return {
    name,
    section,
    namespace: namespaceOf(found),
    state,
    version,
    waitingUpgrade,
    upgradeChecked: "waitingUpgrade" in found,
    message: health.message,
  };
}

function isSame(addon: Addon, found: Surveyed): boolean {
  if (addon.section !== found.section) return false;
  const { matches } = kindOf(addon);
  if (matches) return matches(addon.spec, found);
  const { namespace = namespaceOf(found) } = addon.spec;
  const sameName = clusterNameOf({ ...addon, config: addon.spec }) === clusterNameOf(found);
  return sameName && namespace === (namespaceOf(found) ?? namespace);
}

function absent({ name, section, spec }: Addon): Row {
  return { name, section, namespace: namespaceOf({ config: spec }), state: "absent", message: "not installed" };
}

export function clusterRows(surveyed: Surveyed[]): Row[] {
  return distinct(surveyed).map(rowOf);
}

/** The stack's add-ons in order, and then whatever else runs. `healths` holds what their kinds say beyond the survey. */
export function stackRows(addons: Addon[], surveyed: Surveyed[], healths: Map<string, Health | undefined>): Row[] {
  const matches = addons.map((addon) => ({ addon, found: surveyed.find((each) => isSame(addon, each)) }));
  const own = matches.map(({ addon, found }) => {
    const row = { ...(found ? rowOf(found) : absent(addon)), ...healths.get(addon.name) };
    return { ...row, name: addon.name, inStack: true };
  });
  const identity = (each: Surveyed): string =>
    releaseTextOf(each) ?? `${each.section} ${namespaceOf(each)} ${clusterNameOf(each)}`;
  const matched = new Set(matches.flatMap(({ found }) => (found ? [identity(found)] : [])));
  const others = distinct(surveyed).filter((each) => !matched.has(identity(each)));
  return [...own, ...others.map((each) => ({ ...rowOf(each), inStack: false }))];
}
