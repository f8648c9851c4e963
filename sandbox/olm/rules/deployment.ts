// The Deployments that a CSV asks for, and OLM's verdict on the ones it has.
import type { KubeObject } from "../../api.ts";
import { conditionOf, hash, ownerLabels, ownerReferenceTo, same } from "./objects.ts";

const SPEC_HASH = "olm.deployment-spec-hash";

export interface Trouble {
  kind: "waiting" | "timedOut" | "outdated";
  message: string;
}

/** Entries of `overrides` take the place of those with the same name, or join them. */
function merged(own: KubeObject[] | undefined, overrides: KubeObject[] | undefined) {
  if (!overrides?.length) return own;
  const replaced = (item: KubeObject) =>
    overrides.some((other) => (item.name ? item.name === other.name : same(item, other)));
  return [...(own ?? []).filter((item) => !replaced(item)), ...overrides];
}

function configured(pod: KubeObject, config: KubeObject, csvName: string): KubeObject {
  const env = [...(config.env ?? []), { name: "OPERATOR_CONDITION_NAME", value: csvName }];
  return {
    ...pod,
    nodeSelector: config.nodeSelector ?? pod.nodeSelector,
    affinity: config.affinity ? { ...pod.affinity, ...config.affinity } : pod.affinity,
    tolerations: merged(pod.tolerations, config.tolerations),
    volumes: merged(pod.volumes, config.volumes),
    containers: pod.containers.map((container: KubeObject) => ({
      ...container,
      env: merged(container.env, env),
      envFrom: merged(container.envFrom, config.envFrom),
      volumeMounts: merged(container.volumeMounts, config.volumeMounts),
      resources: config.resources ?? container.resources,
    })),
  };
}

/** `config` is that of the Subscription whose `installedCSV` this is. */
export function deploymentsOf(csv: KubeObject, config: KubeObject = {}): KubeObject[] {
  const { name: csvName, namespace } = csv.metadata;
  return (csv.spec.install?.spec?.deployments ?? []).map(({ name, label, spec: own }: KubeObject) => {
    const annotations = { ...config.annotations, ...own.template.metadata?.annotations, ...csv.metadata.annotations };
    const template = {
      metadata: { ...own.template.metadata, annotations },
      spec: configured(own.template.spec, config, csvName),
    };
    const spec = { ...own, revisionHistoryLimit: 1, template };
    const labels = { ...label, ...ownerLabels(csv), [SPEC_HASH]: hash(spec) };
    const ownerReferences = [ownerReferenceTo(csv)];
    return { metadata: { name, namespace, labels, annotations: config.annotations, ownerReferences }, spec };
  });
}

function unready(deployment: KubeObject): string | undefined {
  const { name, generation } = deployment.metadata;
  const { observedGeneration = 0, replicas = 0, updatedReplicas = 0 } = deployment.status ?? {};
  const available = conditionOf(deployment, "Available");
  if (generation > observedGeneration) return `waiting for spec update of deployment "${name}" to be observed...`;
  if (replicas > updatedReplicas)
    return `deployment "${name}" waiting for ${replicas - updatedReplicas} outdated replica(s) to be terminated`;
  if (available?.status === "True") return undefined;
  return `deployment "${name}" not available: ${available?.message ?? 'missing condition "Available"'}`;
}

/** Health comes before the spec, as in OLM: an edit does not reach a Deployment that is not ready. */
export function troubleWith(wanted: KubeObject, actual?: KubeObject): Trouble | undefined {
  const { name, labels } = wanted.metadata;
  if (!actual || actual.metadata.labels?.["olm.owner"] !== labels["olm.owner"])
    return { kind: "waiting", message: `missing deployment with name=${name}` };
  const observed = actual.metadata.generation <= actual.status?.observedGeneration;
  if (observed && conditionOf(actual, "Progressing")?.reason === "ProgressDeadlineExceeded") {
    const message = `deployment ${name} not ready before timeout: deployment "${name}" exceeded its progress deadline`;
    return { kind: "timedOut", message };
  }
  const why = unready(actual);
  if (why) return { kind: "waiting", message: `waiting for deployment ${name} to become ready: ${why}` };
  const [before, after] = [actual.metadata.labels[SPEC_HASH], labels[SPEC_HASH]];
  if (before === after) return undefined;
  return { kind: "outdated", message: `deployment changed old hash=${before}, new hash=${after}` };
}
