import { basename, dirname } from "node:path";
import { getVersion } from "@pulumi/kubernetes/utilities.js";
import * as pulumi from "@pulumi/pulumi";
import type { Scope } from "../addon/scope.ts";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { masked, revealed, type Values } from "../base/values.ts";
import { type ChartObject, objectsIn } from "./manifest.ts";
import { eventsOf } from "./rules/hooks.ts";
import { type ChartSpec, ociDigestOf } from "./schema.ts";
import { claimDownload, listDownloads, removeTemporary } from "./temporary.ts";

export interface Rendering {
  /** With its defaults filled in. */
  chart: ChartSpec;
  release: string;
  namespace: string;
  /** It may hold secrets, but no Outputs. */
  values: Values;
  /** Also give what is in crds/. */
  crds?: boolean;
  /** Equal requests share one rendering. A second attempt shows what the chart generates anew each time. */
  attempt?: number | undefined;
}

/** The logins that the provider will install with. It does not follow HELM_REGISTRY_CONFIG, so neither may a check. */
function registryConfigPath(): string | undefined {
  const settings = new pulumi.Config("kubernetes").getObject<{ registryConfigPath?: string }>("helmReleaseSettings");
  return settings?.registryConfigPath ?? process.env.PULUMI_K8S_HELM_REGISTRY_CONFIG_PATH;
}

export interface RenderedChart {
  objects: ChartObject[];
  hooks: ChartObject[];
}

/** `path` is the chart's, or that of an earlier download. Without it the provider downloads the chart. */
async function template(scope: Scope, rendering: Rendering, path: string | undefined): Promise<RenderedChart> {
  const { chart, release, namespace, values, crds } = rendering;
  const { name, version, repo, username, password, caFile } = chart;
  const source = path
    ? { path: dirname(path), chart: basename(path) }
    : { chart: name, version, fetch_opts: { repo, username, password, ca_file: caFile } };
  const request = {
    ...source,
    release_name: release,
    namespace,
    values,
    skip_crd_rendering: !crds,
    helm_registry_config: registryConfigPath(),
  };
  try {
    const { result } = await pulumi.runtime.invoke(
      "kubernetes:helm:template",
      { jsonOpts: JSON.stringify(revealed(request)) },
      { provider: scope.cluster.provider, version: getVersion() },
    );
    const { objects = [], hooks = [] } = Object.groupBy(objectsIn(result ?? []), (object) =>
      eventsOf(object).length > 0 ? "hooks" : "objects",
    );
    return { objects, hooks };
  } catch (error) {
    const reason = messageOf(error).replace(
      /^.*for specified Helm chart: (failed to create chart from template: )?/s,
      "",
    );
    throw new KeelsonError(masked(reason.trim(), request));
  }
}

const downloadsOf = (scope: Scope) =>
  scope.cluster.shared("downloads", () => new Map<string, Promise<string | undefined>>());

const addressOf = ({ repo, name, version }: ChartSpec): string => JSON.stringify([repo, name, version]);

const renderingsOf = (scope: Scope) =>
  scope.cluster.shared("renderings", () => new Map<string, Promise<RenderedChart>>());

async function renderAfresh(scope: Scope, rendering: Rendering): Promise<RenderedChart> {
  const { chart } = rendering;
  const earlier = chart.path ?? downloadsOf(scope).get(addressOf(chart));
  if (earlier) return template(scope, rendering, await earlier);
  const before = listDownloads();
  const rendered = template(scope, rendering, undefined);
  const claim = () => claimDownload(chart, before);
  const download = rendered.then(claim, claim);
  downloadsOf(scope).set(addressOf(chart), download);
  const path = await download;
  // The provider downloads a chart by its digest, and then looks for it under the wrong name.
  return path && ociDigestOf(chart) ? template(scope, rendering, path) : rendered;
}

/** What a chart would install, from the Helm inside the Kubernetes provider. The chart's `lookup` finds nothing. */
export function renderWithHooks(scope: Scope, rendering: Rendering): Promise<RenderedChart> {
  const { chart, release, namespace, values, crds = false, attempt = 1 } = rendering;
  const key = JSON.stringify(revealed([chart, release, namespace, values, crds, attempt]));
  const rendered = renderingsOf(scope).get(key) ?? renderAfresh(scope, rendering);
  renderingsOf(scope).set(key, rendered);
  return rendered;
}

/** The same without the hooks. */
export async function renderChart(scope: Scope, rendering: Rendering): Promise<ChartObject[]> {
  return (await renderWithHooks(scope, rendering)).objects;
}

/** Where the files of a chart lie, once it has been rendered. */
export async function pathOfChart(scope: Scope, chart: ChartSpec): Promise<string | undefined> {
  return chart.path ?? downloadsOf(scope).get(addressOf(chart));
}

/** Removes the charts that have been downloaded so far. A later rendering downloads its chart again. */
export async function discardDownloads(scope: Scope): Promise<void> {
  const paths = [...downloadsOf(scope).values()];
  downloadsOf(scope).clear();
  await Promise.allSettled(renderingsOf(scope).values());
  for (const path of await Promise.all(paths)) if (path) removeTemporary(dirname(path));
}
