// The controller's images, nodes and selector are read from the rendered chart, so that every value that shapes them counts.
import * as pulumi from "@pulumi/pulumi";
import type { Preflight } from "../../addon/cluster.ts";
import { toInputs } from "../../addon/options.ts";
import type { Scope } from "../../addon/scope.ts";
import { KeelsonError } from "../../base/errors.ts";
import { isDeferred } from "../../base/secrets.ts";
import { masked, mergeValues, someLeaf, withoutNulls } from "../../base/values.ts";
import type { ChartObject } from "../../helm/manifest.ts";
import { type ChartArgs, isInstalledFrom, rendererFor, sourceOf } from "../../helm/preflight/release.ts";
import { readRelease } from "../../helm/records.ts";
import { type Controller, controllerOf, controllerSetsOf } from "../controllers.ts";
import { OVN_VALUES, type OvnSpec } from "../schema.ts";
import { inspectOvn } from "./cluster.ts";

/** Helm's record has the objects of an unchanged release, which saves rendering the chart. */
async function objectsOf(preflight: Preflight, scope: Scope, args: ChartArgs): Promise<ChartObject[]> {
  const source = sourceOf(args);
  const values = withoutNulls(mergeValues(OVN_VALUES, args.values));
  const live = await readRelease(preflight, { namespace: args.namespace, name: args.release });
  const objects =
    live && isInstalledFrom(live, source, values)
      ? live.objects
      : await rendererFor(preflight, scope, args, source)(values);
  if (objects) return objects;
  throw new KeelsonError(
    "The chart must render, so that Keelson can check what happens to the OVN controllers. Correct chart or values.",
  );
}

/** The controller DaemonSets that the chart will create, known once the guards have passed. */
export function renderedControllers(scope: Scope, spec: OvnSpec, args: ChartArgs): pulumi.Output<Controller[]> {
  async function inspect(known: ChartArgs): Promise<pulumi.Output<Controller[]>> {
    const controllers = await scope.inspect(async (preflight) => {
      const objects = await objectsOf(preflight, scope, known);
      const findings = await inspectOvn(preflight, spec, objects);
      preflight.report(...findings.map((finding) => ({ ...finding, message: masked(finding.message, args.values) })));
      return controllerSetsOf(objects).map((set) => controllerOf(set, objects));
    });
    if (controllers === undefined) return pulumi.output(pulumi.unknown as Controller[]);
    const text = JSON.stringify(controllers);
    return masked(text, args.values) === text ? pulumi.output(controllers) : pulumi.secret(controllers);
  }
  // With Outputs among the values the guards run once those are known, which is still before OVN changes.
  if (!someLeaf([args.values, args.chart], isDeferred)) return pulumi.output(inspect(args));
  return pulumi.output<object>(toInputs(args)).apply((known) => pulumi.output(inspect(known as ChartArgs)));
}
