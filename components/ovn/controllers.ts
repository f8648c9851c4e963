// The controller, as a chart wants it and as a cluster runs it. Its DaemonSets change names, so labels identify them.

import { some } from "../base/words.ts";
import * as kube from "../kube/kinds.ts";
import type { Placement, Selector } from "../kube/placement.ts";
import type { Kind, KubeObject, ObjectMeta, Reader } from "../kube/types.ts";
import { isUnreachable } from "../wait/nodes.ts";

export interface PodSpec extends kube.PodSpec {
  affinity?: Placement["affinity"];
  serviceAccountName?: string;
  containers: (kube.Container & { readinessProbe?: { initialDelaySeconds?: number } })[];
  volumes?: { secret?: { secretName?: string; optional?: boolean } }[];
}

export interface Pod extends kube.Pod {
  metadata: ObjectMeta & { generateName?: string };
  spec: PodSpec;
}

export interface Workload extends kube.Workload {
  spec: Omit<kube.Workload["spec"], "selector" | "template"> & {
    selector: Selector;
    template: { metadata?: { labels?: Record<string, string> }; spec: PodSpec };
    serviceName?: string;
    podManagementPolicy?: string;
    volumeClaimTemplates?: {
      metadata: { name: string };
      spec: { storageClassName?: string; resources?: { requests?: { storage?: string } } };
    }[];
  };
}

export const CONTROLLER_SET = kube.DAEMON_SET as Kind<Workload>;
export const CONTROLLER_POD = kube.POD as Kind<Pod>;

/** What the providers need to know of a controller DaemonSet that the chart renders. */
export interface Controller {
  name: string;
  selector: Selector;
  placement: Placement;
  images: string[];
  serviceAccount: string;
  pullSecrets: string[];
}

export interface LiveControllers {
  daemonSets: Workload[];
  pods: Pod[];
}

function hasControllerLabels(labels: Record<string, string> = {}): boolean {
  return labels.application === "ovn" && /^ovn-controller(-gw)?$/.test(labels.component ?? "");
}

export function isController({ metadata, spec }: Workload): boolean {
  const typed = metadata.name === "ovn-controller" && spec.selector.matchLabels?.type !== undefined;
  return typed || hasControllerLabels(spec.template.metadata?.labels);
}

export function imagesOf({ initContainers, containers }: PodSpec): string[] {
  return [...new Set([...containers, ...(initContainers ?? [])].map(({ image }) => image ?? ""))];
}

export function controllerOf({ metadata, spec }: Workload, chartObjects: KubeObject[] = []): Controller {
  const { nodeSelector, tolerations, affinity, serviceAccountName, imagePullSecrets } = spec.template.spec;
  const serviceAccount = serviceAccountName ?? "default";
  const account = chartObjects.find((each) => each.kind === "ServiceAccount" && each.metadata.name === serviceAccount);
  const secrets = imagePullSecrets ?? (account as Pick<PodSpec, "imagePullSecrets"> | undefined)?.imagePullSecrets;
  return {
    name: metadata.name,
    selector: spec.selector,
    placement: {
      nodeSelector: nodeSelector ?? {},
      tolerations: tolerations ?? [],
      ...(affinity?.nodeAffinity && { affinity: { nodeAffinity: affinity.nodeAffinity } }),
    },
    images: imagesOf(spec.template.spec),
    serviceAccount,
    pullSecrets: (secrets ?? []).map(({ name }) => name),
  };
}

export function workloadsOf(objects: KubeObject[]): Workload[] {
  return objects.filter(kube.workloadKind) as Workload[];
}

export function controllerSetsOf(objects: KubeObject[]): Workload[] {
  return workloadsOf(objects).filter((workload) => workload.kind === "DaemonSet" && isController(workload));
}

export function ownerOf({ metadata }: KubeObject): { kind: string; uid: string } | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

export const isLeaving = ({ metadata }: KubeObject): boolean => metadata.deletionTimestamp !== undefined;

/**
 * A deleted pod stays for as long as its node is unreachable. Once no DaemonSet has it, nothing more can be done about
 * it: the kubelet stops it when it returns.
 */
export function withoutAbandoned({ daemonSets, pods }: LiveControllers, nodes: kube.Node[]): LiveControllers {
  const down = new Set(nodes.filter(isUnreachable).map(({ metadata }) => metadata.name));
  const isAbandoned = (pod: Pod): boolean =>
    isLeaving(pod) &&
    down.has(pod.spec.nodeName ?? "") &&
    !daemonSets.some(({ metadata }) => metadata.uid === ownerOf(pod)?.uid);
  return { daemonSets, pods: pods.filter((pod) => !isAbandoned(pod)) };
}

export async function readControllers(read: Reader, namespace: string): Promise<LiveControllers> {
  const [daemonSets, pods] = await Promise.all([
    read.list(CONTROLLER_SET, { namespace }),
    read.list(CONTROLLER_POD, { namespace, labels: { application: "ovn" } }),
  ]);
  const live = {
    daemonSets: daemonSets.filter(isController),
    pods: pods.filter(
      (pod) => hasControllerLabels(pod.metadata.labels) && (ownerOf(pod)?.kind ?? "DaemonSet") === "DaemonSet",
    ),
  };
  return live.pods.some(isLeaving) ? withoutAbandoned(live, await read.list(kube.NODE)) : live;
}

export function nodesOf(pods: Pod[]): string[] {
  return [...new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []))];
}

/** The first few names in natural order, and how many more there are. */
export function listed(items: (string | KubeObject)[]): string {
  const names = items.map((item) => (typeof item === "string" ? item : item.metadata.name));
  return some(names.sort((a, b) => a.localeCompare(b, "en", { numeric: true })));
}

export function daemonSetsText(daemonSets: (string | KubeObject)[]): string {
  return `DaemonSet${daemonSets.length === 1 ? "" : "s"} ${listed(daemonSets)}`;
}
