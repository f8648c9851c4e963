// The library's public surface. All else may change between releases.
import { refuseUnreadConfig } from "./stack/unread-config.ts";

export { Cni, type CniArgs } from "./cni/cni.ts";
export { Release } from "./helm/release.ts";
export type { ReleaseArgs } from "./helm/schema.ts";
export { Manifests, type ManifestsArgs } from "./manifests/manifests.ts";
export type { CatalogArgs, OperatorArgs } from "./olm/args.ts";
export { Catalog } from "./olm/catalog.ts";
export { Operator } from "./olm/operator.ts";
export { ClusterCatalog, type ClusterCatalogArgs } from "./olm-v1/catalog.ts";
export { Extension, type ExtensionArgs } from "./olm-v1/extension.ts";
export { Ovn, type OvnArgs } from "./ovn/ovn.ts";

refuseUnreadConfig();
