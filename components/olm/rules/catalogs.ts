import { type Finding, refusal } from "../../base/findings.ts";
import { contains, revealed, type Values } from "../../base/values.ts";
import { durationMs } from "../../config/schema.ts";
import { refText } from "../../kube/types.ts";
import type { CatalogSource } from "../kinds.ts";
import { type CatalogSpec, LAYOUTS } from "../schema.ts";
import { isBlank } from "./deployments.ts";

export type Layout = (typeof LAYOUTS)[number];

/** A namespace that holds catalogs is better evidence than one that merely exists. */
export function layoutOf(namespaces: readonly string[], sources: CatalogSource[]): Layout | undefined {
  const present = LAYOUTS.filter(({ catalogNamespace }) => namespaces.includes(catalogNamespace));
  return (
    present.find((each) => sources.some(({ metadata }) => metadata.namespace === each.catalogNamespace)) ?? present[0]
  );
}

type CatalogKeys = Pick<
  CatalogSpec,
  "image" | "pullSecrets" | "pollInterval" | "priority" | "displayName" | "publisher" | "podConfig"
>;

/** The stack file's keys for a live catalog. */
export function catalogKeys({ spec }: CatalogSource): Values {
  const keys = {
    image: spec.image,
    pullSecrets: spec.secrets,
    pollInterval: spec.updateStrategy?.registryPoll?.interval,
    priority: spec.priority,
    displayName: spec.displayName,
    publisher: spec.publisher,
    podConfig: spec.grpcPodConfig,
  };
  return Object.fromEntries(Object.entries(keys).filter(([, value]) => !isBlank(value)));
}

/** What a live catalog has and the stack does not state. Taking it over could drop that. */
export function unstatedCatalogKeys(spec: CatalogKeys, live: CatalogSource): Values {
  const unstated = Object.entries(catalogKeys(live)).filter(([key]) => spec[key as keyof CatalogKeys] === undefined);
  return Object.fromEntries(unstated);
}

export function catalogSourceSpec(spec: CatalogKeys, live: CatalogSource | undefined): Values {
  // OLM writes 10m back as 10m0s, which is no edit.
  const before = live?.spec.updateStrategy?.registryPoll?.interval;
  const same = before && spec.pollInterval && durationMs(before) === durationMs(spec.pollInterval);
  const interval = same ? before : spec.pollInterval;
  return {
    sourceType: "grpc",
    image: spec.image,
    secrets: spec.pullSecrets,
    priority: spec.priority,
    displayName: spec.displayName,
    publisher: spec.publisher,
    grpcPodConfig: spec.podConfig,
    updateStrategy: interval && { registryPoll: { interval } },
  };
}

export function isOpenShiftDefault({ metadata }: CatalogSource): boolean {
  return metadata.annotations?.["operatorframework.io/managed-by"] === "marketplace-operator";
}

/** OpenShift's marketplace operator puts its own catalogs back as they were, a moment after an edit. */
export function checkDefaultCatalog(spec: CatalogKeys, live: CatalogSource): Finding[] {
  const wanted = Object.entries(catalogSourceSpec(spec, live)).filter(([, value]) => !isBlank(value));
  if (!isOpenShiftDefault(live) || contains(live.spec, revealed(Object.fromEntries(wanted)))) return [];
  const patch = `kubectl patch operatorhub cluster --type merge -p '{"spec":{"disableAllDefaultSources":true}}'`;
  return [
    refusal(
      `CatalogSource ${refText(live.metadata)} is one of OpenShift's default catalogs, and its marketplace operator would undo this change. Give the catalog another name, or first set disableAllDefaultSources: ${patch}`,
    ),
  ];
}
