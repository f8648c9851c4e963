import { some } from "../base/words.ts";
import type { KubeObject } from "../kube/types.ts";

/** The first few names in natural order, and how many more there are. */
export function listed(items: (string | KubeObject)[]): string {
  const names = items.map((item) => (typeof item === "string" ? item : item.metadata.name));
  return some(names.sort((a, b) => a.localeCompare(b, "en", { numeric: true })));
}

export function daemonSetsText(daemonSets: (string | KubeObject)[]): string {
  return `DaemonSet${daemonSets.length === 1 ? "" : "s"} ${listed(daemonSets)}`;
}

/** An image with its digest cut to the length that people compare. */
export function shortImage(image: string): string {
  return image.replace(/(@sha256:\w{12})\w+$/, "$1…");
}

/** A rollback restores the older DaemonSet without a handover. */
export const ROLLBACK_HARM = "can stop the controller on every node at once, or run two on one node";
