import type { z } from "zod";
import type { Values } from "../base/values.ts";
import type { catalogSchema, operatorSchema } from "./schema.ts";

type AddonKey = "enabled" | "dependsOn" | "timeout" | "allow" | "wait" | "onRemove";

/** An entry of `keelson:operators`. */
export interface OperatorArgs extends Pick<z.input<typeof operatorSchema>, AddonKey> {
  /** The namespace that the operator runs in. It is created when missing, and never deleted. */
  namespace: string;
  /** Default: the component's name. */
  package?: string | undefined;
  /** Default: the package's default channel. */
  channel?: string | undefined;
  /** The ClusterServiceVersion to install: a pin with Manual approval, a starting point with Automatic. */
  csv?: string | undefined;
  /** Like `csv`, but by version, such as `"4.16.0"`. */
  version?: string | undefined;
  /** Default: Manual with `csv` or `version`, else Automatic. */
  approval?: "Automatic" | "Manual" | undefined;
  /** The namespaces that the operator serves. Empty or absent: all of them. */
  targetNamespaces?: string[] | undefined;
  namespaceLabels?: Record<string, string> | undefined;
  /** The name of a new Subscription. Default: the package's. */
  subscription?: string | undefined;
  /** The name of a new OperatorGroup. Default: the namespace's. */
  operatorGroup?: string | undefined;
  /** Default: `redhat-operators`, or `operatorhubio-catalog` on upstream OLM. Name a `Catalog` in `dependsOn` too. */
  catalog?: string | undefined;
  /** Default: `openshift-marketplace`, or `olm` on upstream OLM. */
  catalogNamespace?: string | undefined;
  /** For an InstallPlan that also moves another operator which is held back. Default: `refuse`. */
  sharedPlans?: "refuse" | "trim" | undefined;
  /** The Subscription's `spec.config`. Its values may be Outputs and secrets. */
  config?: Values | undefined;
}

/** An entry of `keelson:catalogs`. */
export interface CatalogArgs extends Pick<z.input<typeof catalogSchema>, AddonKey> {
  /** The index image. */
  image: string;
  /** The CatalogSource's name. Default: the component's. */
  name?: string | undefined;
  /** Default: the namespace whose catalogs all others see. */
  namespace?: string | undefined;
  /** Secrets in the catalog's namespace. */
  pullSecrets?: string[] | undefined;
  /** How often OLM looks for a new image under the same tag, such as `"30m"`. Default: never. */
  pollInterval?: string | undefined;
  /** Dependencies come from the catalog with the highest priority. */
  priority?: number | undefined;
  displayName?: string | undefined;
  publisher?: string | undefined;
  /** The CatalogSource's `spec.grpcPodConfig`. */
  podConfig?: Values | undefined;
}
