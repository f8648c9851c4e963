import { releaseClaim } from "../addon/claims.ts";
import { defineKind } from "../addon/kind.ts";
import { notice } from "../base/findings.ts";
import { INSTALLS_CHART } from "../helm/kind.ts";
import { pluginNamed, releaseRef } from "./plugin.ts";
import { cniSchema } from "./schema.ts";

export const cni = defineKind({
  ...INSTALLS_CHART,
  section: "cni",
  description: "The pod network. Every other add-on waits for it, except those that it depends on.",
  single: true,
  schema: cniSchema,
  component: "Cni",
  load: async () => (await import("./cni.ts")).Cni,
  outputs: ({ plugin, version }) => ({ plugin, version }),
  chartKeys: ["chart", "crdChart"],
  chartNameKey: "plugin",
  claims: (_name, spec) => [releaseClaim(releaseRef(pluginNamed(spec.plugin), spec))],
  first: true,
  // A disabled one that says nothing goes as if it were not listed: by what the last run knew of it.
  keptByDefault: ({ enabled, onRemove }) => enabled !== false && onRemove !== "delete",
  survey: async (read) => (await import("./survey.ts")).surveyCni(read),
  matches: ({ plugin }, { config }) => config.plugin === plugin,
  outdated: async (_name, { plugin, chart }, { directory }) =>
    (await import("./outdated.ts")).outdatedCni(plugin, chart, directory),
  report: {
    uninstallNote: "It is the pod network.",
    tasks: {
      CalicoCrds: ({ op }) => (op === "delete" ? [] : [notice("object", "Calico's CRDs are applied.")]),
      CalicoTeardown: ({ op, retained }) =>
        op === "delete" && !retained
          ? [notice("delete", "Calico's Installation is deleted, and its agents stop.")]
          : [],
    },
  },
});
