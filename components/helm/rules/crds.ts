// What becomes of the CRDs in a chart's crds/ folder. Helm itself creates them at an install, and never again.
import { coerce, lt } from "semver";
import { type FieldChange, shortPath } from "../../addon/dry-run/changes.ts";
import { type Finding, notice, refusal, warning } from "../../base/findings.ts";
import { isMap, valueAt } from "../../base/values.ts";
import { counted, some } from "../../base/words.ts";
import type { Crd } from "../../kube/kinds.ts";

export const SHARED_CRDS = "shared-crds";

export interface ChartCrd {
  wanted: Crd;
  live?: Crd | undefined;
  changes: FieldChange[];
  /** Why the API server would not take it. */
  rejection?: string | undefined;
  /** The add-on, release or operator that manages it as one of its objects. */
  holder?: string | undefined;
  /** Another release that has it in its crds/ folder. */
  sharedWith?: string | undefined;
}

export interface CrdRun {
  /** `Helm release namespace/name`. */
  title: string;
  mode: "upgrade" | "create";
  /** The chart itself goes back to an earlier version. */
  goesBack: boolean;
}

const VERSION_KEY = /\/(bundle-)?version$/;

/** Such as Gateway API's bundle-version. A generator's version says nothing of the CRD's. */
function versionsOf(live: Crd, wanted: Crd): [string, string] | undefined {
  const marksOf = ({ metadata }: Crd) => ({ ...metadata.labels, ...metadata.annotations });
  const [before, after] = [marksOf(live), marksOf(wanted)];
  const key = Object.keys(after).find(
    (one) => VERSION_KEY.test(one) && !one.includes("kubebuilder") && coerce(before[one]) && coerce(after[one]),
  );
  return key ? [String(before[key]), String(after[key])] : undefined;
}

export function isOlder(version: string, than: string): boolean {
  const [a, b] = [coerce(version), coerce(than)];
  return a !== null && b !== null && lt(a, b);
}

function fieldsOf(schema: unknown, path: string): string[] {
  if (!isMap(schema)) return [];
  const properties = Object.entries(isMap(schema.properties) ? schema.properties : {});
  return [
    ...properties.flatMap(([name, inner]) => [`${path}.${name}`, ...fieldsOf(inner, `${path}.${name}`)]),
    ...fieldsOf(schema.items ?? schema.additionalProperties, path),
  ];
}

const servedBy = ({ spec }: Crd): string[] =>
  spec.versions
    .filter(({ served }) => served)
    .flatMap((version) => [version.name, ...fieldsOf(valueAt(version, ["schema", "openAPIV3Schema"]), version.name)]);

/** Why `wanted` is older than `live`. Lost fields count only where someone else may rely on them. */
export function whyDowngrade(live: Crd, wanted: Crd, isShared: boolean): string | undefined {
  const [before = "", after = ""] = versionsOf(live, wanted) ?? [];
  if (isOlder(after, before)) return `the cluster has ${before} and the chart ${after}`;
  if (isOlder(before, after) || !isShared) return undefined;
  const kept = new Set(servedBy(wanted));
  const lost = servedBy(live).filter((field) => !kept.has(field));
  return lost.length > 0 ? `the chart's lacks ${some(lost, 3)}` : undefined;
}

function droppedVersions({ live, wanted }: ChartCrd): string[] {
  const stored = (valueAt(live, ["status", "storedVersions"]) ?? []) as string[];
  return stored.filter((version) => !wanted.spec.versions.some(({ name }) => name === version));
}

function changeText({ changes }: ChartCrd): string {
  const texts = changes.map(({ path, before, after }) => {
    if (/(?<!properties)\.description$/.test(path)) return "descriptions";
    return shortPath(path) + (before === undefined ? " added" : after === undefined ? " removed" : "");
  });
  return some([...new Set(texts)], 4);
}

type Fate = { fate: "current" | "created" | "upgraded" | "outdated"; finding?: Finding };

function fateOf(crd: ChartCrd, { title, mode, goesBack }: CrdRun): Fate {
  const { wanted, live, changes, holder, sharedWith, rejection } = crd;
  const { name } = wanted.metadata;
  const rejected = rejection
    ? refusal(
        `The API server would reject CRD ${name} of ${title}: ${rejection}. Use another chart version, or crds: skip.`,
      )
    : undefined;
  if (!live) return holder ? { fate: "current" } : { fate: "created", finding: rejected };
  if (!changes.some(({ path }) => path.startsWith("spec.") || (mode === "upgrade" && !holder)))
    return { fate: "current" };
  const other = holder ?? sharedWith;
  const downgrade = other || !goesBack ? whyDowngrade(live, wanted, other !== undefined) : undefined;
  if (downgrade) {
    const message =
      `${title} would downgrade CRD ${name}${other ? ` of ${other}` : ""}: ${downgrade}. Use a newer chart, or crds: create. ` +
      `With ${SHARED_CRDS} allowed, this CRD is left as it is and the chart's others are upgraded.`;
    return { fate: "current", finding: mode === "upgrade" ? refusal(message, SHARED_CRDS) : undefined };
  }
  if (holder) {
    const message = `CRD ${name} differs from the one in the chart of ${title}: ${changeText(crd)}. It belongs to ${holder}, so upgrade it there.`;
    return { fate: "outdated", finding: warning(message) };
  }
  if (mode === "create") return { fate: "outdated" };
  const dropped = droppedVersions(crd);
  if (dropped.length === 0) return { fate: "upgraded", finding: rejected };
  const message =
    `The chart of ${title} drops ${dropped.join(", ")} from CRD ${name}, and objects may still be stored in that version. ` +
    `With a chart that has both versions, rewrite them (kubectl get ${name} -A -o json | kubectl replace -f -) ` +
    "and take the old one out of the CRD's status.storedVersions.";
  return { fate: "upgraded", finding: refusal(message) };
}

export function judgeCrds(crds: ChartCrd[], run: CrdRun) {
  const judged = crds.map((crd) => ({ ...crd, ...fateOf(crd, run) }));
  const { created = [], upgraded = [], outdated = [] } = Object.groupBy(judged, ({ fate }) => fate);
  const lineOf = (crd: ChartCrd) =>
    crd.live ? `~ ${crd.wanted.metadata.name}: ${changeText(crd)}` : `+ ${crd.wanted.metadata.name}`;
  const listing = (headline: string, list: ChartCrd[]) => [headline, ...list.map(lineOf)].join("\n  ");
  const applied = [...upgraded, ...created];
  const unapplied = outdated.filter(({ holder }) => !holder);
  const findings = [
    ...judged.map(({ finding }) => finding),
    applied.length > 0 &&
      notice(
        "crd",
        listing(`${run.title} applies ${counted(applied.length, "CRD")} of the chart's crds/ folder.`, applied),
      ),
    unapplied.length > 0 &&
      warning(
        listing(
          `${run.title} leaves ${counted(unapplied.length, "CRD")} of the chart's crds/ folder outdated, so the API server drops the fields that are new. ` +
            "Set crds: upgrade to apply the chart's, or crds: skip if you manage them elsewhere.",
          unapplied,
        ),
      ),
  ];
  return { created, upgraded, outdated, findings: findings.filter((finding) => !!finding) };
}
