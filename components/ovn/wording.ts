import type { KubeObject } from "../kube/types.ts";

const SHOWN = 5;

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The first few names in natural order, and how many more there are. */
export function listed(items: (string | KubeObject)[]): string {
  const names = items.map((item) => (typeof item === "string" ? item : item.metadata.name));
  names.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const more = names.length > SHOWN ? ` and ${names.length - SHOWN} more` : "";
  return `${names.slice(0, SHOWN).join(", ")}${more}`;
}

export function daemonSetsText(daemonSets: (string | KubeObject)[]): string {
  return `DaemonSet${daemonSets.length === 1 ? "" : "s"} ${listed(daemonSets)}`;
}

/** An image with its digest cut to the length that people compare. */
export function shortImage(image: string): string {
  return image.replace(/(@sha256:\w{12})\w+$/, "$1…");
}
