// catalogd's controller: it pulls each ClusterCatalog's image, and keeps the content.
import { hash } from "node:crypto";
import type { KubeObject } from "../api.ts";
import type { Bundle, Package, Packages } from "../olm/catalog/model.ts";
import { DEFAULT_IMAGE } from "../olm/knobs.ts";
import { conditionOf, same } from "../olm/rules/objects.ts";
import { CATALOGD, GROUP, SYSTEM_NAMESPACE } from "./install.ts";
import { condition, type World } from "./world.ts";

const FINALIZER = `${GROUP}/delete-server-cache`;
const NAME_LABEL = `${GROUP}/metadata.name`;

function bundleBlob(packageName: string, { name, image, properties, csv }: Bundle): KubeObject {
  const described = { type: "olm.csv.metadata", value: { installModes: csv.spec.installModes } };
  return { schema: "olm.bundle", package: packageName, name, image, properties: [...properties, described] };
}

function blobsOf({ name, defaultChannel, channels, deprecation }: Package): KubeObject[] {
  const bundles = [...new Set(channels.flatMap(({ entries }) => entries.map(({ bundle }) => bundle)))];
  const notice = (schema: string, of: { name?: string; deprecation?: string }) =>
    of.deprecation ? [{ reference: { schema, name: of.name }, message: of.deprecation }] : [];
  const notices = [
    ...notice("olm.package", { deprecation }),
    ...channels.flatMap((channel) => notice("olm.channel", channel)),
    ...bundles.flatMap((bundle) => notice("olm.bundle", bundle)),
  ];
  return [
    { schema: "olm.package", name, defaultChannel },
    ...channels.map((channel) => ({
      schema: "olm.channel",
      package: name,
      name: channel.name,
      entries: channel.entries.map(({ bundle: _, ...edges }) => edges),
    })),
    ...bundles.map((bundle) => bundleBlob(name, bundle)),
    ...(notices.length > 0 ? [{ schema: "olm.deprecations", package: name, entries: notices }] : []),
  ];
}

const toJsonLines = (packages: Packages): string =>
  [...packages.values()].flatMap((each) => blobsOf(each).map((blob) => `${JSON.stringify(blob)}\n`)).join("");

export function pullFailure(image: string): string {
  const [, repository, tag] = /^(.*?)[:@]([^/]*)$/.exec(image) ?? [];
  return `error creating image source: reading manifest ${tag} in ${repository}: manifest unknown`;
}

function whyUnpulled(world: World, image: string): string {
  const entries = [...world.stored.values(), world.images.get(DEFAULT_IMAGE)]
    .flatMap((content) => [...(content?.packages.values() ?? [])])
    .flatMap(({ channels }) => channels.flatMap((channel) => channel.entries));
  return entries.some(({ bundle }) => bundle.image === image)
    ? 'error applying image: catalog image is missing the required label "operators.operatorframework.io.index.configs.v1"'
    : pullFailure(image);
}

/** A pull that fails leaves the earlier content, and what was said of it. */
function pull(world: World, catalog: KubeObject): KubeObject {
  const { name, generation } = catalog.metadata;
  const { ref, pollIntervalMinutes } = catalog.spec.source.image;
  const before = world.stored.get(name);
  // Edits of the sandbox's own catalog count at once, and a poll is always due.
  const isDue = before?.generation !== generation || pollIntervalMinutes || ref === DEFAULT_IMAGE;
  const packages = isDue ? world.images.get(ref)?.packages : before?.packages;
  if (!packages) {
    const why = `source catalog content: ${whyUnpulled(world, ref)}`;
    const conditions = [
      condition(catalog, "Progressing", "True", "Retrying", why),
      conditionOf(catalog, "Serving") ?? [],
    ];
    return { ...catalog.status, conditions: conditions.flat() };
  }
  const body = toJsonLines(packages);
  world.stored.set(name, {
    packages,
    generation,
    body,
    modified: before?.body === body ? before.modified : new Date(),
  });
  return {
    conditions: [
      condition(
        catalog,
        "Progressing",
        "True",
        "Succeeded",
        "Successfully unpacked and stored content from resolved source",
      ),
      condition(catalog, "Serving", "True", "Available", "Serving desired content from resolved source"),
    ],
    resolvedSource: {
      type: "Image",
      image: { ref: `${ref.replace(/[:@][^/]*$/, "")}@sha256:${hash("sha256", body)}` },
    },
    urls: { base: `https://catalogd-service.${SYSTEM_NAMESPACE}.svc/catalogs/${name}` },
  };
}

function unavailable(catalog: KubeObject): KubeObject {
  const message = "Catalog availability mode is set to Unavailable";
  const conditions = [
    condition(catalog, "Progressing", "True", "Succeeded", message),
    condition(catalog, "Serving", "False", "UserSpecifiedUnavailable", message),
  ];
  return { conditions };
}

export async function syncCatalog(world: World, name: string): Promise<void> {
  const catalog = world.catalogs.get("", name);
  if (!catalog || !world.runs(CATALOGD)) return;
  const { deletionTimestamp, labels, finalizers = [] } = catalog.metadata;
  const serves = !deletionTimestamp && catalog.spec.availabilityMode !== "Unavailable";
  if (!serves) world.stored.delete(name);
  if (finalizers.includes(FINALIZER) !== serves || labels?.[NAME_LABEL] !== name) {
    const others = finalizers.filter((each: string) => each !== FINALIZER);
    const changes = { labels: { [NAME_LABEL]: name }, finalizers: serves ? [...others, FINALIZER] : others };
    await world.catalogs.setMetadata(catalog, changes);
  } else if (!deletionTimestamp) {
    const status = serves ? pull(world, catalog) : unavailable(catalog);
    if (!same(status, catalog.status)) await world.catalogs.setStatus(catalog, status);
  }
}
