import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../addon/dynamic.ts";
import { sharedNamespace } from "../addon/namespace.ts";
import { Scope } from "../addon/scope.ts";
import { KeelsonError } from "../base/errors.ts";
import { parseArgs } from "../config/parse.ts";
import type { AddonArgs, GuardOf } from "../config/schema.ts";
import { inspectExtension } from "./preflight/extension.ts";
import { extensionRecord } from "./preflight/removal.ts";
import { wantedOf } from "./rules/extension.ts";
import { type ExtensionKeys, extensionSchema } from "./schema.ts";
import type { Installed } from "./tasks/install.ts";

/** An entry of `keelson:extensions`. */
export interface ExtensionArgs extends AddonArgs<GuardOf<ExtensionKeys>> {
  /** The namespace that the operator runs in. It is created when missing, and never deleted. */
  namespace: string;
  /** The ClusterExtension's name. Default: the component's. */
  name?: string | undefined;
  /** Default: the ClusterExtension's name. */
  package?: string | undefined;
  /** Default: `openshift-redhat-operators`, `operatorhubio`, or the only one. Name a `ClusterCatalog` in `dependsOn` too. */
  catalog?: string | undefined;
  /** Default: the package's default channel. */
  channel?: string | undefined;
  /** An exact version, or a range such as `"1.4.x"`. With a range or none, each update moves to the newest that fits. */
  version?: string | undefined;
  namespaceLabels?: Record<string, string> | undefined;
  /** The ServiceAccount in `namespace` with which OLM installs it. OLM up to v1.10 requires one. */
  serviceAccount?: string | undefined;
  /** `None` lets an upgrade remove fields from a CRD, and so from its custom resources. */
  crdUpgradeSafety?: "Strict" | "None" | undefined;
}

/** An operator that OLM v1 installs: upgraded one healthy version at a time, and removed without its data. */
export class Extension extends pulumi.ComponentResource {
  /** The installed bundle's name. Undefined while `wait: false` leaves it pending. */
  readonly bundle: pulumi.Output<string | undefined>;
  readonly version: pulumi.Output<string | undefined>;
  readonly namespace: pulumi.Output<string>;

  constructor(addon: string, args: ExtensionArgs, opts?: pulumi.ComponentResourceOptions) {
    const key = `keelson:extensions.${addon}`;
    const spec = parseArgs(extensionSchema, args, key);
    super("keelson:index:Extension", addon, {}, opts);
    const scope = new Scope(this, { name: addon, key, spec, opts });
    const { cluster, owner, keep, deletesData } = scope;
    const wanted = wantedOf(addon, spec);
    const { name, namespace } = wanted;
    const record = extensionRecord({ name, addon: key, keep, deletesData, allow: spec.allow });
    if (cluster.holders.has(record.id))
      throw new KeelsonError(`${key}: the stack has another extension named ${name}. Keep one of the two.`);
    cluster.holders.set(record.id, record);

    const goal = { ...wanted, owner, label: key, allow: spec.allow };
    const planned = scope.inspect((preflight) => inspectExtension(preflight, cluster, goal, record));
    const removal = { name, namespace, package: wanted.package, keep, deletesData };
    const first = new KeelsonResource(scope, "olm-v1", "ExtensionOwner", name, removal, {
      dependsOn: [sharedNamespace(scope, namespace, spec.namespaceLabels)],
    });
    const install = new KeelsonResource<Installed>(
      scope,
      "olm-v1",
      "ExtensionInstall",
      name,
      { ...wanted, planned },
      { dependsOn: [first] },
    );
    scope.readyWhen(install);

    const installed = pulumi.unsecret(install.result);
    this.bundle = installed.apply((bundle) => bundle?.name);
    this.version = installed.apply((bundle) => bundle?.version);
    this.namespace = install.urn.apply(() => namespace);
    this.registerOutputs();
  }
}
