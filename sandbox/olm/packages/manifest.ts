// PackageManifests: what the package server tells of a package. It has versions, but no upgrade edges.
import semver from "semver";
import type { KubeObject } from "../../api.ts";
import type { Bundle, Channel, Package } from "../catalog/model.ts";
import { selects } from "../rules/objects.ts";

export const API_VERSION = "packages.operators.coreos.com/v1";

const notice = (message?: string) => (message ? { message } : undefined);

function describe({ csv: { metadata, spec } }: Bundle): KubeObject {
  const { displayName, description, version, provider = {}, installModes, minKubeVersion } = spec;
  const deployments: KubeObject[] = spec.install?.spec?.deployments ?? [];
  const containers = deployments.flatMap((deployment) => deployment.spec.template.spec.containers);
  return {
    displayName,
    description,
    version,
    provider,
    annotations: metadata.annotations,
    installModes,
    minKubeVersion,
    customresourcedefinitions: spec.customresourcedefinitions ?? {},
    apiservicedefinitions: spec.apiservicedefinitions ?? {},
    relatedImages: [...new Set(containers.map(({ image }) => image))],
  };
}

function toChannel({ name, chain: [head], entries, deprecation }: Channel): KubeObject {
  return {
    name,
    currentCSV: head?.name,
    currentCSVDesc: head && describe(head.bundle),
    entries: entries
      .map(({ bundle }) => ({ name: bundle.name, version: bundle.version, deprecation: notice(bundle.deprecation) }))
      .sort((a, b) => semver.rcompare(a.version, b.version)),
    deprecation: notice(deprecation),
  };
}

/** `namespace` is the one that was asked about, which may only see the catalog. */
export function toManifest(known: Package, { metadata, spec }: KubeObject, namespace: string): KubeObject {
  const provider = known.channels[0]?.chain[0]?.bundle.csv.spec.provider ?? {};
  const labels = {
    catalog: metadata.name,
    "catalog-namespace": metadata.namespace,
    "operatorframework.io/arch.amd64": "supported",
    "operatorframework.io/os.linux": "supported",
    provider: provider.name ?? "",
    "provider-url": provider.url ?? "",
  };
  return {
    kind: "PackageManifest",
    apiVersion: API_VERSION,
    metadata: { name: known.name, namespace, creationTimestamp: metadata.creationTimestamp, labels },
    spec: {},
    status: {
      catalogSource: metadata.name,
      catalogSourceDisplayName: spec.displayName ?? "",
      catalogSourcePublisher: spec.publisher ?? "",
      catalogSourceNamespace: metadata.namespace,
      provider,
      packageName: known.name,
      deprecation: notice(known.deprecation),
      channels: known.channels.toSorted((a, b) => (a.name < b.name ? -1 : 1)).map(toChannel),
      defaultChannel: known.defaultChannel,
    },
  };
}

const OPERATORS: Record<string, string> = { "=": "In", "==": "In", in: "In", "!=": "NotIn", notin: "NotIn" };

/** A label or field selector in its text form, as a test of labels. */
export function parseSelector(text: string): (labels: Record<string, string>) => boolean {
  const terms = text.split(/,(?![^(]*\))/).filter((term) => term.trim());
  const matchExpressions = terms.map((term) => {
    const [, not, key, sign, values = ""] =
      /^\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=|\bin\b|\bnotin\b)(.*))?$/.exec(term) ?? [];
    if (!key) throw new Error(`unable to parse requirement: ${term}`);
    if (!sign) return { key, operator: not ? "DoesNotExist" : "Exists" };
    return { key, operator: OPERATORS[sign], values: values.replace(/[()\s]/g, "").split(",") };
  });
  return (labels) => selects({ matchExpressions }, labels);
}
