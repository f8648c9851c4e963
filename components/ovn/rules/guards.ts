// What is refused, or warned of, before anything changes.

import { type Finding, refusal, warning } from "../../base/findings.ts";
import { counted } from "../../base/words.ts";
import type { Node } from "../../kube/kinds.ts";
import { canRunOn, selectorText, selects } from "../../kube/placement.ts";
import type { KubeObject } from "../../kube/types.ts";
import {
  controllerOf,
  controllerSetsOf,
  imagesOf,
  isController,
  isLeaving,
  type LiveControllers,
  listed,
  nodesOf,
  type Workload,
  workloadsOf,
} from "../controllers.ts";
import type { OvnGuard, OvnSpec } from "../schema.ts";
import { neededHandover } from "./handover.ts";

/** The chart as it would be installed, beside the cluster as it is. */
export interface ChartAndCluster {
  spec: OvnSpec;
  rendered: KubeObject[];
  /** The objects of the last revision that Helm completed. */
  installed: KubeObject[];
  controllers: LiveControllers;
  /** The StatefulSets and Deployments of the namespace, and the DaemonSets of all namespaces. */
  workloads: Workload[];
  nodes: Node[];
}

export const guarded: (message: string, guard: OvnGuard) => Finding = refusal;

const titleOf = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata.name}`;

function liveOf({ spec, workloads }: ChartAndCluster, wanted: Workload): Workload | undefined {
  return workloads.find(
    ({ kind, metadata }) =>
      kind === wanted.kind && metadata.name === wanted.metadata.name && metadata.namespace === spec.namespace,
  );
}

function nodesFor({ spec }: Workload, nodes: Node[]): Node[] {
  return nodes.filter((node) => canRunOn(spec.template.spec, node));
}

/** OVN numbers its releases year.month.patch. Other tags, such as OpenStack's 2024.1, do not tell its version. */
function ovnVersion(image: string): number[] | undefined {
  const match = /:v?(\d\d)\.(0?[369]|12)(?:\.(\d+))?(?![\w.])[^:/@]*(?:@.*)?$/.exec(image);
  return match?.slice(1).map((part) => Number(part ?? Number.NaN));
}

function isOlder(image: string, than: string): boolean {
  const [next, now] = [ovnVersion(image), ovnVersion(than)];
  // A tag without a patch number gives NaN there, which is neither older nor newer.
  return ((next ?? []).map((part, index) => part - Number(now?.[index])).find((gap) => gap !== 0) ?? 0) < 0;
}

const mainImage = ({ spec }: Workload): string => spec.template.spec.containers[0]?.image ?? "";

/** Going back from a rollout that never finished is the way to recover, and no downgrade. */
function hasRolledOut({ status = {}, spec }: Workload): boolean {
  const updated = status.updatedNumberScheduled ?? status.updatedReplicas ?? 0;
  const available = status.numberAvailable ?? status.availableReplicas ?? 0;
  return updated >= (status.desiredNumberScheduled ?? spec.replicas ?? 1) && available > 0;
}

function downgrades(state: ChartAndCluster): Finding[] {
  const { rendered, controllers } = state;
  const older = workloadsOf(rendered).flatMap((wanted) => {
    const live = isController(wanted) ? controllers.daemonSets : [liveOf(state, wanted) ?? []].flat();
    const newer = live.find((each) => isOlder(mainImage(wanted), mainImage(each)) && hasRolledOut(each));
    return newer ? [`  ${titleOf(wanted)}: ${mainImage(newer)} -> ${mainImage(wanted)}`] : [];
  });
  const cure = "Set images.tags in values to the running version or a later one.";
  const message = `This would downgrade OVN, whose databases may already be in a newer schema:\n${older.join("\n")}\n${cure}`;
  return older.length > 0 ? [guarded(message, "downgrade")] : [];
}

function otherInstalls({ spec, rendered, workloads, nodes }: ChartAndCluster): Finding[] {
  const wanted = controllerSetsOf(rendered);
  const ours = new Set(wanted.flatMap((set) => nodesFor(set, nodes)));
  const releaseNameOf = ({ metadata }: Workload): string =>
    metadata.annotations?.["meta.helm.sh/release-name"] ?? spec.release;
  const isOurs = (set: Workload): boolean =>
    set.metadata.namespace === spec.namespace && releaseNameOf(set) === spec.release;
  const live = controllerSetsOf(workloads);
  return live.flatMap((set) => {
    const { namespace, name } = set.metadata;
    const shared = nodesFor(set, nodes).filter((node) => ours.has(node));
    if (isOurs(set) || (shared.length === 0 && namespace !== spec.namespace)) return [];
    const message =
      `DaemonSet ${namespace}/${name} runs another OVN controller, and two of them would fight over a node's Open vSwitch. ` +
      `To take it over, set release: ${releaseNameOf(set)} and namespace: ${namespace}; or else uninstall it first.`;
    return [live.some(isOurs) && namespace !== spec.namespace ? warning(message) : guarded(message, "second-ovn")];
  });
}

function fixedFields({ spec }: Workload): Record<string, string> {
  const claims = (spec.volumeClaimTemplates ?? []).map(
    ({ metadata, spec: claim }) =>
      `${metadata.name} of ${claim.resources?.requests?.storage} in class ${claim.storageClassName ?? "(default)"}`,
  );
  return {
    selector: selectorText(spec.selector),
    volumes: claims.join(", ") || "none",
    service: spec.serviceName ?? "none",
    "pod management": spec.podManagementPolicy ?? "OrderedReady",
  };
}

/** Helm would fail on these only after the controllers had been let go, so no guard lets them pass. */
function fixedFieldChanges(state: ChartAndCluster): Finding[] {
  const changes = workloadsOf(state.rendered).flatMap((wanted) => {
    const live = isController(wanted) ? undefined : liveOf(state, wanted);
    if (live === undefined) return [];
    const next = fixedFields(wanted);
    return Object.entries(fixedFields(live))
      .filter(([field, now]) => now !== next[field])
      .map(([field, now]) => `  ${titleOf(wanted)}, ${field}: ${now} -> ${next[field]}`);
  });
  const message =
    `Kubernetes does not let these change, so the upgrade would fail:\n${changes.join("\n")}\n` +
    "Set pod.labels, release_group and volume in values to what is live, or delete those workloads first " +
    "(a StatefulSet's volumes stay).";
  return changes.length > 0 ? [refusal(message)] : [];
}

function nodesNeeded({ kind, spec }: Workload): number {
  if (kind === "DaemonSet") return 1;
  const apart = spec.template.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.some(
    ({ topologyKey, labelSelector }) =>
      topologyKey === "kubernetes.io/hostname" &&
      labelSelector &&
      selects(labelSelector, spec.template.metadata?.labels),
  );
  return Math.min(spec.replicas ?? 1, apart ? Number.POSITIVE_INFINITY : 1);
}

function missingNodes(state: ChartAndCluster): Finding[] {
  const { spec, rendered, nodes } = state;
  const isShort = (workload: Workload): boolean => nodesFor(workload, nodes).length < nodesNeeded(workload);
  // An override's DaemonSet may wait for nodes of its kind, as long as some controller has a node.
  const controllers = controllerSetsOf(rendered);
  const others = workloadsOf(rendered).filter(({ kind }) => kind !== "DaemonSet");
  const short = [...(controllers.every(isShort) ? controllers : []), ...others.filter(isShort)];
  if (short.length === 0) return [];
  const lines = short.map((workload) => {
    const labels = selectorText({ matchLabels: workload.spec.template.spec.nodeSelector });
    const needs = `${counted(nodesNeeded(workload), "untainted node")} labelled ${labels}`;
    return `  ${titleOf(workload)} needs ${needs}, and finds ${nodesFor(workload, nodes).length}`;
  });
  const message = `Too few nodes can run OVN:\n${lines.join("\n")}\nLabel more nodes, or change labels or pod.replicas in values.`;
  const isOldNews = short.map((workload) => liveOf(state, workload)).every((live) => live && isShort(live));
  return [isOldNews || !spec.wait ? warning(message) : guarded(message, "placement")];
}

function droppedNodes({ rendered, controllers, nodes }: ChartAndCluster): Finding[] {
  const served = new Set(nodesOf(controllers.pods.filter((pod) => !isLeaving(pod))));
  const wanted = controllerSetsOf(rendered).map((set) => controllerOf(set));
  // A taint spares a pod that runs already, but keeps its replacement off the node.
  const spared = neededHandover(wanted, controllers) === undefined;
  const dropped = nodes.filter(
    (node) => served.has(node.metadata.name) && !wanted.some(({ placement }) => canRunOn(placement, node, spared)),
  );
  const message =
    `${counted(dropped.length, "node")} would lose the controller for good: ${listed(dropped)}. ` +
    "Give them the label that labels.ovn_controller in values asks for, or change that.";
  return dropped.length > 0 ? [guarded(message, "placement")] : [];
}

const IMAGE = /^[A-Za-z0-9[][\w.:/@+[\]-]*$/;

function badImages({ rendered }: ChartAndCluster): Finding[] {
  return [...new Set(workloadsOf(rendered).flatMap(({ spec }) => imagesOf(spec.template.spec)))]
    .filter((image) => !IMAGE.test(image))
    .map((image) => refusal(`${JSON.stringify(image)} is not an image reference. Correct images.tags in values.`));
}

/** The Secrets that controller pods cannot start without, and that the chart does not bring. */
export function foreignSecrets(rendered: KubeObject[]): string[] {
  const own = new Set(rendered.filter(({ kind }) => kind === "Secret").map(({ metadata }) => metadata.name));
  const mounted = controllerSetsOf(rendered)
    .flatMap(({ spec }) => spec.template.spec.volumes ?? [])
    .flatMap(({ secret }) => (secret?.optional ? [] : (secret?.secretName ?? [])));
  return [...new Set(mounted)].filter((name) => !own.has(name));
}

export function storageClassesOf(rendered: KubeObject[]): string[] {
  const claims = workloadsOf(rendered).flatMap(({ spec }) => spec.volumeClaimTemplates ?? []);
  return [...new Set(claims.flatMap(({ spec }) => spec.storageClassName || []))];
}

export function guard(state: ChartAndCluster): Finding[] {
  const checks = [badImages, otherInstalls, fixedFieldChanges, downgrades, missingNodes, droppedNodes];
  return checks.flatMap((check) => check(state));
}
