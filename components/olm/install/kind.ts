import type * as pulumi from "@pulumi/pulumi";
import { objectClaim } from "../../addon/claims.ts";
import { type AddonKind, defineKind } from "../../addon/kind.ts";
import { type Manifest, manifestsSchema } from "../../manifests/schema.ts";
import { PRODUCTS, type Product } from "./products.ts";
import { type InstallSpec, installSchema } from "./schema.ts";
import { readRelease } from "./sources.ts";

function installKind(product: Product): AddonKind {
  const { section, name, title, component, catalogKind } = product;
  const claimOf = ({ apiVersion, kind, metadata: { name, namespace } }: Manifest) => {
    const cure = kind === catalogKind ? `Set defaultCatalog: false in keelson:${section}` : "Make the other a patch";
    return objectClaim({ apiVersion, kind, name, namespace }, [], cure);
  };
  return defineKind<InstallSpec, pulumi.ComponentResource>({
    section,
    name,
    single: true,
    description: `Installs ${title} itself, or adopts it. It is kept when it leaves the stack, unless onRemove is delete.`,
    schema: installSchema(product),
    resolve: (spec, directory) => ({ ...spec, objects: readRelease(product, spec, directory) }),
    component,
    load: async () => (await import("./install.ts")).installComponent(product),
    holder: async () => (await import("./removal.ts")).INSTALL_HOLDER,
    freeFormKeys: [],
    chartKeys: [],
    claims: (_name, { objects = [] }) => objects.filter(({ kind }) => kind !== "Namespace").map(claimOf),
    keptByDefault: ({ enabled, onRemove }) => enabled !== false && onRemove !== "delete",
    provides: () => [{ type: title }],
    // An OLM that is there works without being in the stack, so `import cluster` leaves it out.
    survey: async () => [],
    async health({ objects = [] }, read) {
      const [{ manifestsHealth }, { readyChecks }] = await Promise.all([
        import("../../manifests/survey.ts"),
        import("./rules.ts"),
      ]);
      return manifestsHealth({ ...manifestsSchema.parse({}), objects, ready: readyChecks(objects) }, read);
    },
  });
}

export const olmInstall = installKind(PRODUCTS.v0);
export const olmV1Install = installKind(PRODUCTS.v1);
