import { createHash } from "node:crypto";
import { counted } from "../../base/words.ts";
import type { Node } from "../../kube/kinds.ts";
import { canRunOn, isNodeReady, type Placement } from "../../kube/placement.ts";
import {
  type Controller,
  imagesOf,
  type LiveControllers,
  listed,
  ownerOf,
  type Pod,
  type Workload,
} from "../controllers.ts";

/** The labels of everything that pulls. No controller DaemonSet selects them. */
export const PULL_LABELS = { "app.kubernetes.io/name": "ovn-pre-pull", "app.kubernetes.io/managed-by": "keelson" };

const containerName = (index: number): string => `image-${index}`;

/** The controllers that bring new images, each with only those. */
export function pullsNeeded(wanted: Controller[], live: LiveControllers): Controller[] {
  return wanted.flatMap((controller) => {
    const same = live.daemonSets.filter(({ metadata }) => metadata.name === controller.name);
    const running = [
      ...(same.length > 0 ? same : live.daemonSets).map(({ spec }) => spec.template.spec),
      ...live.pods.filter((pod) => ownerOf(pod) === undefined).map(({ spec }) => spec),
    ].map(imagesOf);
    const images = controller.images.filter(
      (image) => running.length === 0 || running.some((present) => !present.includes(image)),
    );
    return images.length === 0 ? [] : [{ ...controller, images }];
  });
}

/**
 * A DaemonSet that runs where the controller will, with a container for each image. Its name follows its content,
 * so what an interrupted run left behind is either carried on or seen to be stale.
 */
export function pullDaemonSet({ placement, images, pullSecrets }: Controller, namespace: string): Workload {
  const digest = createHash("sha256").update(JSON.stringify([images, pullSecrets, placement], sortKeys));
  const name = `ovn-pre-pull-${digest.digest("hex").slice(0, 10)}`;
  const labels = { ...PULL_LABELS, "app.kubernetes.io/instance": name };
  // Not init containers: an image without `sleep` fails to start, and would hold back the pull of the next.
  const containers = images.map((image, index) => ({
    name: containerName(index),
    image,
    imagePullPolicy: "IfNotPresent",
    command: ["sleep", "86400"],
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  }));
  const pod = {
    ...placement,
    containers,
    imagePullSecrets: pullSecrets.map((secret) => ({ name: secret })),
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 1,
  };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name, namespace, labels },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
  };
}

function sortKeys(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

const PULL_ERRORS = ["ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "ImageInspectError"];
const HOPELESS = ["InvalidImageName", "ErrImageNeverPull", "SignatureValidationFailed"];
/** The kubelet gets this far only with the image on the node. */
const AFTER_PULL = ["CrashLoopBackOff", "RunContainerError", "CreateContainerError", "CreateContainerConfigError"];

export interface Pull {
  node: string;
  image: string;
  state: "done" | "pending" | "failing" | "hopeless";
  reason?: string;
}

function pullOn(node: string, image: string, index: number, pod: Pod | undefined): Pull {
  // By name, since an admission webhook may have pointed the image at a mirror.
  const status = pod?.status?.containerStatuses?.find(({ name }) => name === containerName(index));
  const { reason = "", message } = status?.state?.waiting ?? {};
  if (status?.imageID || status?.state?.running || AFTER_PULL.includes(reason)) return { node, image, state: "done" };
  if (![...PULL_ERRORS, ...HOPELESS].includes(reason)) return { node, image, state: "pending" };
  const state = HOPELESS.includes(reason) ? "hopeless" : "failing";
  return { node, image, state, reason: message ? `${reason}: ${message}` : reason };
}

/** How far each image is on each node. A node that is down pulls nothing, and is left out. */
export function pullProgress(pullers: Workload[], pods: Pod[], nodes: Node[]): Pull[] {
  return pullers.flatMap(({ metadata, spec }) => {
    const own = pods.filter((pod) => ownerOf(pod)?.uid === metadata.uid);
    const podOn = new Map(own.map((pod) => [pod.spec.nodeName, pod]));
    return nodes
      .filter((node) => isNodeReady(node) && canRunOn(spec.template.spec, node))
      .flatMap(({ metadata: { name } }) =>
        imagesOf(spec.template.spec).map((image, index) => pullOn(name, image, index, podOn.get(name))),
      );
  });
}

/** Names the nodes that `pullProgress` leaves out. */
export function skippedNodes(placements: Placement[], nodes: Node[]): string[] {
  const down = nodes.filter((node) => !isNodeReady(node) && placements.some((each) => canRunOn(each, node)));
  const message = `No image is pulled ahead on nodes that are down: ${listed(down)}. They pull when they return.`;
  return down.length > 0 ? [message] : [];
}

const nodesIn = (pulls: Pull[]): string[] => [...new Set(pulls.map(({ node }) => node))];

export function progressText(pulls: Pull[]): string {
  const behind = nodesIn(pulls.filter(({ state }) => state !== "done"));
  const total = nodesIn(pulls).length;
  const trouble = pulls.find(({ reason }) => reason !== undefined);
  const retrying = trouble ? `; retrying on ${trouble.node} (${trouble.reason})` : "";
  return `Images are on ${total - behind.length} of ${counted(total, "node")}, not yet on ${listed(behind)}${retrying}`;
}

export function failureText(failures: Pull[]): string {
  return [
    ...[...Map.groupBy(failures, ({ image }) => image)].map(
      ([image, each]) => `Cannot pull ${image} on ${listed(nodesIn(each))} (${each[0]?.reason}).`,
    ),
    "OVN was not changed. Correct images.tags in values, or the nodes' access to the registry, and run again.",
  ].join("\n");
}

/** An image with its digest cut to the length that people compare. */
export function shortImage(image: string): string {
  return image.replace(/(@sha256:\w{12})\w+$/, "$1…");
}
