// The next safe version of the pod network, for `keelson outdated`.
import type { Versions } from "../addon/kind.ts";
import { outdatedChart, type StepRule, sameMinor } from "../helm/outdated.ts";
import { type ChartSpec, resolveChart } from "../helm/schema.ts";
import { type CniPlugin, type PluginName, pluginNamed } from "./plugin.ts";
import { versionFindings } from "./rules/changes.ts";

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

export function outdatedCni(name: PluginName, chart: ChartSpec, directory: string): Promise<Versions[]> {
  const plugin = pluginNamed(name);
  return outdatedChart(resolveChart(chart, plugin.chart), directory, stepRuleOf(plugin));
}
