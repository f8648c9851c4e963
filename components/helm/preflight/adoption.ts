// Helm refuses to install over an object that does not bear its marks, and only says so half way through a run.

import { checkOwner, OWNER_ANNOTATION } from "../../addon/annotations.ts";
import type { ObjectPlan } from "../../addon/plan/plan.ts";
import { type Finding, notice, OTHER_STACK, refusal } from "../../base/findings.ts";
import { NAMESPACE } from "../../kube/kinds.ts";
import { readObject } from "../../kube/lookup.ts";
import { type KubeObject, type ObjectRef, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import type { ChartObject } from "../manifest.ts";
import { isOwnedByRelease, refOf, releaseHolding, releaseId } from "../ownership.ts";
import { type ReleaseRef, readOwner } from "../records.ts";

/** What the chart renders, and what exists under that name without being this release's. */
export interface Unowned {
  rendered: ChartObject;
  live: KubeObject;
  /** The chart changes its pod template. */
  restarts?: boolean;
  /** Another add-on of the stack lets go of it in this run. */
  handedOver?: boolean;
  /** The installed release that it is a part of, and the other stack that manages that release. */
  rival?: { release: ReleaseRef; stack?: string | undefined } | undefined;
}

const titleOf = ({ rendered, live }: Unowned): string => `${rendered.kind} ${refText(live.metadata)}`;

function judgeRestart(found: Unowned): Finding[] {
  const message = `${titleOf(found)} differs from the chart's, so adopting it restarts its pods by a rolling update.`;
  return found.restarts ? [notice("restart", message)] : [];
}

function judgeHolder(found: Unowned, owner: string): Finding[] {
  if (found.handedOver) return [];
  if (!found.rival) return checkOwner(titleOf(found), found.live.metadata.annotations?.[OWNER_ANNOTATION], owner);
  const { release, stack } = found.rival;
  const belongs = `${titleOf(found)} belongs to ${releaseId(release)}${stack ? ` of the Keelson stack ${stack}` : ""}`;
  return [refusal(`${belongs}. Manage that release instead, or uninstall it first.`, stack && OTHER_STACK)];
}

export function judgeAdoption(found: Unowned[], owner: string): Finding[] {
  const strangers = found.filter(({ handedOver, rival }) => !handedOver && !rival).map(titleOf);
  const message = `Objects of the chart exist without Helm's ownership marks: ${strangers.join(", ")}. Adopting them marks them and updates them in place; none is deleted.`;
  return [
    ...(strangers.length > 0 ? [refusal(message, "adopt-objects")] : []),
    ...found.flatMap((each) => [...judgeHolder(each, owner), ...judgeRestart(each)]),
  ];
}

export interface AddedObjects {
  owner: string;
  release: ReleaseRef;
  /** What the chart renders, and the release does not hold yet. */
  objects: ChartObject[];
  plan: ObjectPlan;
  restarts(object: ChartObject): boolean;
}

async function inspectOne(read: View, rendered: ChartObject, added: AddedObjects): Promise<Unowned[]> {
  const { owner, release, plan } = added;
  const live = await readObject(read, refOf(rendered, release.namespace));
  if (!live || (isOwnedByRelease(live, release) && !live.metadata.annotations?.[OWNER_ANNOTATION])) return [];
  const ref = { ...refOf(rendered, release.namespace), namespace: live.metadata.namespace };
  const holding = isOwnedByRelease(live, release) ? undefined : await releaseHolding(read, live, ref);
  const handedOver = plan.takesFrom(ref, releaseId(release), holding && releaseId(holding));
  if (!holding) return [{ rendered, live, handedOver, restarts: added.restarts(rendered) }];
  const stack = await readOwner(read, holding);
  return [{ rendered, live, handedOver, rival: { release: holding, stack: stack === owner ? undefined : stack } }];
}

/** The objects that Helm must be made to adopt. */
export async function inspectAdoption(
  read: View,
  added: AddedObjects,
): Promise<{ unowned: ObjectRef[]; findings: Finding[] }> {
  const { owner, release, objects } = added;
  const found = (await Promise.all(objects.map((object) => inspectOne(read, object, added)))).flat();
  const unowned = found.map(({ rendered: { apiVersion, kind }, live: { metadata } }): ObjectRef => {
    return { apiVersion, kind, name: metadata.name, namespace: metadata.namespace };
  });
  // Keelson creates the release's namespace first, so a chart that holds it too will find it there.
  const home = { apiVersion: "v1", kind: "Namespace", name: release.namespace };
  const holdsHome = objects.some(({ kind, metadata }) => kind === home.kind && metadata.name === home.name);
  if (holdsHome && !(await read.get(NAMESPACE, home))) unowned.push(home);
  return { unowned, findings: judgeAdoption(found, owner) };
}
