import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../../addon/dynamic.ts";
import type { Scope } from "../../addon/scope.ts";
import { installChart } from "../../helm/install.ts";
import { refText } from "../../kube/types.ts";
import type { PluginParts } from "../plugin.ts";
import type { CniSpec } from "../schema.ts";
import { targetOf } from "../target.ts";
import { inspectFlannel } from "./inspect.ts";
import { FLANNEL_AGENT, FLANNEL_DEFAULTS, flannelValues } from "./rules.ts";

export class Flannel extends pulumi.ComponentResource {
  readonly parts: PluginParts;

  constructor(outer: Scope, spec: CniSpec) {
    super("keelson:index:Flannel", outer.childName("flannel"), {}, { parent: outer.parent });
    const scope = outer.within(this);
    const target = targetOf(scope, spec, flannelValues(spec));
    const { namespace } = target.release;
    const agents = { namespace, name: FLANNEL_AGENT };

    void scope.inspect((preflight) => inspectFlannel(preflight, target));
    const baseline = new KeelsonResource(scope, "cni", "FlannelBaseline", refText(agents), { namespace });
    // The agents are the chart's only workload, and Cni waits for them once they have been restarted.
    const { version, revision, ready } = installChart(scope, {
      ...target.args,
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

    this.parts = { version, revision, agents, last: [restart] };
    this.registerOutputs({});
  }
}
