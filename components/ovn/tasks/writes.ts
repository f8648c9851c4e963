// The writes of OVN's providers. Each has a precondition, so it never hits a successor of the same name.

import type { Client } from "../../kube/client.ts";
import { hasStatus } from "../../kube/transport.ts";
import type { Kind, KubeObject } from "../../kube/types.ts";
import { CONTROLLER_POD } from "../controllers.ts";
import { GENERATION_LABEL } from "../rules/handover.ts";

const AT_ONCE = 16;

async function forEach(objects: KubeObject[], write: (object: KubeObject) => Promise<unknown>): Promise<void> {
  const unlessGone = (error: unknown): void => {
    if (!hasStatus(error, 404)) throw error;
  };
  for (let start = 0; start < objects.length; start += AT_ONCE) {
    await Promise.all(objects.slice(start, start + AT_ONCE).map((object) => write(object).catch(unlessGone)));
  }
}

export function removeAll(
  client: Client,
  kind: Kind,
  objects: KubeObject[],
  propagation: "Orphan" | "Foreground" | "Background",
): Promise<void> {
  return forEach(objects, ({ metadata }) => client.remove(kind, metadata, { uid: metadata.uid, propagation }));
}

/** Without the label, a DaemonSet compares the pod's hash with its template's, and replaces the pod in its turn. */
export function labelOutdated(client: Client, pods: KubeObject[]): Promise<void> {
  return forEach(pods, ({ metadata }) =>
    client.patch(CONTROLLER_POD, metadata, {
      metadata: { resourceVersion: metadata.resourceVersion, labels: { [GENERATION_LABEL]: null } },
    }),
  );
}
