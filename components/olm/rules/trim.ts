import type { InstallPlan, NamespaceState } from "../kinds.ts";
import { type Bundle, bundleOf, isAbout, meets, type Need, withDependencies } from "./bundles.ts";

function needText(need: Need): string {
  return "api" in need ? `the API ${need.api}` : `${need.package} ${need.range}`;
}

/** Why the namespace would not hang together with `kept` installed beside `staying`. */
function breakage(kept: Bundle[], staying: Bundle[], dropped: Bundle[]): string | undefined {
  const after = [...kept, ...staying];
  for (const bundle of after) {
    // Needs that the plan has no bearing on are not this decision's business.
    const touched = (need: Need) => [...kept, ...dropped].some((other) => isAbout(other, need));
    const unmet = bundle.needs.find(
      (need) => (kept.includes(bundle) || touched(need)) && !after.some((other) => meets(other, need)),
    );
    if (unmet) return `${bundle.csv} needs ${needText(unmet)}`;
  }
  for (const bundle of kept) {
    const rival = staying.find((other) => other.provides.some((api) => bundle.provides.includes(api)));
    if (rival) return `${bundle.csv} provides an API that ${rival.csv} still owns`;
  }
  return undefined;
}

/**
 * The CSVs to take out of a plan so that only `wanted` and their own new dependencies are installed,
 * or why that is not safe. OLM resolved the plan as a whole, so its parts may lean on each other.
 */
export function trimPlan(
  ns: NamespaceState,
  plan: InstallPlan,
  parts: { wanted: Bundle[]; held: Bundle[]; dependencies: Bundle[] },
): { without: string[] } | { unsafe: string } {
  const all = [...parts.wanted, ...parts.held, ...parts.dependencies];
  const stepless = all.find(({ csv }) => !plan.status?.plan?.some((step) => step.resolving === csv));
  if (stepless) return { unsafe: `the plan lists no steps for ${stepless.csv}` };

  const kept = withDependencies(parts.wanted, parts.dependencies);
  const dropped = all.filter((bundle) => !kept.includes(bundle));
  const staying = ns.csvs.map(bundleOf).filter((old) => !kept.some((bundle) => bundle.package === old.package));
  const heldBack = staying.filter((old) => parts.held.some((bundle) => bundle.package === old.package));
  const opaque = [...kept, ...heldBack].find((bundle) => bundle.opaque);
  const unsafe = opaque ? `the requirements of ${opaque.csv} cannot be checked` : breakage(kept, staying, dropped);
  return unsafe ? { unsafe } : { without: dropped.map(({ csv }) => csv) };
}
