// What a release is to be: its chart, its values and its patches.
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Preflight } from "../../addon/cluster.ts";
import { newInstanceId } from "../../addon/instance.ts";
import type { Scope } from "../../addon/scope.ts";
import { messageOf } from "../../base/errors.ts";
import { refusal, warning } from "../../base/findings.ts";
import { isDeferred } from "../../base/secrets.ts";
import { mergeValues, revealed, someLeaf, type Values } from "../../base/values.ts";
import type { ObjectRef, Reader } from "../../kube/types.ts";
import { localChart } from "../chart.ts";
import type { ChartObject } from "../manifest.ts";
import { type ReleaseRecord, releaseId } from "../ownership.ts";
import { applyPatches } from "../patches.ts";
import { describeRevision, type LiveRelease, parseDescription } from "../records.ts";
import { type Rendering, renderWithHooks } from "../render.ts";
import { sameVersion } from "../rules/takeover.ts";
import {
  bareNameOf,
  type ChartSpec,
  type DefaultChart,
  ociDigestOf,
  type Patch,
  type ReleaseSpec,
  resolveChart,
} from "../schema.ts";
import { nullPaths, PASSES_NULLS, PATCH_NULLS } from "./nulls.ts";
import { quotedAsIn } from "./numbers.ts";

export interface ChartArgs {
  release: string;
  namespace: string;
  /** As the user stated it. */
  chart: ChartSpec;
  pinned?: DefaultChart;
  /** Keelson's own choices. They never change a release that is being adopted. */
  defaults?: Values | ((read: Reader) => Promise<Values>);
  /** All that the user stated. */
  values: Values;
  /** What follows from the stated values, and so counts as stated. It lies between the defaults and them. */
  implied?: () => Promise<Values>;
  /** Merged on top when the chart is rendered ahead, for charts that fail without `lookup`. */
  renderValues?: Values;
  /** Objects that a repair deletes before the release, so there is nothing to adopt. */
  replacing?: (read: Reader) => Promise<Omit<ObjectRef, "apiVersion">[]>;
  /** CRDs that the add-on applies itself in this run, before the release. */
  ownCrds?: () => Promise<ChartObject[]>;
  /** Objects whose deletion or restart the add-on carries out and announces itself. */
  announced?: (object: ChartObject) => boolean;
  /** What `helm rollback` would do, where it must never be advised. */
  rollbackHarm?: string;
  patches?: Patch[] | undefined;
  /** Unset: as Helm has it, created at an install and then left alone. */
  crds?: ReleaseSpec["crds"] | undefined;
  /** Unset: immediately. */
  postHooks?: ReleaseSpec["postHooks"] | undefined;
  /** Objects that another wait judges. */
  waitExcept?: string[] | undefined;
  onFailure?: ReleaseSpec["onFailure"] | undefined;
}

/** The chart that is to be installed. */
export interface ChartSource {
  chart: ChartSpec;
  name: string;
  version: string;
  /** Of a local chart's content, or of a remote one's address. After a `+` follows that of its patches. */
  digest: string;
}

const shortHash = (text: string): string => hash("sha256", text).slice(0, 12);

/** Whether the effect of nulls is patched into the rendered chart, since the provider would drop them. */
export function patchesNulls({ values }: ChartArgs, allow: readonly string[]): boolean {
  return !PASSES_NULLS && allow.includes(PATCH_NULLS) && nullPaths(values).length > 0;
}

export function sourceOf(args: ChartArgs, allow: readonly string[] = []): ChartSource {
  const chart = resolveChart(args.chart, args.pinned);
  const { name, version, digest } =
    chart.path === undefined
      ? {
          name: bareNameOf(chart),
          version: chart.version ?? ociDigestOf(chart)?.slice(0, 19) ?? "",
          digest: shortHash(`${chart.repo ?? ""} ${chart.name ?? ""}`),
        }
      : localChart(chart.path);
  const edits = [...(args.patches ?? []), ...(patchesNulls(args, allow) ? nullPaths(args.values) : [])];
  const patched = edits.length > 0 ? `+${shortHash(JSON.stringify(revealed(edits)))}` : "";
  return { chart, name, version, digest: digest + patched };
}

/** A description that no earlier run can have stored. It is the same in a preview and in its update, where it can be. */
export function forcingDescription(scope: Scope, source: ChartSource, live: LiveRelease | undefined): string {
  return describeRevision(scope.owner, source.digest, live ? live.uid.slice(0, 8) : newInstanceId());
}

/** Failures that no earlier step of the run can cure. */
const CERTAIN =
  /specifications of the schema|parse error|failed to pull chart|failed to load chart|requires kubeVersion|^its patches/;

/** Renders any chart under the release's name, without patches. It throws where that fails. */
export function renderAs(
  scope: Scope,
  args: ChartArgs,
  chart: ChartSpec,
  values: Values,
  more: Partial<Rendering> = {},
) {
  const { release, namespace, renderValues } = args;
  return renderWithHooks(scope, { release, namespace, chart, values: mergeValues(values, renderValues), ...more });
}

/** With the release's patches. Every preflight that asks gets the same answer, from one run of Kustomize. */
export function patched(scope: Scope, { patches = [], namespace }: ChartArgs, objects: ChartObject[]): ChartObject[] {
  const known = scope.cluster.shared(patched, () => new WeakMap<ChartObject[], ChartObject[]>());
  const result = known.get(objects) ?? applyPatches(objects, patches, namespace);
  known.set(objects, result);
  return result;
}

/** Renders with the given values and the release's patches; undefined, and a word why, where that cannot be done ahead. */
export function rendererFor(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  { chart, name, version }: ChartSource,
) {
  return async (values: Values, attempt?: number): Promise<ChartObject[] | undefined> => {
    if (someLeaf([values, chart], isDeferred)) return undefined;
    try {
      return patched(scope, args, (await renderAs(scope, args, chart, values, { attempt })).objects);
    } catch (error) {
      const reason = messageOf(error);
      const cure = reason.startsWith("its patches") ? "Correct patches." : "Correct chart or values.";
      preflight.report(
        CERTAIN.test(reason)
          ? refusal(`Chart ${name} ${version} cannot be installed: ${reason}\n${cure}`)
          : warning(
              `Chart ${name} ${version} could not be rendered ahead, so its objects are unchecked and Helm may fail: ${reason}`,
            ),
      );
      return undefined;
    }
  };
}

export function exceptedIn(scope: Scope, args: ChartArgs): string[] | undefined {
  return args.waitExcept ?? scope.spec.waitExcept;
}

export function recordOf(scope: Scope, { namespace, release: name }: ChartArgs): ReleaseRecord {
  const { key: addon, keep, deletesData } = scope;
  const release = { namespace, name };
  return { type: "release", id: releaseId(release), addon, keep, deletesData, release };
}

/** Whether Keelson made this revision from the same chart and values, so that its objects need no rendering. */
export function isInstalledFrom(live: LiveRelease, source: ChartSource, values: Values): boolean {
  return (
    live.status === "deployed" &&
    parseDescription(live.description)?.digest === source.digest &&
    (ociDigestOf(source.chart) !== undefined || sameVersion(live.chartVersion, source.version)) &&
    isDeepStrictEqual(revealed(quotedAsIn(values, live.values)), live.values)
  );
}
