// The names through which tests steer the simulator from outside its process. See docs/development/simulator.md.

/** The image of the CatalogSource that comes with the sandbox. Its content is that of the catalog directories. */
export const DEFAULT_IMAGE = "images.invalid/default-index:latest";

/** A ConfigMap with this label adds its packages to a catalog image. */
export const LAYER_LABEL = "sandbox.keelson.dev/catalog-layer";
/** The simulator copies a layer's `revision` into this annotation once it serves it. */
export const SERVED = "sandbox.keelson.dev/served";

/** A bundle property: seconds that unpacking takes, `never`, `fail` (the Job's deadline) or `crash`. */
export const UNPACK_PROPERTY = "dev.keelson.sandbox.unpack";

/** On a CatalogSource, `down`: requests for its PackageManifests get a 503. */
export const PACKAGE_SERVER = "sandbox.keelson.dev/package-server";
/** On a CatalogSource: a JSON map from bundle images to what takes the place of their unpack property. */
export const PULLS = "sandbox.keelson.dev/pulls";
/** On a CatalogSource: seconds that OLM needs to list it, once for each new value. From 60 on, the listing times out. */
export const LISTING = "sandbox.keelson.dev/listing";
/** On a Namespace: seconds by which every write to its Subscriptions and InstallPlans is late. */
export const LAG = "sandbox.keelson.dev/lag";
/** On a Namespace, `"true"`: the end of an upgrade starts no resolution, so its passing failure stays. */
export const STALE_UPGRADES = "sandbox.keelson.dev/stale-upgrades";
