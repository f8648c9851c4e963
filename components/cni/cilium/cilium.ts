import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../../addon/dynamic.ts";
import type { Scope } from "../../addon/scope.ts";
import { installChart } from "../../helm/install.ts";
import type { PluginParts } from "../plugin.ts";
import { type CniSpec, DEFAULTS } from "../schema.ts";
import { effectiveValues, targetOf } from "../target.ts";
import { chartMakesSecret, HUBBLE_SECRET } from "./hubble-rules.ts";
import { type CiliumFindings, inspectCilium } from "./inspect.ts";
import { CILIUM_AGENT } from "./rules.ts";
import { ciliumValues } from "./values.ts";

/** With `auto` the chart looks the address up, and fails to render ahead of the install. */
const ANY_API_SERVER = { k8sServiceHost: "api.invalid", k8sServicePort: 6443 };

export class Cilium extends pulumi.ComponentResource {
  readonly parts: PluginParts;

  constructor(outer: Scope, spec: CniSpec) {
    super("keelson:index:Cilium", outer.childName("cilium"), {}, { parent: outer.parent });
    const scope = outer.within(this);
    const values = ciliumValues(spec);
    const target = targetOf(scope, spec, values, values.k8sServiceHost === "auto" ? ANY_API_SERVER : undefined);
    const { release } = target;
    const { namespace } = release;

    // The release's own inspection needs these findings before the gate opens.
    const findings = Promise.withResolvers<CiliumFindings>();
    const inspected = scope.inspect((preflight) => {
      findings.resolve(inspectCilium(preflight, target));
      return findings.promise;
    });

    const mode = spec.hubbleSecretRepair ?? DEFAULTS.hubbleSecretRepair;
    const repairs = mode !== "off" && chartMakesSecret(effectiveValues(target, {}));
    const secretName = `${namespace}/${HUBBLE_SECRET}`;
    const hubbleTask = (kind: string, inputs: object, dependsOn: pulumi.Resource[]) =>
      repairs ? [new KeelsonResource(scope, "cni", kind, secretName, inputs, { dependsOn })] : [];

    const chart = installChart(scope, {
      ...target.args,
      defaults: async () => (await findings.promise).defaults,
      implied: async () => (await findings.promise).implied,
      replacing: async () =>
        (await findings.promise).repairsSecret ? [{ kind: "Secret", namespace, name: HUBBLE_SECRET }] : [],
      upgradeBecause: inspected.then((found) => found?.upgradeBecause),
      dependsOn: hubbleTask("HubbleRepair", { release, mode }, []),
    });
    const { version, revision } = chart;
    const secret = hubbleTask("HubbleSecretWait", { release, mode, revision }, [chart.release]);

    this.parts = { version, revision, agents: { namespace, name: CILIUM_AGENT }, last: [chart.ready, ...secret] };
    this.registerOutputs({});
  }
}
