// The next safe version of the pod network, for `keelson outdated`.
import type { Versions } from "../addon/kind.ts";
import { outdatedChart, type StepRule, sameMinor } from "../helm/outdated.ts";
import { resolveChart } from "../helm/schema.ts";
import { type CniPlugin, pluginNamed } from "./plugin.ts";
import { versionFindings } from "./rules/changes.ts";
import type { CniSpec } from "./schema.ts";

/** It never offers what a preview would refuse. */
export function stepRuleOf(plugin: CniPlugin): StepRule {
  return (current, newer) => {
    const allowed = newer.filter(
      (each) =>
        each.major === current.major && versionFindings({ plugin, live: current.raw, wanted: each.raw }).length === 0,
    );
    if (!plugin.oneMinorAtATime) return { safe: allowed.at(-1), why: `read the upgrade notes of ${plugin.name}` };
    return {
      safe: allowed.findLast((each) => sameMinor(each, current)) ?? allowed.at(-1),
      why: `${plugin.name} upgrades one minor version at a time, from the latest patch`,
    };
  };
}

export function outdatedCni(spec: CniSpec, directory: string): Promise<Versions[]> {
  const plugin = pluginNamed(spec.plugin);
  return outdatedChart(resolveChart(spec.chart, plugin.chart), directory, stepRuleOf(plugin));
}
