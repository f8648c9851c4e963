import * as pulumi from "@pulumi/pulumi";
import { toInputs } from "./inputs.ts";
import { durationMs } from "./schema.ts";
import type { Scope } from "./scope.ts";

// Pulumi's dynamic resources normally store their provider's code in the state, where it goes stale and carries
// the paths of one machine. These store one constant line that loads the provider from the program's own copy of
// Keelson. The line and the type token are part of the state format.

export function providerText(module: string, kind: string): string {
  const providers = 'require("node:module").createRequire(process.cwd() + "/")("pulumi-keelson/providers")';
  return `exports.handler = () => ${providers}.load("${module}", "${kind}");`;
}

/** A resource whose provider is the export `kind` of `components/<module>/providers.ts`. */
export class DynamicResource<Result = undefined> extends pulumi.CustomResource {
  declare readonly result: pulumi.Output<Result | undefined>;

  constructor(module: string, kind: string, name: string, inputs: object, opts: pulumi.CustomResourceOptions) {
    const props = { ...toInputs(inputs), result: undefined, __provider: providerText(module, kind) };
    super(`pulumi-nodejs:dynamic/keelson/${module}:${kind}`, name, props, { ...opts, provider: undefined });
  }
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
    const { timeout, wait, allow } = scope.spec;
    const common = {
      connection: scope.cluster.connection,
      label: scope.key,
      owner: scope.owner,
      timeoutMs: durationMs(timeout),
      wait,
      allow,
    };
    super(module, kind, scope.childName(identity), { ...common, ...inputs }, scope.options(opts));
  }
}
