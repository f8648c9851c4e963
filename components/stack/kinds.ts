import type { AddonKind } from "../addon/kind.ts";
import { cni } from "../cni/kind.ts";
import { releases } from "../helm/kind.ts";
import { manifests } from "../manifests/kind.ts";
import { olmInstall, olmV1Install } from "../olm/install/kind.ts";
import { catalogs, operators } from "../olm/kind.ts";
import { clusterCatalogs, extensions } from "../olm-v1/kind.ts";
import { ovn } from "../ovn/kind.ts";

/** Every kind of add-on. The stack, the commands and the editor's schema know no other list. */
export const KINDS: AddonKind[] = [
  cni,
  ovn,
  olmInstall,
  olmV1Install,
  catalogs,
  operators,
  clusterCatalogs,
  extensions,
  releases,
  manifests,
];

const BY_SECTION = new Map(KINDS.map((kind) => [kind.section, kind]));

export const isSection = (name: unknown): name is string => BY_SECTION.has(name as string);

/** Whether a section is one add-on, which bears the section's name, rather than a map of them. */
export const isSingle = (section: string): boolean => BY_SECTION.get(section)?.single === true;

export function kindOf({ section }: { section: string }): AddonKind {
  const kind = BY_SECTION.get(section);
  if (!kind) throw new Error(`No kind of add-on has the section ${section}.`);
  return kind;
}
