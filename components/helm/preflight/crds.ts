// Compares a chart's crds/ folder with the cluster.
import { annotatedHolder } from "../../addon/annotations.ts";
import type { Preflight } from "../../addon/cluster.ts";
import { dryRun } from "../../addon/dry-run/request.ts";
import { type StoredResource, tasksOf } from "../../addon/plan/holders.ts";
import type { ObjectPlan } from "../../addon/plan/plan.ts";
import type { Scope } from "../../addon/scope.ts";
import type { Values } from "../../base/values.ts";
import { CRD, type Crd } from "../../kube/kinds.ts";
import type { View } from "../../kube/view.ts";
import type { ChartObject } from "../manifest.ts";
import { annotatedRelease, releaseId } from "../ownership.ts";
import type { LiveRelease, ReleaseRef } from "../records.ts";
import { type ChartCrd, isOlder, judgeCrds } from "../rules/crds.ts";
import { packCrds } from "../tasks/crds.ts";
import type { ChartArgs, ChartSource } from "./release.ts";
import { renderCrdFolder } from "./upcoming.ts";

/** What the state remembers, so that a release at rest needs no rendering. */
export interface CrdSummary {
  mode: "upgrade" | "create";
  names: string[];
  outdated: boolean;
}

/** By release id. */
function storedCrds(resources: StoredResource[]): Map<string, CrdSummary | undefined> {
  return new Map(
    tasksOf(resources, "helm:Groundwork").map(({ outputs }) => [
      releaseId(outputs.release as ReleaseRef),
      outputs.crds as CrdSummary | undefined,
    ]),
  );
}

/** Whether the last run left the CRDs as this mode wants them, and none has been deleted since. */
async function areSettled(read: View, summary: CrdSummary | undefined, mode: string): Promise<boolean> {
  if (summary?.mode !== mode || summary.outdated) return false;
  const live = await Promise.all(summary.names.map((name) => read.get({ ...CRD, metadataOnly: true }, { name })));
  return live.every(Boolean);
}

function markedHolder(live: Crd, release: ReleaseRef, owner: string): string | undefined {
  const named = annotatedRelease(live);
  const operator = Object.keys(live.metadata.labels ?? {}).find((key) => key.startsWith("operators.coreos.com/"));
  if (named && releaseId(named) !== releaseId(release)) return releaseId(named);
  return annotatedHolder(live, owner) ?? (operator && `the operator ${operator.split("/")[1]}`);
}

async function compareCrds(
  read: View,
  crds: ChartObject[],
  { release, owner, stored }: { release: ReleaseRef; owner: string; stored: Map<string, CrdSummary | undefined> },
): Promise<ChartCrd[]> {
  const writes = crds.map(({ apiVersion, kind, metadata: { name, labels, annotations }, spec }) => ({
    object: { apiVersion, kind, metadata: { name, labels, annotations }, spec },
  }));
  const answers = await dryRun(read, writes, { method: "merge" });
  return answers.map(({ object, live, changes, rejection }) => ({
    wanted: object as Crd,
    live: live as Crd | undefined,
    changes,
    rejection: rejection?.message,
    holder: live && markedHolder(live as Crd, release, owner),
    sharedWith: [...stored].find(
      ([id, summary]) => id !== releaseId(release) && summary?.names.includes(object.metadata.name),
    )?.[0],
  }));
}

/** With the add-ons that list a CRD in this run, and may not have marked it yet. */
function withHolders(crds: ChartCrd[], plan: ObjectPlan): ChartCrd[] {
  return crds.map((crd) => {
    const rows = plan.of({ apiVersion: CRD.apiVersion, kind: CRD.kind, name: crd.wanted.metadata.name });
    return { ...crd, holder: rows.find(({ after }) => after)?.after?.addon ?? crd.holder };
  });
}

export interface InspectedCrds {
  /** The CRDs that are applied before Helm writes the release's objects. */
  writes: ChartObject[];
  /** The `Kind.group` of those that stay older than the chart's. */
  outdated: string[];
  /** Reports, once the plan tells who else lists a CRD. `packed` is what Keelson applies itself. */
  settle(plan: ObjectPlan): { summary?: CrdSummary | undefined; packed?: string | undefined };
}

export async function inspectCrds(
  preflight: Preflight,
  scope: Scope,
  args: ChartArgs,
  {
    source,
    values,
    live,
    atRest,
    installs,
  }: { source: ChartSource; values: Values; live?: LiveRelease | undefined; atRest: boolean; installs: boolean },
): Promise<InspectedCrds> {
  const { crds: mode = "create" } = args;
  const release = { namespace: args.namespace, name: args.release };
  const nothing = (summary?: CrdSummary) => ({ writes: [], outdated: [], settle: () => ({ summary }) });
  if (args.ownCrds) return { ...nothing(), writes: await args.ownCrds() };
  if (mode === "skip" || (args.crds === undefined && !installs)) return nothing();
  const state = await scope.cluster.state;
  const stored = scope.cluster.shared(storedCrds, () => storedCrds(state));
  const last = stored.get(releaseId(release));
  if (atRest && (await areSettled(preflight, last, mode))) return nothing(last);
  const wanted = await renderCrdFolder(scope, args, source, values);
  if (!wanted) return nothing();
  if (args.crds === undefined) return { ...nothing(), writes: wanted };

  const crds = await compareCrds(preflight, wanted, { release, owner: scope.owner, stored });
  const run = { title: releaseId(release), mode, goesBack: isOlder(source.version, live?.chartVersion ?? "") };
  const ahead = judgeCrds(crds, run);
  return {
    writes: [...ahead.created, ...ahead.upgraded].map((crd) => crd.wanted as unknown as ChartObject),
    outdated: ahead.outdated.map(({ wanted: { spec } }) => `${spec.names.kind}.${spec.group}`),
    settle(plan) {
      const { created, upgraded, outdated, findings } = judgeCrds(withHolders(crds, plan), run);
      preflight.report(...findings);
      // An install creates the missing ones itself.
      const due = [...upgraded, ...(installs ? [] : created)];
      const summary = { mode, names: wanted.map(({ metadata }) => metadata.name), outdated: outdated.length > 0 };
      return { summary, packed: due.length > 0 ? packCrds(due) : undefined };
    },
  };
}
