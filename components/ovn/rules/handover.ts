// Every step follows from the cluster alone, so a run that is killed anywhere leaves the next one able to go on.

import { counted } from "../../base/words.ts";
import { selectorText, selects } from "../../kube/placement.ts";
import { isPodReady } from "../../wait/rollout.ts";
import {
  type Controller,
  daemonSetsText,
  isLeaving,
  type LiveControllers,
  listed,
  nodesOf,
  ownerOf,
  type Pod,
  type Workload,
} from "../controllers.ts";
import type { OvnSpec } from "../schema.ts";

/** A DaemonSet takes a pod for up to date when this label equals its own generation, whatever the pod runs. */
export const GENERATION_LABEL = "pod-template-generation";

export interface Handover {
  /** The DaemonSets that the chart drops, or whose selector it changes. */
  outgoing: Workload[];
  /** Their pods, and those that an earlier run has already let go. */
  pods: Pod[];
  /** The one pod, broken anyway, that nothing would adopt. A migration that stuck and is being reverted leaves it. */
  unadoptable: Pod | undefined;
  /** Each of these pods has a ready successor beside it, so deleting them costs nothing. */
  redundant: boolean;
  /** Why the pods cannot be replaced one node at a time, and how to change that. */
  obstacle: string | undefined;
}

/** Whether a DaemonSet that adopts this pod could take it for one of its own. */
export const passesForNew = ({ metadata }: Pod): boolean => metadata.labels?.[GENERATION_LABEL] !== undefined;

/** Whether Helm can upgrade this live DaemonSet into the wanted one. */
export function isLiveAs({ name, selector }: Controller, live: Workload): boolean {
  return !isLeaving(live) && name === live.metadata.name && selectorText(selector) === selectorText(live.spec.selector);
}

function selectorObstacle(wanted: Controller[], labelSets: Record<string, string>[]): string | undefined {
  for (const labels of labelSets) {
    const adopters = wanted.filter(({ selector }) => selects(selector, labels));
    if (adopters.length > 1) {
      return (
        `${daemonSetsText(adopters.map(({ name }) => name))} share one selector, so the first of them would adopt ` +
        "every running pod and stop those on the others' nodes. Migrate without overrides in values, and add them afterwards"
      );
    }
    if (adopters.length === 0) {
      const needs = Object.entries(wanted[0]?.selector.matchLabels ?? {});
      const lacking = needs.filter(([key, value]) => labels[key] !== value).map((pair) => pair.join("="));
      return (
        `The new selector would not adopt the running pods, which lack ${listed(lacking) || "what it asks for"}. ` +
        "Take that out of the selector (see pod.labels and release_group in values)"
      );
    }
  }
  return undefined;
}

function adoption(
  wanted: Controller[],
  outgoing: Workload[],
  running: Pod[],
): Pick<Handover, "unadoptable" | "obstacle"> {
  const [first, ...more] = running.filter(
    (pod) => !wanted.some(({ selector }) => selects(selector, pod.metadata.labels)),
  );
  const unadoptable = first && !isPodReady(first) && more.length === 0 && running.length > 1 ? first : undefined;
  const unseen = outgoing.filter(
    (set) => !isLeaving(set) && !running.some((pod) => ownerOf(pod)?.uid === set.metadata.uid),
  );
  const labelSets = [...running.filter((pod) => pod !== unadoptable), ...unseen.map(({ spec }) => spec.template)].map(
    ({ metadata }) => metadata?.labels ?? {},
  );
  return { unadoptable, obstacle: selectorObstacle(wanted, labelSets) };
}

/** What has to go before the chart's DaemonSets can run. Undefined when that is nothing. */
export function neededHandover(wanted: Controller[], live: LiveControllers): Handover | undefined {
  if (wanted.length === 0) return undefined;
  const stays = (set: Workload): boolean => wanted.some((controller) => isLiveAs(controller, set));
  const staying = live.daemonSets.filter(stays);
  const outgoing = live.daemonSets.filter((set) => !stays(set));
  const isSettled = (pod: Pod): boolean => {
    const owner = ownerOf(pod);
    return staying.some(({ metadata, spec }) =>
      owner ? owner.uid === metadata.uid : selects(spec.selector, pod.metadata.labels),
    );
  };
  const pods = live.pods.filter((pod) => !isSettled(pod));
  if (outgoing.length + pods.length === 0) return undefined;

  const running = pods.filter((pod) => !isLeaving(pod));
  if (staying.length === 0) return { outgoing, pods, redundant: false, ...adoption(wanted, outgoing, running) };
  const served = new Set(nodesOf(live.pods.filter((pod) => isSettled(pod) && isPodReady(pod))));
  const bare = nodesOf(running).filter((node) => !served.has(node));
  const obstacle =
    `${daemonSetsText(staying)} cannot take over the controllers on ${listed(bare)} one by one, since it exists already. ` +
    "Move those nodes to it first, one at a time, by their labels";
  return {
    outgoing,
    pods,
    unadoptable: undefined,
    redundant: bare.length === 0,
    obstacle: bare.length === 0 ? undefined : obstacle,
  };
}

export function obstacleText({ obstacle, pods }: Handover): string {
  const nodes = counted(nodesOf(pods).length, "node");
  return `${obstacle}, or set migration: recreate, which stops the controller on ${nodes} at once.`;
}

export type HandoverStep =
  | { step: "done" }
  | { step: "refuse" | "wait"; message: string }
  | { step: "orphan" | "delete"; message: string; daemonSets: Workload[] }
  | { step: "unlabel" | "stop"; message: string; pods: Pod[] };

export function nextStep(handover: Handover | undefined, migration: OvnSpec["migration"]): HandoverStep {
  if (handover === undefined) return { step: "done" };
  if (handover.obstacle !== undefined && migration === "rolling")
    return { step: "refuse", message: obstacleText(handover) };
  const keepPods = migration === "rolling" && !handover.redundant;

  const daemonSets = handover.outgoing.filter((set) => !isLeaving(set));
  if (daemonSets.length > 0) {
    const message = `Deleting ${daemonSetsText(daemonSets)}${keepPods ? "; the pods keep running" : " and the pods"}`;
    return { step: keepPods ? "orphan" : "delete", message, daemonSets };
  }
  if (handover.outgoing.length > 0)
    return { step: "wait", message: `${daemonSetsText(handover.outgoing)}: being deleted` };

  const ownerless = handover.pods.filter((pod) => ownerOf(pod) === undefined && !isLeaving(pod));
  const doomed = ownerless.filter((pod) => !keepPods || pod === handover.unadoptable);
  if (doomed.length > 0)
    return { step: "stop", message: `Deleting ${counted(doomed.length, "old controller pod")}`, pods: doomed };
  const pods = ownerless.filter(passesForNew);
  if (pods.length > 0)
    return { step: "unlabel", message: `Marking ${counted(pods.length, "controller pod")} as out of date`, pods };
  // Nothing adopts a pod that is on its way out, so a new controller would start beside it.
  const stopping = handover.pods.filter((pod) => ownerOf(pod) !== undefined || isLeaving(pod));
  return stopping.length === 0
    ? { step: "done" }
    : { step: "wait", message: `Old controllers are still stopping on ${listed(nodesOf(stopping))}` };
}

/** A rollback restores the older DaemonSet without a handover. */
export const ROLLBACK_HARM = "can stop the controller on every node at once, or run two on one node";
