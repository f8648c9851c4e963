import type * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../../addon/dynamic.ts";
import type { Scope } from "../../addon/scope.ts";
import { valueAt } from "../../base/values.ts";
import { installChart } from "../../helm/install.ts";
import { type PluginInstall, pluginInstall } from "../install.ts";
import type { PluginParts } from "../plugin.ts";
import { statedSpec } from "./installation.ts";
import { DEFAULT } from "./kinds.ts";
import { type CalicoSpec, calico } from "./plugin.ts";
import { calicoValues } from "./pools.ts";
import { type CalicoFindings, inspectCalico } from "./preflight.ts";

/** A released chart bears the version of the Calico that its operator installs. */
function expectedVersion({ source, args }: PluginInstall<CalicoSpec>): string | undefined {
  const ownOperator = valueAt(args.values, ["tigeraOperator", "version"]) !== undefined;
  return !ownOperator && /^v?3\.\d+\.\d+$/.test(source.version) ? source.version : undefined;
}

export function installCalico(scope: Scope, spec: CalicoSpec): PluginParts {
  const install = pluginInstall(calico, scope, spec, calicoValues(spec));
  const task = (kind: string, inputs: object, opts: pulumi.CustomResourceOptions) =>
    new KeelsonResource(scope, "cni", kind, DEFAULT.name, inputs, opts);

  // The release's own inspection needs these findings before the gate opens.
  const findings = Promise.withResolvers<CalicoFindings>();
  const inspected = scope.inspect((preflight) => {
    findings.resolve(inspectCalico(preflight, install));
    return findings.promise;
  });
  const packed = inspected.then((found) => found?.packed);
  const crds = task("CalicoCrds", { packed }, { hideDiffs: ["packed"] });
  // CalicoWait judges these, by what the operator says of each component.
  const waitExcept = ["Installation/*", "APIServer/*", "Goldmane/*", "Whisker/*"];
  const { version, revision, release, ready } = installChart(scope, {
    ...install.args,
    waitExcept,
    ownCrds: async () => (await findings.promise).due,
    dependsOn: [crds],
  });
  const teardown = task("CalicoTeardown", {}, { dependsOn: [release] });
  const awaited = { stated: statedSpec(install.args.values), version: expectedVersion(install), revision };
  const running = task("CalicoWait", awaited, { dependsOn: [teardown, ready] });

  return { version, revision, last: [running] };
}
