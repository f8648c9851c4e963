// One table for a run: every object that an add-on holds or held, and what becomes of it. The guards, the preview and
// the moment of deletion all decide by these functions.
import type { ResolvedRef } from "../../kube/lookup.ts";
import { groupKindOf, objectId } from "../../kube/types.ts";
import type { StatedObject } from "../dry-run/changes.ts";

/** What holds objects: a Helm release, an operator, or an add-on that lists them. */
export interface Holder {
  /** The same before and after a run, and fit for messages. */
  id: string;
  /** The config key. */
  addon: string;
  /** How it lets go of an object in this run: Helm upgrades or uninstalls it, or Keelson prunes. */
  route: "upgrade" | "uninstall" | "prune";
  /** `onRemove: keep`. */
  keep: boolean;
  /** `onRemove: delete` is spelled out, or `delete-data` is allowed. */
  deletesData: boolean;
  /** It may be retained after all, so its uninstall is not refused ahead. */
  mayKeep?: boolean | undefined;
  /** It stands for whichever add-ons listed its objects, so a move to an add-on that lists them is no news. */
  nameless?: boolean;
}

/** What the cluster says of an object that its holder lets go of. */
export interface Observed {
  /** Who holds it now, if that is someone else. */
  takenBy?: string | undefined;
  /** Why someone has asked for it to be kept. */
  keptBecause?: string | undefined;
  /** Why deleting it would delete data. */
  data?: string | undefined;
  /** It was applied in bulk, so no step of Pulumi's shows it go. */
  inBulk?: boolean | undefined;
}

/** Data that a change to a listed object would delete. It cannot be kept, so the change is refused or allowed. */
export interface Loss {
  ref: ResolvedRef;
  fate: "replaced" | "deleted";
  cause: string;
}

export interface Holding {
  holder: Holder;
  before: ResolvedRef[];
  after: ResolvedRef[];
  /** By object id, for those of `before` that are not in `after`. One that no longer exists has no entry. */
  observed: Map<string, Observed>;
  losses?: Loss[];
  writes?: StatedObject[] | undefined;
}

/** An object that an add-on needs without holding it: one that it patches, or its namespace. */
export interface Use {
  ref: ResolvedRef;
  addon: string;
}

export type Fate = "created" | "stays" | "replaced" | "handed over" | "kept" | "deleted";

export interface Outcome {
  fate: Fate;
  /** Who takes it, why it is kept, or what data goes with it. */
  reason?: string | undefined;
  /** The fate would delete data unasked, so the run must not go ahead. */
  refused?: boolean;
}

export interface PlannedObject extends Outcome, Pick<Observed, "inBulk"> {
  ref: ResolvedRef;
  before?: Holder | undefined;
  after?: Holder | undefined;
  /** Nothing on the live object says that it is to be kept, so the plan has to tell the deletion. */
  needed?: boolean;
}

export const CRD_KIND = "CustomResourceDefinition.apiextensions.k8s.io";

export function fateOf(holder: Holder, ref: ResolvedRef, { takenBy, keptBecause, data }: Observed): Outcome {
  if (takenBy) return { fate: "handed over", reason: takenBy };
  if (holder.keep && holder.route !== "upgrade") return { fate: "kept", reason: "onRemove is keep" };
  if (keptBecause) return { fate: "kept", reason: keptBecause };
  if (!data || holder.deletesData) return { fate: "deleted", reason: data };
  // A chart that stops rendering data is mostly a slip in its values, and CRDs without their controller strand finalizers.
  const refused = holder.route === "upgrade" || (holder.route === "uninstall" && groupKindOf(ref) === CRD_KIND);
  return { fate: refused ? "deleted" : "kept", reason: data, refused };
}

/** The objects that a holder lets go of. */
export function droppedBy({ before, after }: Pick<Holding, "before" | "after">): ResolvedRef[] {
  const staying = new Set(after.map(objectId));
  return before.filter((ref) => !staying.has(objectId(ref)));
}

function listedRows({ holder, before, after, losses = [] }: Holding): PlannedObject[] {
  const held = new Set(before.map(objectId));
  const lost = new Set(losses.map(({ ref }) => objectId(ref)));
  const rows = after
    .filter((ref) => !lost.has(objectId(ref)))
    .map((ref): PlannedObject => {
      return held.has(objectId(ref))
        ? { ref, before: holder, after: holder, fate: "stays" }
        : { ref, after: holder, fate: "created" };
    });
  const refused = !holder.deletesData;
  return [
    ...rows,
    ...losses.map(({ ref, fate, cause }) => ({ ref, before: holder, after: holder, fate, reason: cause, refused })),
  ];
}

function keptFor(row: PlannedObject, reason: string): PlannedObject {
  return { ...row, fate: "kept", reason, refused: false, needed: true };
}

/** A Namespace takes its objects with it, and a CRD its custom resources. */
function spareContainers(rows: PlannedObject[], uses: Use[]): PlannedObject[] {
  const surviving = rows
    .filter(({ fate, refused }) => fate !== "deleted" || refused)
    .map(({ ref, after, before }) => ({ ref, addon: (after ?? before)?.addon }));
  const contents = new Map<string, string | undefined>();
  for (const { ref, addon } of [...surviving, ...uses]) {
    if (ref.namespace) contents.set(`Namespace ${ref.namespace}`, addon);
    if (ref.crd) contents.set(`${CRD_KIND} ${ref.crd}`, addon);
  }
  return rows.map((row) => {
    const addon = row.fate === "deleted" && !row.after && contents.get(objectId(row.ref));
    return addon ? keptFor(row, `objects of ${addon} would go with it`) : row;
  });
}

/** An object that two holders list or held has a row for each. */
export function planObjects(holdings: Holding[], uses: Use[]): PlannedObject[] {
  const listed = holdings.flatMap(listedRows);
  const heirs = new Map(listed.map(({ ref, after }) => [objectId(ref), after]));
  const users = new Map(uses.map(({ ref, addon }) => [objectId(ref), addon]));
  const dropped = holdings.flatMap((holding) =>
    droppedBy(holding).flatMap((ref): PlannedObject[] => {
      const id = objectId(ref);
      const [observed, heir, user] = [holding.observed.get(id), heirs.get(id), users.get(id)];
      if (!observed) return [];
      if (heir) return [{ ref, before: holding.holder, after: heir, fate: "handed over", reason: heir.addon }];
      const outcome = fateOf(holding.holder, ref, observed);
      const row = { ref, before: holding.holder, ...outcome, ...(observed.inBulk && { inBulk: true }) };
      return [row.fate === "deleted" && user ? keptFor(row, `${user} still uses it`) : row];
    }),
  );
  const inherited = new Set(dropped.filter(({ after }) => after).map(({ ref }) => objectId(ref)));
  const isInherited = ({ ref, fate, after }: PlannedObject): boolean =>
    fate === "created" && inherited.has(objectId(ref)) && heirs.get(objectId(ref)) === after;
  return spareContainers([...listed.filter((row) => !isInherited(row)), ...dropped], uses);
}
