import { resolve } from "node:path";

/** Whether the tests run on the upstream charts: KEELSON_CHARTS names a directory with one subfolder for each. */
export const realCharts = Boolean(process.env.KEELSON_CHARTS);

/** The sandbox's miniature of a chart, whatever KEELSON_CHARTS says. */
export const miniaturePath = (name: string): string => resolve(import.meta.dirname, "../../sandbox/charts", name);

/** The absolute path of the chart that the tests install: the miniature, or the real one. */
export const chartPath = (name: string): string =>
  realCharts ? resolve(process.env.KEELSON_CHARTS, name) : miniaturePath(name);
