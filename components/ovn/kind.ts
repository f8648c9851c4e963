import { releaseClaim } from "../addon/claims.ts";
import { defineKind } from "../addon/kind.ts";
import { INSTALLS_CHART } from "../helm/kind.ts";
import { ovnSchema } from "./schema.ts";

export const ovn = defineKind({
  ...INSTALLS_CHART,
  section: "ovn",
  description: "OVN, OpenStack's software-defined network. It runs beside the pod network.",
  single: true,
  schema: ovnSchema,
  component: "Ovn",
  load: async () => (await import("./ovn.ts")).Ovn,
  outputs: ({ release, namespace, version, image }) => ({ release, namespace, version, image }),
  claims: (_name, { release, namespace }) => [releaseClaim({ name: release, namespace })],
  keptByDefault: ({ enabled, onRemove }) => enabled !== false && onRemove !== "delete",
  survey: async (read) => (await import("./survey.ts")).surveyOvn(read),
  outdated: async (_name, { chart }, { directory }) => (await import("./outdated.ts")).outdatedOvn(chart, directory),
  matches: (spec, { release }) => release?.name === spec.release && release.namespace === spec.namespace,
});
