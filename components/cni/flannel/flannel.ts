import { KeelsonResource } from "../../addon/dynamic.ts";
import type { Scope } from "../../addon/scope.ts";
import { installChart } from "../../helm/install.ts";
import { refText } from "../../kube/types.ts";
import { pluginInstall } from "../install.ts";
import type { PluginParts } from "../plugin.ts";
import { type FlannelSpec, flannel } from "./plugin.ts";
import { inspectFlannel } from "./preflight.ts";
import { FLANNEL_AGENT, FLANNEL_DEFAULTS, flannelValues } from "./rules.ts";

export function installFlannel(scope: Scope, spec: FlannelSpec): PluginParts {
  const install = pluginInstall(flannel, scope, spec, flannelValues(spec));
  const { namespace } = install.release;
  const agents = { namespace, name: FLANNEL_AGENT };

  void scope.inspect((preflight) => inspectFlannel(preflight, install));
  const baseline = new KeelsonResource(scope, "cni", "FlannelBaseline", refText(agents), { namespace });
  // The agents are the chart's only workload, and Cni waits for them once they have been restarted.
  const { version, revision, ready } = installChart(scope, {
    ...install.args,
    defaults: FLANNEL_DEFAULTS,
    dependsOn: [baseline],
    rollout: false,
  });
  const restart = new KeelsonResource(
    scope,
    "cni",
    "FlannelRestart",
    refText(agents),
    { namespace, revision },
    { dependsOn: [ready] },
  );

  return { version, revision, last: [restart] };
}
