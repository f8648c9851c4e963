import type * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../../addon/dynamic.ts";
import type { Scope } from "../../addon/scope.ts";
import { installChart } from "../../helm/install.ts";
import { effectiveValues, pluginInstall } from "../install.ts";
import type { PluginParts } from "../plugin.ts";
import { chartMakesSecret, HUBBLE_SECRET } from "./hubble.ts";
import { type CiliumSpec, cilium } from "./plugin.ts";
import { type CiliumFindings, inspectCilium } from "./preflight.ts";
import { CILIUM_DEFAULTS, ciliumValues } from "./values.ts";

/** With `auto` the chart looks the address up, and fails to render ahead of the install. */
const ANY_API_SERVER = { k8sServiceHost: "api.invalid", k8sServicePort: 6443 };

export function installCilium(scope: Scope, spec: CiliumSpec): PluginParts {
  const values = ciliumValues(spec);
  const install = pluginInstall(
    cilium,
    scope,
    spec,
    values,
    values.k8sServiceHost === "auto" ? ANY_API_SERVER : undefined,
  );
  const { release } = install;
  const { namespace } = release;

  // The release's own inspection needs these findings before the gate opens.
  const findings = Promise.withResolvers<CiliumFindings>();
  const inspected = scope.inspect((preflight) => {
    findings.resolve(inspectCilium(preflight, install));
    return findings.promise;
  });

  const mode = spec.hubbleSecretRepair ?? CILIUM_DEFAULTS.hubbleSecretRepair;
  const repairs = mode !== "off" && chartMakesSecret(effectiveValues(install, {}));
  const secretName = `${namespace}/${HUBBLE_SECRET}`;
  const hubbleTask = (kind: string, inputs: object, dependsOn: pulumi.Resource[]) =>
    repairs ? [new KeelsonResource(scope, "cni", kind, secretName, inputs, { dependsOn })] : [];

  const chart = installChart(scope, {
    ...install.args,
    defaults: async () => (await findings.promise).defaults,
    implied: async () => (await findings.promise).implied,
    replacing: async () =>
      (await findings.promise).repairsSecret ? [{ kind: "Secret", namespace, name: HUBBLE_SECRET }] : [],
    pastUnreachable: true,
    upgradeBecause: inspected.then((found) => found?.upgradeBecause),
    dependsOn: hubbleTask("HubbleRepair", { release, mode }, []),
  });
  const { version, revision } = chart;
  const secret = hubbleTask("HubbleSecretWait", { release, mode, revision }, [chart.release]);

  return { version, revision, last: [chart.ready, ...secret] };
}
