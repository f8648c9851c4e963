// What the preview says of the controllers: what is pulled, which DaemonSets go, and how the nodes restart.

import { isDeepStrictEqual } from "node:util";
import { type Finding, notice, refusal, warning } from "../../base/findings.ts";
import { counted } from "../../base/words.ts";
import { durationMs } from "../../config/schema.ts";
import { canRunOn, isNodeReady } from "../../kube/placement.ts";
import {
  type Controller,
  controllerOf,
  controllerSetsOf,
  daemonSetsText,
  listed,
  nodesOf,
  type Pod,
  type Workload,
} from "../controllers.ts";
import { type ChartAndCluster, guarded } from "./guards.ts";
import { type Handover, neededHandover, obstacleText } from "./handover.ts";
import { pullsNeeded, shortImage, skippedNodes } from "./pull.ts";

function paceOf({ spec }: Workload): string {
  if (spec.updateStrategy?.type === "OnDelete") return "each when you delete its pod";
  const most = String(spec.updateStrategy?.rollingUpdate?.maxUnavailable ?? 1);
  return most === "1" ? "one node at a time" : `up to ${most} at a time`;
}

function restart(count: number, pace: string): Finding {
  return notice("restart", `The OVN controller will restart on ${counted(count, "node")}, ${pace}.`);
}

/** Nothing confirms that the old controller on a node that is down has stopped, before the new one starts there. */
function nodesDown({ nodes }: ChartAndCluster, handover: Handover): Finding[] {
  const affected = new Set(nodesOf(handover.pods));
  const down = nodes.filter((node) => affected.has(node.metadata.name) && !isNodeReady(node));
  const message =
    `The migration cannot hand over the controller on nodes that are not ready: ${listed(down)}. ` +
    "An old and a new one could meet there when the node returns. Repair them, or delete them from the cluster.";
  return down.length > 0 ? [guarded(message, "node-not-ready")] : [];
}

function outlastsTimeout({ spec }: ChartAndCluster, successor: Workload, nodeCount: number): Finding[] {
  const delay = successor.spec.template.spec.containers[0]?.readinessProbe?.initialDelaySeconds ?? 0;
  const minutes = Math.ceil((nodeCount * delay) / 60);
  const message =
    `At ${delay} s a node, the restart takes at least ${minutes}m, but timeout is ${spec.timeout}. ` +
    "It goes on after the run has given up; raise timeout to wait for all of it.";
  const serial = paceOf(successor) === "one node at a time";
  return serial && spec.wait && nodeCount * delay * 1000 > durationMs(spec.timeout) ? [warning(message)] : [];
}

function migration(state: ChartAndCluster, handover: Handover, successors: [Workload, ...Workload[]]): Finding[] {
  const { outgoing, pods } = handover;
  const recreate = state.spec.migration === "recreate";
  if (handover.obstacle !== undefined && !recreate) return [refusal(obstacleText(handover))];
  const old = outgoing.length > 0 ? daemonSetsText(outgoing) : "The controller pods that no DaemonSet owns";
  if (handover.redundant)
    return [notice("delete", `${old} will be deleted: no node depends on them for its controller.`)];

  const count = nodesOf(pods).length;
  if (recreate) {
    return [
      notice("delete", `${old} will be deleted${outgoing.length > 0 ? " with the pods" : ""} (migration: recreate).`),
      restart(count, "all at once: they have no controller until the new pods are ready"),
      ...nodesDown(state, handover),
    ];
  }
  const adoption = `${daemonSetsText(successors)} will adopt ${counted(pods.length - (handover.unadoptable ? 1 : 0), "running pod")}`;
  return [
    outgoing.length > 0
      ? notice("delete", `${old} will be deleted without the pods; ${adoption}.`)
      : notice("repair", `An earlier migration did not finish; ${adoption}.`),
    restart(count, paceOf(successors[0])),
    ...nodesDown(state, handover),
    ...outlastsTimeout(state, successors[0], count),
  ];
}

/** An upgrade that keeps the DaemonSets restarts the pods of those whose template it changes. */
function upgrade({ installed, controllers }: ChartAndCluster, wanted: Workload[]): Finding[] {
  const before = controllerSetsOf(installed);
  return wanted.flatMap((set) => {
    const isNamed = ({ metadata }: Workload): boolean => metadata.name === set.metadata.name;
    const count = controllers.daemonSets.find(isNamed)?.status?.desiredNumberScheduled ?? 0;
    const template = before.find(isNamed)?.spec.template;
    return template && count > 0 && !isDeepStrictEqual(template, set.spec.template)
      ? [restart(count, paceOf(set))]
      : [];
  });
}

function pulling({ spec: { prePull }, controllers, nodes }: ChartAndCluster, wanted: Controller[]): Finding[] {
  const pulls = pullsNeeded(wanted, controllers);
  if (pulls.length === 0 || prePull.via === "off") return [];
  const pullNodes = nodes.filter((node) => pulls.some(({ placement }) => canRunOn(placement, node)));
  const where = prePull.hosts ? `${counted(prePull.hosts.length, "host")} over SSH` : counted(pullNodes.length, "node");
  const images = [...new Set(pulls.flatMap((pull) => pull.images).map(shortImage))];
  const findings = [notice("release", `First pulls ${images.join(", ")} on ${where}.`)];
  const skipped = skippedNodes(
    pulls.map(({ placement }) => placement),
    nodes,
  );
  if (!prePull.hosts) findings.push(...skipped.map(warning));
  else if (skipped.length > 0) {
    const down = listed(pullNodes.filter((node) => !isNodeReady(node)));
    findings.push(warning(`Nodes are down: ${down}. Take them out of prePull.hosts, unless they answer over SSH.`));
  }
  if (prePull.hosts && prePull.hosts.length < pullNodes.length) {
    const short = `prePull.hosts lists ${counted(prePull.hosts.length, "host")}, but the controller runs on ${pullNodes.length} nodes`;
    findings.push(warning(`${short}. The others pull only once their controller has stopped; add them to the list.`));
  }
  return findings;
}

/** `outdated` are the pods that a live DaemonSet has adopted and would never replace by itself. */
export function forecast(state: ChartAndCluster, outdated: Pod[]): Finding[] {
  const [first, ...more] = controllerSetsOf(state.rendered);
  if (first === undefined) return [];
  const wanted = [first, ...more].map((set) => controllerOf(set));
  const handover = neededHandover(wanted, state.controllers);
  const repair =
    `The controller's DaemonSet counts ${counted(outdated.length, "old pod")} as up to date, and would keep them for ever. ` +
    `They will be replaced, ${paceOf(first)}.`;
  return [
    ...pulling(state, wanted),
    ...(handover ? migration(state, handover, [first, ...more]) : upgrade(state, [first, ...more])),
    ...(outdated.length > 0 ? [notice("repair", repair)] : []),
  ];
}
