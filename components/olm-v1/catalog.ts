import * as pulumi from "@pulumi/pulumi";
import { OWNER_ANNOTATION } from "../addon/annotations.ts";
import type { Preflight } from "../addon/cluster.ts";
import { KeelsonResource } from "../addon/dynamic.ts";
import { managedObject } from "../addon/object.ts";
import { Scope } from "../addon/scope.ts";
import { KeelsonError } from "../base/errors.ts";
import { type Finding, refusal, warning } from "../base/findings.ts";
import { some } from "../base/words.ts";
import { parseArgs } from "../config/parse.ts";
import { type AddonArgs, durationMs, type GuardOf } from "../config/schema.ts";
import { inventoryOf } from "../manifests/inventory.ts";
import { noOlm, olmInStack } from "../olm/install/in-stack.ts";
import { keysToAdd } from "../olm/rules/takeover.ts";
import { CLUSTER_CATALOG, CLUSTER_EXTENSION } from "./kinds.ts";
import { catalogsOf } from "./preflight/extension.ts";
import { catalogKeys } from "./rules/catalogs.ts";
import { type ClusterCatalogKeys, clusterCatalogSchema } from "./schema.ts";

/** An entry of `keelson:clusterCatalogs`. */
export interface ClusterCatalogArgs extends AddonArgs<GuardOf<ClusterCatalogKeys>> {
  /** The index image, with a tag or a digest. */
  image: string;
  /** The ClusterCatalog's name. Default: the component's. */
  name?: string | undefined;
  /** How often OLM looks for a new image under the same tag, such as `"30m"`. Default: never. */
  pollInterval?: string | undefined;
  /** Decides between catalogs for extensions that select none. */
  priority?: number | undefined;
}

async function checkCatalog(
  preflight: Preflight,
  scope: Scope,
  name: string,
  spec: ClusterCatalogKeys,
): Promise<Finding[]> {
  if (!(await preflight.client.serves(CLUSTER_CATALOG)))
    return olmInStack(scope.cluster, "v1") ? [] : [refusal(noOlm("v1"))];
  const live = await preflight.get(CLUSTER_CATALOG, { name });
  if (live) {
    const unstated = Object.entries(catalogKeys(live)).filter(([key]) => Reflect.get(spec, key) === undefined);
    const isOwn = live.metadata.annotations?.[OWNER_ANNOTATION] === scope.owner;
    return isOwn || unstated.length === 0 ? [] : [keysToAdd(`ClusterCatalog ${name}`, Object.fromEntries(unstated))];
  }
  const exposed = (await preflight.list(CLUSTER_EXTENSION)).filter((each) => !each.spec.source.catalog.selector);
  if (exposed.length === 0) return [];
  const risk = "They may upgrade from a new catalog, and fail while it is broken or has the same priority as another.";
  const names = some(exposed.map(({ metadata }) => metadata.name));
  return [
    warning(`These extensions select no catalog: ${names}. ${risk} Take them over first, or give them a selector.`),
  ];
}

/** An OLM v1 ClusterCatalog that serves its current image. */
export class ClusterCatalog extends pulumi.ComponentResource {
  readonly name: pulumi.Output<string>;

  constructor(addon: string, args: ClusterCatalogArgs, opts?: pulumi.ComponentResourceOptions) {
    const key = `keelson:clusterCatalogs.${addon}`;
    const spec = parseArgs(clusterCatalogSchema, args, key);
    super("keelson:index:ClusterCatalog", addon, {}, opts);
    const scope = new Scope(this, { name: addon, key, spec, opts });
    const { name = addon, image: ref, pollInterval, priority = 0 } = spec;
    const catalogs = catalogsOf(scope.cluster);
    if (catalogs.has(name))
      throw new KeelsonError(`${key}: the stack has another ClusterCatalog named ${name}. Give one another name.`);
    catalogs.set(name, ref);
    void scope.inspect(async (preflight) => preflight.report(...(await checkCatalog(preflight, scope, name, spec))));

    const image = { ref, ...(pollInterval && { pollIntervalMinutes: durationMs(pollInterval) / 60_000 }) };
    const manifest = {
      apiVersion: CLUSTER_CATALOG.apiVersion,
      kind: CLUSTER_CATALOG.kind,
      metadata: { name },
      spec: { source: { type: "Image", image }, priority, availabilityMode: "Available" },
    };
    const { optionsOf } = inventoryOf(scope, { objects: [manifest] });
    const { uid, generation } = managedObject(scope, manifest, { ...optionsOf(manifest, []), kind: CLUSTER_CATALOG });
    const wait = new KeelsonResource(scope, "olm-v1", "ClusterCatalogWait", name, {
      name,
      revision: { uid, generation },
    });
    scope.readyWhen(wait);
    this.name = wait.urn.apply(() => name);
    this.registerOutputs();
  }
}
