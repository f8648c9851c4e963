import { labelClaims, releaseClaim } from "../addon/claims.ts";
import { type AddonKind, defineKind } from "../addon/kind.ts";
import { releaseSchema } from "./schema.ts";

/** What every kind that installs a chart has in common. */
export const INSTALLS_CHART = {
  freeFormKeys: ["values"],
  chartKeys: ["chart"],
  holder: async () => (await import("./preflight/removal.ts")).RELEASE_HOLDER,
} satisfies Partial<AddonKind>;

export const releases = defineKind({
  ...INSTALLS_CHART,
  freeFormKeys: ["values", "patches"],
  section: "releases",
  description: "Helm releases, by add-on name.",
  schema: releaseSchema,
  nameKey: "release",
  component: "Release",
  load: async () => (await import("./release.ts")).Release,
  claims: (name, { release = name, namespace, namespaceLabels }) => [
    releaseClaim({ name: release, namespace }),
    ...labelClaims(namespace, namespaceLabels),
  ],
  keptByDefault: ({ manage }) => manage === "bootstrap",
  surveysAllReleases: true,
  survey: async (read) => (await import("./survey.ts")).surveyReleases(read),
  outdated: async (_name, { chart }, { directory }) => (await import("./outdated.ts")).outdatedChart(chart, directory),
  health: async ({ release, namespace, waitExcept }, read, name) =>
    waitExcept && (await import("./survey.ts")).healthExcept(read, { namespace, name: release ?? name }, waitExcept),
});
