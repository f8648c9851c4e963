import { type ResolvedRef, readObject, resolveRefs } from "../../kube/lookup.ts";
import { type KubeObject, type ObjectRef, objectId } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { DIGEST_ANNOTATION, KEEP_ANNOTATION } from "../annotations.ts";
import type { StatedObject } from "../dry-run/changes.ts";
import { dataIn } from "./data.ts";
import {
  droppedBy,
  type Holder,
  type Holding,
  type Loss,
  type Observed,
  type PlannedObject,
  type Use,
} from "./fates.ts";

/** What a holder tells the plan. */
export interface Declaration {
  holder: Holder;
  before: ObjectRef[];
  after: ObjectRef[];
  losses?: Loss[];
  /** The objects that it creates or changes in this run. Unset where that cannot be told ahead. */
  writes?: StatedObject[] | undefined;
  /** What this kind of holder's marks say of a live object that it lets go of. */
  readOwnership(read: View, live: KubeObject, ref: ResolvedRef): Promise<Omit<Observed, "data">>;
}

/** Undefined when the object is gone. */
export async function observe(
  read: View,
  ref: ResolvedRef,
  readOwnership: Declaration["readOwnership"],
): Promise<(Observed & { live: KubeObject }) | undefined> {
  const live = await readObject(read, ref);
  if (!live) return undefined;
  const [marks, data] = await Promise.all([readOwnership(read, live, ref), dataIn(read, ref, live)]);
  const { [KEEP_ANNOTATION]: kept, [DIGEST_ANNOTATION]: digest } = live.metadata.annotations ?? {};
  return { live, data, ...marks, keptBecause: marks.keptBecause ?? kept, inBulk: digest !== undefined };
}

/** Only objects that the holder lets go of are read, so a stack at rest pays nothing for the plan. */
export async function readHolding(
  read: View,
  { holder, losses, writes, readOwnership, ...lists }: Declaration,
): Promise<Holding> {
  const [before, after] = await Promise.all([
    resolveRefs(read.client, lists.before),
    resolveRefs(read.client, lists.after),
  ]);
  const observed = new Map<string, Observed>();
  await Promise.all(
    droppedBy({ before, after }).map(async (ref) => {
      const found = await observe(read, ref, readOwnership);
      if (found) observed.set(objectId(ref), found);
    }),
  );
  return { holder, before, after, observed, losses, writes };
}

/** A run's table of objects. */
export class ObjectPlan {
  readonly rows: PlannedObject[];
  readonly #byObject: Map<string, PlannedObject[]>;
  /** The objects that the run is known to create or change. */
  readonly writes: StatedObject[];
  readonly #byAddon: Map<string, Holding[]>;
  readonly #namespaces: Set<string>;

  constructor(rows: PlannedObject[], holdings: Holding[] = [], uses: Use[] = []) {
    this.rows = rows;
    this.#byObject = Map.groupBy(rows, ({ ref }) => objectId(ref));
    this.writes = holdings.flatMap(({ writes = [] }) => writes);
    this.#byAddon = Map.groupBy(holdings, ({ holder }) => holder.addon);
    const listed = [...holdings.flatMap(({ after }) => after), ...uses.map(({ ref }) => ref)];
    this.#namespaces = new Set(listed.filter(({ kind }) => /^(Namespace|Project)$/.test(kind)).map(({ name }) => name));
  }

  /** What an add-on creates or changes. Undefined where that cannot be told ahead. */
  writesOf(addon: string): StatedObject[] | undefined {
    const holdings = this.#byAddon.get(addon)?.filter(({ writes, after }) => writes || after.length > 0) ?? [];
    const isKnown = holdings.length > 0 && holdings.every(({ writes }) => writes);
    return isKnown ? holdings.flatMap(({ writes = [] }) => writes) : undefined;
  }

  /** Whether the run creates this namespace where it is missing. */
  brings(namespace: string): boolean {
    return this.#namespaces.has(namespace);
  }

  /** A row for each holder of the object. The reference must name no namespace for a kind that has none. */
  of(ref: ObjectRef): PlannedObject[] {
    return this.#byObject.get(objectId(ref)) ?? [];
  }

  /** Whether `heir` gets the object from another holder in the stack. A release that is kept goes on holding its objects. */
  takesFrom(ref: ObjectRef, heir: string, release?: string): boolean {
    return this.of(ref).some(
      ({ fate, before, after }) =>
        fate === "handed over" &&
        after?.id === heir &&
        (release === undefined || (before?.id === release && !(before.route === "uninstall" && before.keep))),
    );
  }

  /** The objects that a holder lets go of. */
  droppedBy(holderId: string): PlannedObject[] {
    return this.rows.filter(({ before, after }) => before?.id === holderId && after?.id !== holderId);
  }
}
