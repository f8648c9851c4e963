import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../../addon/dynamic.ts";
import { sharedNamespace } from "../../addon/namespace.ts";
import { managedObject } from "../../addon/object.ts";
import { Scope } from "../../addon/scope.ts";
import { inventoryOf } from "../../manifests/inventory.ts";
import { bulkAmong } from "../../manifests/rules/bulk.ts";
import { applicable, STAGES, stageOf } from "../../manifests/rules/checks.ts";
import type { Manifest } from "../../manifests/schema.ts";
import { olmInstalls } from "./in-stack.ts";
import { inspectInstall } from "./preflight.ts";
import { findObject, type Product } from "./products.ts";
import { installRecord } from "./removal.ts";
import { readyChecks } from "./rules.ts";
import type { InstallSpec } from "./schema.ts";

/** Gives the resources that the add-on is ready with. */
function declareObjects(
  scope: Scope,
  { major, controllers, catalogKind }: Product,
  all: Manifest[],
): pulumi.Resource[] {
  const objects = all.filter(({ kind }) => kind !== "Namespace");
  const namespaces = all
    .filter(({ kind }) => kind === "Namespace")
    .map(({ metadata: { name, labels, annotations } }) => sharedNamespace(scope, name, labels, annotations));
  const catalogs = objects.filter(({ kind }) => kind === catalogKind);
  const others = objects.filter(({ kind }) => kind !== catalogKind);
  const { optionsOf, declare } = inventoryOf(scope, { objects, bulk: bulkAmong(others) });
  const task = (
    module: string,
    kind: string,
    name: string,
    inputs: object,
    dependsOn: pulumi.ResourceOptions["dependsOn"],
  ) => new KeelsonResource(scope, module, kind, name, inputs, { dependsOn });

  const controller = findObject(objects, "Deployment", controllers[0]) as Manifest;
  const inputs = { major, namespace: controller.metadata.namespace, keep: scope.keep };
  let earlier: pulumi.Resource[] = [
    ...namespaces,
    task("olm", "Uninstall", scope.name, inputs, optionsOf(controller, []).dependsOn),
  ];
  const admit = (name: string, members: Manifest[]) =>
    members.length > 0 ? [task("manifests", "Admission", name, { objects: members }, earlier)] : earlier;

  for (const stage of STAGES) {
    const members = others.filter((object) => stageOf(object) === stage);
    if (stage === "custom") earlier = admit(scope.name, members);
    if (members.length > 0) earlier = declare(stage, members, earlier);
  }
  // Catalogs come once OLM runs: a ClusterCatalog passes its webhook, and a broken OLM is then not taken for a slow catalog.
  const running = task("manifests", "Ready", scope.name, { checks: readyChecks(others) }, earlier);
  earlier = [running];
  earlier = admit(`${scope.name}/catalogs`, catalogs);
  const waits = catalogs.map((catalog) => {
    const { resource, uid, generation } = managedObject(scope, catalog, optionsOf(catalog, earlier));
    const { name, namespace } = catalog.metadata;
    return major === "v0"
      ? task("olm", "CatalogWait", name, { name, namespace, revision: { uid, generation } }, [resource])
      : task("manifests", "Ready", `${scope.name}/${name}`, { checks: readyChecks([catalog]) }, [resource]);
  });
  return [running, ...waits];
}

type InstallComponent = new (
  name: string,
  spec: InstallSpec,
  opts: pulumi.ComponentResourceOptions,
) => pulumi.ComponentResource;

/** OLM itself, from its release manifests. Unless `onRemove` says otherwise, it stays when it leaves the stack. */
export const installComponent = (product: Product): InstallComponent =>
  class extends pulumi.ComponentResource {
    constructor(name: string, spec: InstallSpec, opts: pulumi.ComponentResourceOptions) {
      const { component, major, section } = product;
      super(`keelson:index:${component}`, name, {}, opts);
      const scope = new Scope(this, { name, key: `keelson:${section}`, spec, opts, keepByDefault: true });
      const objects = (spec.objects ?? []).map(applicable);
      const record = installRecord(major, scope.keep);
      olmInstalls(scope.cluster).set(major, { name, objects });
      scope.cluster.holders.set(record.id, record);
      const install = { product, objects, owner: scope.owner, dependsOn: spec.dependsOn };
      void scope.inspect(async (preflight) => preflight.report(...(await inspectInstall(preflight, install))));
      scope.readyWhen(...declareObjects(scope, product, objects));
      this.registerOutputs();
    }
  };
