import type { Surveyed } from "../components/common/survey.ts";
import { refText } from "../components/kube/types.ts";
import { uniqueName } from "./import/names.ts";

export const releaseOf = ({ release }: Surveyed): string | undefined => release && refText(release);

/** The namespace that an add-on runs in, where it has one. */
export function namespaceOf({ release, config }: Surveyed): string | undefined {
  return release?.namespace ?? (typeof config.namespace === "string" ? config.namespace : undefined);
}

/** The key for which an add-on's name stands in. */
const NAMING_KEY = { operators: "package", catalogs: "name", releases: "release" } as const;

/** What an add-on goes by on the cluster: its package, its CatalogSource or its release. */
export function clusterNameOf({ section, name, config }: Pick<Surveyed, "section" | "name" | "config">): string {
  return section === "cni" || section === "ovn" ? name : String(config[NAMING_KEY[section]] ?? name);
}

/** Each running thing once, under a name of its own: the releases of the CNI and OVN are not listed again. */
export function distinct(surveyed: Surveyed[]): Surveyed[] {
  const spokenFor = new Set(surveyed.filter(({ section }) => section !== "releases").map(releaseOf));
  const taken = new Set<string>();
  return surveyed
    .filter((each) => each.section !== "releases" || !spokenFor.has(releaseOf(each)))
    .map((each) => {
      if (each.section === "cni" || each.section === "ovn") return each;
      const name = uniqueName([each.name, `${each.name}-${namespaceOf(each) ?? each.section}`], (wish) =>
        taken.has(wish),
      );
      taken.add(name);
      const { [NAMING_KEY[each.section]]: _, ...config } = each.config;
      const naming = name === clusterNameOf(each) ? {} : { [NAMING_KEY[each.section]]: clusterNameOf(each) };
      return { ...each, name, config: { ...naming, ...config } };
    });
}
