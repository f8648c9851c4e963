import type { Surveyed } from "../components/addon/kind.ts";
import { refText } from "../components/kube/types.ts";
import type { View } from "../components/kube/view.ts";
import { KINDS, kindOf } from "../components/stack/kinds.ts";
import { uniqueName } from "./import/output.ts";

export const releaseTextOf = ({ release }: Surveyed): string | undefined => release && refText(release);

/** The namespace that an add-on runs in, where it has one. */
export function namespaceOf({ release, config }: Pick<Surveyed, "release" | "config">): string | undefined {
  return release?.namespace ?? (typeof config.namespace === "string" ? config.namespace : undefined);
}

/** What an add-on goes by on the cluster: its package, its CatalogSource or its release. */
export function clusterNameOf({ section, name, config }: Pick<Surveyed, "section" | "name" | "config">): string {
  return String(config[kindOf({ section }).nameKey ?? ""] ?? name);
}

/** Each running thing once, under a name of its own: the releases of the CNI and OVN are not listed again. */
export function distinct(surveyed: Surveyed[]): Surveyed[] {
  const spokenFor = new Set(surveyed.filter((each) => !kindOf(each).surveysAllReleases).map(releaseTextOf));
  const taken = new Set<string>();
  return surveyed
    .filter((each) => !kindOf(each).surveysAllReleases || !spokenFor.has(releaseTextOf(each)))
    .map((each) => {
      const { nameKey } = kindOf(each);
      if (nameKey === undefined) return each;
      const name = uniqueName([each.name, `${each.name}-${namespaceOf(each) ?? each.section}`], (free) =>
        taken.has(free),
      );
      taken.add(name);
      const { [nameKey]: _, ...config } = each.config;
      const naming = name === clusterNameOf(each) ? {} : { [nameKey]: clusterNameOf(each) };
      return { ...each, name, config: { ...naming, ...config } };
    });
}

/** All that runs on a cluster and could be an add-on. */
export async function survey(read: View): Promise<Surveyed[]> {
  return (await Promise.all(KINDS.map((kind) => kind.survey(read)))).flat();
}
