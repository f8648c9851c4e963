import type { Surveyed } from "../../components/common/survey.ts";
import type { Addon, Section } from "../../components/stack/schema.ts";
import { clusterNameOf, distinct, namespaceOf, releaseOf } from "../running.ts";

export interface Health {
  state: "ready" | "not ready" | "absent";
  message: string;
}

export interface Row extends Health {
  name: string;
  section: Section;
  namespace?: string | undefined;
  version?: string | undefined;
  waitingUpgrade?: string | undefined;
  /** Unset when no stack was named. */
  inStack?: boolean;
}

function rowOf(found: Surveyed): Row {
  const { name, section, version, waitingUpgrade, health } = found;
  const state = health.ready ? "ready" : "not ready";
  return { name, section, namespace: namespaceOf(found), state, version, waitingUpgrade, message: health.message };
}

function isSame(addon: Addon, found: Surveyed): boolean {
  if (addon.section !== found.section) return false;
  if (addon.section === "cni") return found.config.plugin === addon.spec.plugin;
  if (addon.section === "ovn")
    return found.release?.name === addon.spec.release && namespaceOf(found) === addon.spec.namespace;
  const { namespace = namespaceOf(found) } = addon.spec;
  const sameName = clusterNameOf({ ...addon, config: addon.spec }) === clusterNameOf(found);
  return sameName && namespace === (namespaceOf(found) ?? namespace);
}

function absent({ name, section, spec }: Addon): Row {
  const message = section === "cni" && "plugin" in spec ? `${spec.plugin} is not installed` : "not installed";
  return { name, section, namespace: "namespace" in spec ? spec.namespace : undefined, state: "absent", message };
}

export function clusterRows(surveyed: Surveyed[]): Row[] {
  return distinct(surveyed).map(rowOf);
}

/** The stack's add-ons in order, and then whatever else runs. `manifests` holds the health of those add-ons. */
export function stackRows(addons: Addon[], surveyed: Surveyed[], manifests: Map<string, Health>): Row[] {
  const matches = addons.map((addon) => ({ addon, found: surveyed.find((each) => isSame(addon, each)) }));
  const own = matches.map(({ addon, found }) => {
    const row = found ? rowOf(found) : { ...absent(addon), ...manifests.get(addon.name) };
    return { ...row, name: addon.name, inStack: true };
  });
  const identity = (each: Surveyed): string =>
    releaseOf(each) ?? `${each.section} ${namespaceOf(each)} ${clusterNameOf(each)}`;
  const matched = new Set(matches.flatMap(({ found }) => (found ? [identity(found)] : [])));
  const others = distinct(surveyed).filter((each) => !matched.has(identity(each)));
  return [...own, ...others.map((each) => ({ ...rowOf(each), inStack: false }))];
}
