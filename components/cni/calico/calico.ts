import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../../addon/dynamic.ts";
import type { Scope } from "../../addon/scope.ts";
import { valueAt } from "../../base/values.ts";
import { installChart } from "../../helm/install.ts";
import type { PluginParts } from "../plugin.ts";
import type { CniSpec } from "../schema.ts";
import { type Target, targetOf } from "../target.ts";
import { inspectCalico } from "./inspect.ts";
import { statedSpec } from "./installation-rules.ts";
import { CALICO_AGENT, DEFAULT } from "./kinds.ts";
import { calicoValues } from "./pools.ts";

/** A released chart bears the version of the Calico that its operator installs. */
function expectedVersion({ source, args }: Target): string | undefined {
  const ownOperator = valueAt(args.values, ["tigeraOperator", "version"]) !== undefined;
  return !ownOperator && /^v?3\.\d+\.\d+$/.test(source.version) ? source.version : undefined;
}

export class Calico extends pulumi.ComponentResource {
  readonly parts: PluginParts;

  constructor(outer: Scope, spec: CniSpec) {
    super("keelson:index:Calico", outer.childName("calico"), {}, { parent: outer.parent });
    const scope = outer.within(this);
    const target = targetOf(scope, spec, calicoValues(spec));
    const task = (kind: string, inputs: object, opts: pulumi.CustomResourceOptions) =>
      new KeelsonResource(scope, "cni", kind, DEFAULT.name, inputs, opts);

    const packed = scope.inspect((preflight) => inspectCalico(preflight, target));
    const crds = task("CalicoCrds", { packed }, { hideDiffs: ["packed"] });
    const { version, revision, release, ready } = installChart(scope, { ...target.args, dependsOn: [crds] });
    const teardown = task("CalicoTeardown", {}, { dependsOn: [release] });
    const awaited = { stated: statedSpec(target.args.values), version: expectedVersion(target), revision };
    const running = task("CalicoWait", awaited, { dependsOn: [teardown, ready] });

    this.parts = { version, revision, agents: CALICO_AGENT, last: [running] };
    this.registerOutputs({});
  }
}
