import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { KeelsonResource } from "../addon/dynamic.ts";
import { sharedNamespace } from "../addon/namespace.ts";
import { Scope } from "../addon/scope.ts";
import { parseArgs } from "../config/parse.ts";
import { type AddonArgs, durationMs, type GuardOf } from "../config/schema.ts";
import { installChart } from "../helm/install.ts";
import type { ChartArgs } from "../helm/preflight/release.ts";
import type { ChartValuesArgs } from "../helm/schema.ts";
import { type Controller, controllerSetsOf } from "./controllers.ts";
import { renderedControllers } from "./preflight/chart.ts";
import { readUpgradeReason } from "./preflight/cluster.ts";
import { ROLLBACK_HARM } from "./rules/handover.ts";
import { OVN_CHART, OVN_VALUES, type OvnSpec, ovnSchema } from "./schema.ts";
import { pullOverSsh } from "./tasks/ssh.ts";

const KEY = "keelson:ovn";

/** The keys of `keelson:ovn`. */
export interface OvnArgs extends AddonArgs<GuardOf<OvnSpec>>, ChartValuesArgs {
  /** The Helm release's name. Default: `ovn`. */
  release?: string | undefined;
  /** Default: `openstack`. */
  namespace?: string | undefined;
  /** How an older controller DaemonSet goes: `rolling` (the default) hands its pods over, `recreate` deletes them all. */
  migration?: "rolling" | "recreate" | undefined;
  /** How images reach the nodes first: `via` a `daemonset` (the default), `ssh` or `off`. SSH keys may be secret Outputs. */
  prePull?: z.input<typeof ovnSchema>["prePull"];
}

function prePull(scope: Scope, spec: OvnSpec, controllers: pulumi.Output<Controller[]>): pulumi.Resource[] {
  const { namespace, release, prePull: pull } = spec;
  // It is there for every `via`, to delete the DaemonSet of a run that was cut short.
  const inputs = {
    namespace,
    controllers: pull.via === "daemonset" ? controllers : [],
    patienceMs: pull.retries * durationMs(pull.retryDelay),
  };
  const dependsOn = [sharedNamespace(scope, namespace)];
  const inCluster = new KeelsonResource(scope, "ovn", "PrePull", `${namespace}/${release}`, inputs, { dependsOn });
  return [inCluster, ...(pull.via === "ssh" ? pullOverSsh(scope, spec, controllers) : [])];
}

/**
 * OVN for OpenStack. New images are pulled first, and the running controllers are then replaced one node at a time,
 * also where the chart changes its DaemonSet's selector or name.
 */
export class Ovn extends pulumi.ComponentResource {
  /** The Helm release's name. */
  readonly release: pulumi.Output<string>;
  readonly namespace: pulumi.Output<string>;
  /** The chart's version. */
  readonly version: pulumi.Output<string>;
  /** The controller's image. Undefined when the values turn the controller off. */
  readonly image: pulumi.Output<string | undefined>;

  constructor(name: string, args: OvnArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    const spec = parseArgs(ovnSchema, args, KEY);
    super("keelson:index:Ovn", name, {}, opts);
    const scope = new Scope(this, { name, key: KEY, spec, opts, keepByDefault: true });
    const { release, namespace, migration, chart, values } = spec;
    const identity = `${namespace}/${release}`;
    const chartArgs: ChartArgs = { release, namespace, chart, pinned: OVN_CHART, defaults: OVN_VALUES, values };

    const controllers = renderedControllers(scope, spec, chartArgs);
    const handover = new KeelsonResource(
      scope,
      "ovn",
      "Handover",
      identity,
      { namespace, release, migration, controllers },
      { dependsOn: prePull(scope, spec, controllers) },
    );
    const upgradeBecause = scope.inspect((preflight) => readUpgradeReason(preflight, spec));
    const { revision, version, ready } = installChart(scope, {
      ...chartArgs,
      dependsOn: [handover],
      upgradeBecause,
      pastUnreachable: true,
      rollbackHarm: ROLLBACK_HARM,
      announced: (object) => controllerSetsOf([object]).length > 0,
    });
    const names = controllers.apply((all) => all.map((controller) => controller.name));
    const inputs = { namespace, names, revision };
    const wait = new KeelsonResource(scope, "ovn", "ControllerWait", identity, inputs, { dependsOn: [ready] });
    scope.readyWhen(wait);

    // Through the wait, so that whatever uses an output also waits.
    this.release = wait.urn.apply(() => release);
    this.namespace = wait.urn.apply(() => namespace);
    this.version = pulumi.all([version, wait.urn]).apply(([installed]) => installed);
    this.image = pulumi.all([controllers, wait.urn]).apply(([all]) => all[0]?.images[0]);
    this.registerOutputs();
  }
}
