import * as pulumi from "@pulumi/pulumi";
import { durationMs } from "../config/schema.ts";
import { Slots, type Watcher, whileWaiting } from "../wait/slots.ts";
import type { TaskInputs } from "../wait/task.ts";
import { clientFor } from "./connection.ts";
import { joinOptions, toInputs } from "./options.ts";
import { parallelism, peek, perRun, showStatus } from "./pulumi-internals.ts";
import type { Scope } from "./scope.ts";

// Pulumi's dynamic resources normally store their provider's code in the state, where it goes stale and carries
// the paths of one machine. These store one constant line that loads the provider from the program's own copy of
// Keelson. The line and the type token are part of the state format.

export function dynamicType(module: string, kind: string): string {
  return `pulumi-nodejs:dynamic/keelson/${module}:${kind}`;
}

export function providerText(module: string, kind: string): string {
  const providers = 'require("node:module").createRequire(process.cwd() + "/")("pulumi-keelson/providers")';
  return `exports.handler = () => ${providers}.load("${module}", "${kind}");`;
}

/** A resource whose provider is the export `kind` of `components/<module>/providers.ts`. */
export class DynamicResource<Result = undefined> extends pulumi.CustomResource {
  declare readonly result: pulumi.Output<Result | undefined>;

  constructor(module: string, kind: string, name: string, inputs: object, opts: pulumi.CustomResourceOptions) {
    const props = { ...toInputs(inputs), result: undefined, __provider: providerText(module, kind) };
    super(dynamicType(module, kind), name, props, { ...opts, provider: undefined });
  }
}

/** A preview waits for nothing. */
function slotsOfRun(): Slots | undefined {
  const parallel = pulumi.runtime.isDryRun() ? 0 : parallelism();
  return parallel > 1 ? perRun(Slots, () => new Slots(Math.floor(parallel / 2))) : undefined;
}

/** Resolves once the engine could start the task. Undefined where that cannot be told, as with a component to wait for. */
async function watcherFor(
  module: string,
  kind: string,
  inputs: object,
  { dependsOn = [] }: pulumi.ResourceOptions,
): Promise<Watcher | undefined> {
  const dependencies = [await dependsOn].flat();
  if (!dependencies.every(pulumi.CustomResource.isInstance)) return undefined;
  await Promise.all(dependencies.map(({ urn }) => peek(urn)));
  const values = await peek(pulumi.output(toInputs(inputs)));
  if (pulumi.containsUnknowns(values)) return undefined;
  return async (admitted) => {
    const { task } = (await import(`../${module}/providers.ts`))[kind];
    const known: TaskInputs = JSON.parse(JSON.stringify(values));
    await whileWaiting(task, known, { client: clientFor(known.connection), report: showStatus }, admitted);
  };
}

/** For `dependsOn`: it holds the resource back, and adds no edge to the state. Errors are the SDK's to report. */
async function takeSlot(
  slots: Slots,
  found: Promise<Watcher | undefined>,
  finished: () => Promise<unknown>,
): Promise<pulumi.Resource[]> {
  const watcher = await found.catch(() => undefined);
  if (!watcher) return [];
  await slots.enter(watcher);
  const leave = () => slots.leave();
  finished().then(leave, leave);
  return [];
}

/** A wait or a repair of an add-on. Its provider is made with `defineTask`. */
export class KeelsonResource<Result = undefined> extends DynamicResource<Result> {
  constructor(
    scope: Scope,
    module: string,
    kind: string,
    identity: string,
    inputs: object,
    opts?: pulumi.CustomResourceOptions,
  ) {
    const { timeout, wait, waitExcept, allow } = scope.spec;
    const common = {
      connection: scope.cluster.connection,
      clusterId: scope.cluster.id,
      label: scope.key,
      owner: scope.owner,
      timeoutMs: durationMs(timeout),
      wait,
      waitExcept,
      allow,
    };
    const all = { ...common, ...inputs };
    const options = scope.options(opts);
    const slots = slotsOfRun();
    const slot = slots && takeSlot(slots, watcherFor(module, kind, all, options), () => peek(this.urn));
    super(module, kind, scope.childName(identity), all, joinOptions(options, { dependsOn: slot }));
  }
}
