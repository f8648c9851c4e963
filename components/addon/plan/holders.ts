import type { Finding } from "../../base/findings.ts";
import type { Values } from "../../base/values.ts";
import type { Client } from "../../kube/client.ts";
import type { ObjectRef } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import type { Verdict } from "../../wait/verdict.ts";
import type { Declaration, ObjectPlan } from "./plan.ts";

/** A resource of the last checkpoint. The config no longer tells of an add-on that was removed. */
export interface StoredResource {
  urn: string;
  type: string;
  outputs: Values;
}

const TASK = "pulumi-nodejs:dynamic/keelson/";

export const nameOf = (urn: string): string => urn.split("::").slice(3).join("::");

export function tasksOf(resources: StoredResource[], kind: string): StoredResource[] {
  return resources.filter(({ type }) => type === TASK + kind);
}

/** All that it takes to judge a holder's removal without its config. DestroyGuard stores these in the state. */
export interface HolderRecord {
  type: string;
  /** The same before and after a run, and fit for messages. */
  id: string;
  addon: string;
  keep: boolean;
  deletesData: boolean;
  /** The config says to keep it, and the state to delete it. */
  keptWhileDisabled?: boolean;
  /** The task that would check its deletion is missing from the state, so `guard` must run instead. */
  unguarded?: boolean;
}

export interface Removal {
  owner: string;
  plan: ObjectPlan;
  /** The ids of the holders that stay in the stack. */
  staying: string[];
}

/** How one type of holder is found in the state, and judged when it leaves the stack. */
export interface HolderType<Record extends HolderRecord = HolderRecord> {
  type: string;
  storedIn(resources: StoredResource[]): Record[];
  declareRemoval(read: View, owner: string, record: Record): Promise<Declaration>;
  /** What there is to say beside the fates of its objects. */
  inspectRemoval?(read: View, record: Record, removal: Removal): Promise<Finding[]>;
  /** The objects on which `keelson/keep` keeps the whole holder. Default: all that it holds. */
  keepers?(read: View, record: Record): Promise<ObjectRef[]>;
  guard?(client: Client, owner: string, record: Record): Promise<Verdict>;
}
