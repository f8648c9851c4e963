// OLM v1's API, as far as Keelson reads it.
import { CRD, DEPLOYMENT, type Workload } from "../kube/kinds.ts";
import type { Condition, Kind, KubeObject, ObjectRef, Reader } from "../kube/types.ts";

export const GROUP = "olm.operatorframework.io";
/** On every object of a bundle: the name of its extension. */
export const OWNER_LABEL = `${GROUP}/owner-name`;
/** On every ClusterCatalog: its name, for selectors. */
export const CATALOG_LABEL = `${GROUP}/metadata.name`;

export interface ExtensionSpec {
  namespace: string;
  serviceAccount?: { name: string } | undefined;
  source: {
    sourceType: string;
    catalog: {
      packageName: string;
      version?: string;
      channels?: string[] | undefined;
      selector?: { matchLabels?: Record<string, string> };
      upgradeConstraintPolicy?: string;
    };
  };
  install?: { preflight?: { crdUpgradeSafety?: { enforcement: string } } } | undefined;
  /** Only some releases of OLM have it. */
  config?: unknown;
}

export interface ClusterExtension extends KubeObject {
  spec: ExtensionSpec;
  status?: { conditions?: Condition[]; install?: { bundle: { name: string; version: string } } };
}

export interface ClusterCatalog extends KubeObject {
  spec: {
    source: { image?: { ref: string; pollIntervalMinutes?: number } };
    priority?: number;
    availabilityMode?: string;
  };
  status?: { conditions?: Condition[]; urls?: { base: string }; resolvedSource?: { image?: { ref: string } } };
}

function olmKind<T extends KubeObject>(kind: string): Kind<T> {
  return { apiVersion: `${GROUP}/v1`, kind, plural: `${kind.toLowerCase()}s`, namespaced: false, watch: "cluster" };
}

export const CLUSTER_EXTENSION = olmKind<ClusterExtension>("ClusterExtension");
export const CLUSTER_CATALOG = olmKind<ClusterCatalog>("ClusterCatalog");
export const CRD_METADATA: Kind = { ...CRD, metadataOnly: true, watch: "never" };
const EXTENSION_DEPLOYMENT: Kind<Workload> = { ...DEPLOYMENT, watch: "cluster", selector: OWNER_LABEL };

export function refTo({ apiVersion, kind }: Kind, { metadata: { name, namespace } }: KubeObject): ObjectRef {
  return { apiVersion, kind, name, namespace };
}

export const installedVersion = (live: ClusterExtension | undefined) => live?.status?.install?.bundle.version;

export const selectedCatalog = (live: ClusterExtension | undefined) =>
  live?.spec.source.catalog.selector?.matchLabels?.[CATALOG_LABEL];

/** The garbage collector deletes such an object after the extension. */
export function isDependent({ metadata }: KubeObject, extension: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === extension.metadata.uid) ?? false;
}

export function deploymentsOf(read: Reader, { metadata, spec }: ClusterExtension): Promise<Workload[]> {
  return read.list(EXTENSION_DEPLOYMENT, { namespace: spec.namespace, labels: { [OWNER_LABEL]: metadata.name } });
}

/** Not by the label alone, which anyone may have taken off a CRD that the garbage collector would still delete. */
export async function crdsOf(read: Reader, extension: KubeObject): Promise<KubeObject[]> {
  return (await read.list(CRD_METADATA)).filter(
    (crd) => isDependent(crd, extension) || crd.metadata.labels?.[OWNER_LABEL] === extension.metadata.name,
  );
}
