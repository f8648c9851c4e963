// Deletes a ClusterExtension without its CRDs. The garbage collector takes whatever names the extension as its owner,
// and orphan propagation is no help: a reconcile in flight puts the owner references back. So a finalizer holds the
// extension until OLM has let go of it, and only then are the CRDs freed. Each step is read off the cluster, so a run
// that is killed at any point loses nothing, and the next one goes on from there.
import { UNOWNED } from "../../addon/annotations.ts";
import { counted } from "../../base/words.ts";
import type { Client } from "../../kube/client.ts";
import { CONFIG_MAP, DEPLOYMENT, SECRET, SERVICE } from "../../kube/kinds.ts";
import { annotate } from "../../kube/lookup.ts";
import { Snapshot } from "../../kube/snapshot.ts";
import type { Kind, KubeObject } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { instancesOf } from "../../olm/custom-resources.ts";
import { heldByFinalizers } from "../../wait/explain.ts";
import { defineTask, type TaskInputs } from "../../wait/task.ts";
import { acting, failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import {
  CLUSTER_EXTENSION,
  type ClusterExtension,
  CRD_METADATA,
  crdsOf,
  GROUP,
  isDependent,
  OWNER_LABEL,
  refTo,
} from "../kinds.ts";
import { extensionRecord, extensionRef, isDeleted, orphanedBy, remainingText } from "../preflight/removal.ts";
import { FINALIZER, isExtensionsOwn } from "../rules/extension.ts";
import { GRACE_MS } from "../rules/status.ts";

const CLUSTER_ROLE: Kind = {
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRole",
  plural: "clusterroles",
  namespaced: false,
};
const SERVICE_ACCOUNT: Kind = { ...SERVICE, kind: "ServiceAccount", plural: "serviceaccounts" };

function setMetadata(client: Client, kind: Kind, { metadata }: KubeObject, changes: object): Promise<unknown> {
  return client.patch(kind, metadata, { metadata: { ...changes, resourceVersion: metadata.resourceVersion } });
}

/** A successor that adopted one of these would lose it to the garbage collector a moment later. */
export async function judgeCollected(read: View, name: string): Promise<Verdict> {
  const lists = [DEPLOYMENT, SERVICE_ACCOUNT, SERVICE, CONFIG_MAP, CLUSTER_ROLE].map((kind: Kind) =>
    read.list({ ...kind, metadataOnly: true, watch: "never" }, { labels: { [OWNER_LABEL]: name } }),
  );
  // Helm's record, by which OLM would take a successor for installed.
  const records = read.list(
    { ...SECRET, metadataOnly: true, watch: "never" },
    { labels: { owner: "operator-controller", name } },
  );
  const left = (await Promise.all([...lists, records]))
    .flat()
    .filter(({ metadata }) => metadata.ownerReferences?.some(({ kind }) => kind === CLUSTER_EXTENSION.kind));
  return left.length > 0
    ? waiting(`the garbage collector is deleting the objects of ${name}: ${heldByFinalizers(left)}`)
    : ready();
}

/** The operator still runs, and can finalize the custom resources. */
async function deleteCrds(read: View, crds: KubeObject[]): Promise<Verdict<never>> {
  const due = crds.filter(({ metadata }) => !metadata.deletionTimestamp);
  if (due.length > 0) {
    return acting(`deleting ${counted(due.length, "CRD")} with all custom resources`, (client) =>
      Promise.all(due.map(({ metadata }) => client.remove(CRD_METADATA, metadata, metadata))),
    );
  }
  const instances = (await Promise.all(crds.map(({ metadata }) => instancesOf(read, metadata.name)))).flat();
  return waiting(heldByFinalizers(instances.length > 0 ? instances : crds));
}

/** The next step for an extension that exists. `doomed` names the CRDs that go with it. */
export async function judgeDeletion(
  read: View,
  live: ClusterExtension,
  doomed: string[] = [],
): Promise<Verdict<never>> {
  const { name, finalizers = [], deletionTimestamp } = live.metadata;
  const title = `ClusterExtension ${name}`;
  const isHeld = finalizers.includes(FINALIZER);
  if (!deletionTimestamp) {
    return isHeld
      ? acting(`deleting ${title}`, (client) => client.remove(CLUSTER_EXTENSION, live.metadata, live.metadata))
      : acting(`adding the finalizer ${FINALIZER} to ${title}`, (client) =>
          setMetadata(client, CLUSTER_EXTENSION, live, { finalizers: [...finalizers, FINALIZER] }),
        );
  }
  if (isHeld && finalizers.some((each) => each.startsWith(`${GROUP}/`)))
    return waiting(
      `OLM has not removed its finalizers from ${title}. If this lasts, check that operator-controller runs`,
    );

  const owned = (await crdsOf(read, live)).filter((crd) => isDependent(crd, live));
  const kept = owned.filter(({ metadata }) => !doomed.includes(metadata.name));
  const free = (client: Client, crd: KubeObject) =>
    setMetadata(client, CRD_METADATA, crd, {
      ownerReferences: crd.metadata.ownerReferences?.filter(({ uid }) => uid !== live.metadata.uid),
    });
  if (kept.length > 0)
    return acting(`keeping ${counted(kept.length, "CRD")} of ${title}`, (client) =>
      Promise.all(kept.map((crd) => free(client, crd))),
    );
  if (owned.length > 0) return deleteCrds(read, owned);
  if (!isHeld) return waiting(heldByFinalizers([live]));
  return acting(`removing the finalizer ${FINALIZER} from ${title}`, (client) =>
    setMetadata(client, CLUSTER_EXTENSION, live, { finalizers: finalizers.filter((each) => each !== FINALIZER) }),
  );
}

/** Makes way for OLM v0. Whatever the extension's settings were, its CRDs stay. */
export async function judgeMigrationBack(read: View, owner: string, name: string): Promise<Verdict> {
  const live = await read.get(CLUSTER_EXTENSION, { name });
  if (!live) return judgeCollected(read, name);
  return isExtensionsOwn(owner, live)
    ? judgeDeletion(read, live)
    : failed(`ClusterExtension ${name} now belongs to another add-on or stack. Run \`pulumi up\` again.`);
}

interface OwnerInputs {
  name: string;
  keep: boolean;
  deletesData: boolean;
}

async function judgeRemoval(inputs: OwnerInputs & TaskInputs, watched: View): Promise<Verdict> {
  const { name, owner, label } = inputs;
  const live = await watched.get(CLUSTER_EXTENSION, { name });
  if (!live) return judgeCollected(watched, name);
  if (!isExtensionsOwn(owner, live)) return ready();
  const read = new Snapshot(watched.client);
  const record = extensionRecord({ ...inputs, addon: label, keep: false });
  if (!live.metadata.deletionTimestamp && !(await isDeleted(read, owner, record, live, extensionRef(name))))
    return acting(`ClusterExtension ${name} stays installed`, (client) => annotate(client, live, UNOWNED));

  const crds = await crdsOf(read, live);
  const fates = await Promise.all(
    crds.map((crd) => record.deletesData && isDeleted(read, owner, record, live, refTo(CRD_METADATA, crd))),
  );
  const remaining = await orphanedBy(
    read,
    record,
    live,
    crds.filter((_, index) => !fates[index]),
  );
  if (remaining.some(({ metadata }) => !metadata.deletionTimestamp))
    return failed(remainingText(name, remaining), GRACE_MS);
  if (remaining.length > 0) return waiting(`${name} is still finalizing: ${heldByFinalizers(remaining)}`);
  return judgeDeletion(
    read,
    live,
    crds.filter((_, index) => fates[index]).map(({ metadata }) => metadata.name),
  );
}

/** Comes first and goes last, so that an install that failed half way can be removed like any other. */
export const ExtensionOwner = defineTask<OwnerInputs>({ judge: async () => ready(), remove: judgeRemoval });
