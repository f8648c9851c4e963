// Which pods a selector takes, and which nodes a pod may run on, decided as Kubernetes decides it.
import type { Node, PodSpec, Taint, Toleration } from "./kinds.ts";
import { hasLabels } from "./types.ts";

interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface Selector {
  matchLabels?: Record<string, string>;
  matchExpressions?: Requirement[];
}

/** The fields of a pod that say where it runs. */
export interface Placement {
  nodeSelector?: Record<string, string>;
  tolerations?: Toleration[];
  affinity?: {
    nodeAffinity?: {
      requiredDuringSchedulingIgnoredDuringExecution?: {
        nodeSelectorTerms?: { matchExpressions?: Requirement[]; matchFields?: Requirement[] }[];
      };
    };
    podAntiAffinity?: {
      requiredDuringSchedulingIgnoredDuringExecution?: { labelSelector?: Selector; topologyKey: string }[];
    };
  };
}

function meets(labels: Record<string, string>, { key, operator, values = [] }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const listed = value !== undefined && values.includes(value);
  const answers: Record<string, boolean> = {
    In: listed,
    NotIn: !listed,
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: Number(value) > Number(values[0]),
    Lt: Number(value) < Number(values[0]),
  };
  return answers[operator] ?? false;
}

export function selects(selector: Selector, labels: Record<string, string> = {}): boolean {
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels[key] === value) &&
    (selector.matchExpressions ?? []).every((requirement) => meets(labels, requirement))
  );
}

/** The same text for equal selectors, in kubectl's syntax. */
export function selectorText({ matchLabels = {}, matchExpressions = [] }: Selector): string {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(({ key, operator, values = [] }) => `${key} ${operator.toLowerCase()} (${values})`),
  ]
    .sort()
    .join(",");
}

export function tolerates(pod: Pick<PodSpec, "tolerations">, taint: Taint): boolean {
  return (pod.tolerations ?? []).some(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );
}

/** Taints that come and go with a node's condition. They say nothing about where a pod belongs. */
const PASSING_TAINT = /^node\.(kubernetes\.io|cilium\.io|cloudprovider\.kubernetes\.io)\//;

/** With `running`, the pod is on the node already, where only a NoExecute taint would move it. */
export function canRunOn(pod: Omit<PodSpec, "containers">, node: Node, running = false): boolean {
  const terms = (pod as Placement).affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution
    ?.nodeSelectorTerms;
  const inTerms = terms?.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      selects({ matchExpressions }, node.metadata.labels) &&
      selects({ matchExpressions: matchFields }, { "metadata.name": node.metadata.name }),
  );
  const tolerated = (node.spec?.taints ?? [])
    .filter(
      ({ key, effect }) =>
        !PASSING_TAINT.test(key) && (effect === "NoExecute" || (effect === "NoSchedule" && !running)),
    )
    .every((taint) => tolerates(pod, taint));
  return hasLabels(node, pod.nodeSelector) && (inTerms ?? true) && tolerated;
}

export function isNodeReady(node: Node): boolean {
  return node.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}
