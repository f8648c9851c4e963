import { basename, dirname } from "node:path";
import { getVersion } from "@pulumi/kubernetes/utilities.js";
import * as pulumi from "@pulumi/pulumi";
import type { Scope } from "../addon/scope.ts";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { masked, revealed, type Values } from "../base/values.ts";
import { type ChartObject, objectsIn } from "./records.ts";
import type { ChartSpec } from "./schema.ts";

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

async function renderAfresh(
  scope: Scope,
  { chart, release, namespace, values, crds }: Rendering,
): Promise<ChartObject[]> {
  const { path, name, version, repo, username, password, caFile } = chart;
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
    return objectsIn(result ?? []).filter(({ metadata }) => !metadata.annotations?.["helm.sh/hook"]);
  } catch (error) {
    const reason = messageOf(error).replace(
      /^.*for specified Helm chart: (failed to create chart from template: )?/s,
      "",
    );
    throw new KeelsonError(masked(reason.trim(), request));
  }
}

/**
 * The objects that a chart would install, without its hooks, from the Helm inside the Kubernetes provider.
 * It changes nothing, and the chart's `lookup` finds nothing.
 */
export function renderChart(scope: Scope, rendering: Rendering): Promise<ChartObject[]> {
  const { chart, release, namespace, values, crds = false, attempt = 1 } = rendering;
  const key = JSON.stringify(revealed([chart, release, namespace, values, crds, attempt]));
  const known = scope.cluster.shared("renderings", () => new Map<string, Promise<ChartObject[]>>());
  const objects = known.get(key) ?? renderAfresh(scope, rendering);
  known.set(key, objects);
  return objects;
}
