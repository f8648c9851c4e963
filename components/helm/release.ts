import * as pulumi from "@pulumi/pulumi";
import { Scope } from "../addon/scope.ts";
import { KeelsonError } from "../base/errors.ts";
import { parseArgs } from "../config/parse.ts";
import { bootstrapChart } from "./bootstrap.ts";
import { installChart } from "./install.ts";
import { type ReleaseArgs, releaseName, releaseSchema } from "./schema.ts";

/** A Helm release that is adopted when it exists, and ready when all its workloads have rolled out. */
export class Release extends pulumi.ComponentResource {
  /** The Helm release's name. */
  readonly release: pulumi.Output<string>;
  readonly namespace: pulumi.Output<string>;

  constructor(name: string, args: ReleaseArgs, opts?: pulumi.ComponentResourceOptions) {
    const key = `keelson:releases.${name}`;
    const spec = parseArgs(releaseSchema, args, key);
    const release = spec.release ?? name;
    if (!releaseName.safeParse(release).success) {
      throw new KeelsonError(`${key}: Helm takes no release named "${name}". Set release to a lower-case name.`);
    }
    super("keelson:index:Release", name, {}, opts);
    const bootstrap = spec.manage === "bootstrap";
    const scope = new Scope(this, { name, key, spec, opts, keepByDefault: bootstrap });
    const { namespace, namespaceLabels, chart, values, patches, crds, postHooks, onFailure } = spec;
    const install = { release, namespace, namespaceLabels, chart, values, patches, crds, postHooks, onFailure };
    const ready = bootstrap ? bootstrapChart(scope, install) : installChart(scope, install).ready;
    scope.readyWhen(ready);
    // Through the wait, so that whatever uses an output also waits.
    this.release = ready.urn.apply(() => release);
    this.namespace = ready.urn.apply(() => namespace);
    this.registerOutputs();
  }
}
