import * as pulumi from "@pulumi/pulumi";
import type { Preflight } from "../addon/cluster.ts";
import { KeelsonResource } from "../addon/dynamic.ts";
import { sharedNamespace } from "../addon/namespace.ts";
import { managedObject } from "../addon/object.ts";
import { Scope } from "../addon/scope.ts";
import { KeelsonError } from "../base/errors.ts";
import { parseArgs } from "../config/parse.ts";
import { inventoryOf } from "../manifests/inventory.ts";
import type { CatalogArgs } from "./args.ts";
import { CATALOG_SOURCE } from "./kinds.ts";
import { operatorsOf } from "./preflight/operators.ts";
import { unknownLayout } from "./rules/catalog-choice.ts";
import { catalogSourceSpec, checkDefaultCatalog, unstatedCatalogKeys } from "./rules/catalogs.ts";
import { isOwnedBy } from "./rules/status.ts";
import { keysToAdd } from "./rules/takeover.ts";
import { catalogSchema, LAYOUTS } from "./schema.ts";

export type { CatalogArgs };

/** An OLM CatalogSource that serves its current image. */
export class Catalog extends pulumi.ComponentResource {
  readonly name: pulumi.Output<string>;
  readonly namespace: pulumi.Output<string>;

  constructor(addon: string, args: CatalogArgs, opts?: pulumi.ComponentResourceOptions) {
    const key = `keelson:catalogs.${addon}`;
    const spec = parseArgs(catalogSchema, args, key);
    super("keelson:index:Catalog", addon, {}, opts);
    const scope = new Scope(this, { name: addon, key, spec, opts });
    const name = spec.name ?? addon;
    const stack = operatorsOf(scope.cluster);
    if (stack.catalogs.has(name))
      throw new KeelsonError(`${key}: the stack has another catalog named ${name}. Give one another name.`);
    stack.catalogs.set(name, spec);

    const locate = async (preflight: Preflight) => {
      const catalogs = await stack.readCatalogs(preflight);
      const namespace = spec.namespace ?? catalogs.layout?.catalogNamespace;
      if (namespace) return { name, namespace };
      const [absent] = await stack.checkOlm(preflight);
      throw new KeelsonError(absent?.message ?? unknownLayout(catalogs, "namespace"));
    };
    const found = scope.inspect(async (preflight) => {
      const ref = await locate(preflight);
      const live = await preflight.get(CATALOG_SOURCE, ref);
      const unstated = live && !isOwnedBy(scope.owner, live) ? unstatedCatalogKeys(spec, live) : {};
      const reverted = live ? checkDefaultCatalog(spec, live) : [];
      preflight.report(...(await stack.checkOlm(preflight)), ...reverted);
      if (reverted.length === 0 && Object.keys(unstated).length > 0)
        preflight.report(keysToAdd(`CatalogSource ${ref.namespace}/${name}`, unstated));
      return { ...ref, live };
    });
    const namespace = found.then((seen) => seen?.namespace ?? spec.namespace ?? LAYOUTS[0].catalogNamespace);

    const manifest = {
      apiVersion: CATALOG_SOURCE.apiVersion,
      kind: CATALOG_SOURCE.kind,
      metadata: { name, namespace: spec.namespace },
      spec: found.then((seen) => catalogSourceSpec(spec, seen?.live)),
    };
    // Named without its namespace, which only the cluster may know: stating the default later must not delete it.
    const { optionsOf } = inventoryOf(scope, { objects: [manifest], locate });
    const { uid, generation } = managedObject(scope, manifest, {
      ...optionsOf(manifest, spec.namespace === undefined ? [] : [sharedNamespace(scope, spec.namespace)]),
      identity: name,
      kind: CATALOG_SOURCE,
      locate,
    });
    const wait = new KeelsonResource(scope, "olm", "CatalogWait", name, {
      name,
      namespace,
      revision: { uid, generation },
    });
    scope.readyWhen(wait);
    this.name = wait.urn.apply(() => name);
    this.namespace = wait.urn.apply(() => namespace);
    this.registerOutputs();
  }
}
