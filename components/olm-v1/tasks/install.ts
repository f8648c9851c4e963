// Writes the ClusterExtension, one exact version at a time. Pulumi's provider could neither wait between two versions,
// nor delete the object safely.
import { isDeepStrictEqual } from "node:util";
import { ADDON_ANNOTATION, KEEP_ANNOTATION, OWNER_ANNOTATION } from "../../addon/annotations.ts";
import { applyAllow, formatFinding } from "../../base/findings.ts";
import { counted } from "../../base/words.ts";
import { annotate } from "../../kube/lookup.ts";
import { Snapshot } from "../../kube/snapshot.ts";
import type { View } from "../../kube/view.ts";
import { explainUnready } from "../../wait/explain.ts";
import { defineTask, type Memory, type TaskInputs } from "../../wait/task.ts";
import { acting, failed, firstUnready, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import { policyPatch } from "../crds.ts";
import { judgeDeployments, judgeExtension } from "../health.ts";
import {
  CLUSTER_CATALOG,
  CLUSTER_EXTENSION,
  type ClusterExtension,
  crdsOf,
  deploymentsOf,
  installedVersion,
} from "../kinds.ts";
import type { Planned } from "../preflight/extension.ts";
import { decideSteps } from "../preflight/steps.ts";
import { FINALIZER, GUARD, immutableKeys, MIGRATING, type Steps, specFor, type Wanted } from "../rules/extension.ts";
import { isSameVersion } from "../rules/graph.ts";
import { failureOf, GRACE_MS, judgeCatalog, unhealthyCure } from "../rules/status.ts";
import { adoptCrds, judgeOlmV0, resolveConflict, retry } from "./conflicts.ts";
import { judgeCollected, judgeDeletion } from "./removal.ts";

type Inputs = Wanted & TaskInputs & { planned?: Planned | undefined };

export interface Installed {
  name: string;
  version: string;
}

/** A failure from before this run stands until the retry ends, and nothing shows that one is under way. */
const RETRY_GRACE_MS = 30_000;

/** The preflight's steps, or else the same decision from what the cluster shows now. */
async function stepsOf(inputs: Inputs, read: View, memory: Memory): Promise<Verdict<Steps>> {
  const known = inputs.planned?.steps ?? (memory.get("steps") as Steps | undefined);
  if (known) return ready(known);
  const awaited = memory.get("catalog") as string | undefined;
  const catalog = awaited ? judgeCatalog(awaited, await read.get(CLUSTER_CATALOG, { name: awaited })) : ready();
  if (catalog.state !== "ready") return catalog;

  const { steps, findings, awaits } = await decideSteps(new Snapshot(read.client), inputs, {
    coming: [],
    recheck: !!inputs.planned,
  });
  const refusals = findings
    .map((finding) => applyAllow(finding, inputs.allow))
    .filter(({ level }) => level === "refuse");
  if (refusals.length > 0) return failed(refusals.map(({ message }) => message).join("\n"));
  memory.set("catalog", awaits);
  if (!steps) return waiting(`ClusterCatalog ${awaits} is not served yet`);
  if (!inputs.planned) {
    memory.set("steps", steps);
    return ready(steps);
  }
  return acting(`ClusterCatalog ${steps.catalog} gives ${steps.versions.join(" -> ")}`, async () => {
    for (const finding of findings.filter(({ level }) => level === "warn"))
      console.log(formatFinding(inputs.label, finding));
    memory.set("steps", steps);
  });
}

/** Every CRD gets Helm's policy, not only those that the catalog says are dropped: its list may be incomplete. */
async function protectCrds(read: View, live: ClusterExtension, except: string[]): Promise<Verdict> {
  const due = (await crdsOf(read, live)).flatMap((crd) => {
    const annotations = policyPatch(crd, !except.includes(crd.metadata.name));
    return annotations ? [{ crd, annotations }] : [];
  });
  if (due.length === 0) return ready();
  return acting(`setting helm.sh/resource-policy on ${counted(due.length, "CRD")}`, (client) =>
    Promise.all(due.map(({ crd, annotations }) => annotate(client, crd, annotations))),
  );
}

/** For a step whose reads no watch serves. */
async function once(memory: Memory, key: string, step: () => Promise<Verdict>): Promise<Verdict> {
  const verdict = memory.has(key) ? ready() : await step();
  if (verdict.state === "ready") memory.set(key, true);
  return verdict;
}

function annotationsFor({ owner, label }: Inputs, steps: Steps, live?: ClusterExtension): Record<string, string> {
  const { [MIGRATING]: _, [KEEP_ANNOTATION]: __, ...others } = live?.metadata.annotations ?? {};
  const migrating = steps.migrates && !installedVersion(live) && { [MIGRATING]: "from OLM v0" };
  return { ...others, ...migrating, [OWNER_ANNOTATION]: owner, [ADDON_ANNOTATION]: label };
}

function create(inputs: Inputs, steps: Steps, read: View, memory: Memory): Promise<Verdict> {
  const [version = ""] = steps.versions;
  const object = {
    metadata: { name: inputs.name, annotations: annotationsFor(inputs, steps) },
    spec: specFor(inputs, steps.catalog, version),
  };
  return firstUnready(
    () => judgeCollected(read, inputs.name),
    async () => (steps.migrates ? ready() : adoptCrds(read, inputs, steps)),
    async () =>
      acting(`installing ${inputs.package} ${version}`, (client) =>
        client.create(CLUSTER_EXTENSION, object).then(() => memory.set("written", true)),
      ),
  );
}

/** Ready when the extension asks for `version`, and for all else that the stack does. */
function pin(inputs: Inputs, steps: Steps, live: ClusterExtension, version: string, memory: Memory): Verdict {
  const { resourceVersion, finalizers = [], annotations: before } = live.metadata;
  const installed = installedVersion(live);
  const upgrades = installed !== undefined && !isSameVersion(installed, version);
  const spec = specFor(inputs, steps.catalog, version, upgrades && steps.selfCertified, live.spec);
  const annotations = annotationsFor(inputs, steps, live);
  const changesSpec = !isDeepStrictEqual(spec, live.spec);
  if (!changesSpec && isDeepStrictEqual(annotations, before) && !finalizers.includes(FINALIZER)) return ready();
  const patch = [
    { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion },
    { op: "add", path: "/metadata/annotations", value: annotations },
    { op: "add", path: "/metadata/finalizers", value: finalizers.filter((each) => each !== FINALIZER) },
    { op: "add", path: "/spec", value: spec },
  ];
  const message = upgrades
    ? `upgrading ${inputs.package} from ${installed} to ${version}`
    : `updating ClusterExtension ${inputs.name}`;
  return acting(message, async (client) => {
    await client.patch(CLUSTER_EXTENSION, live.metadata, patch, { type: "json" });
    if (changesSpec) memory.set("written", true);
  });
}

/** An upgrade starts only from a version that runs. */
async function judgeHop(inputs: Inputs, live: ClusterExtension, isFirst: boolean, read: View): Promise<Verdict> {
  if (isFirst && inputs.allow.includes(GUARD.unhealthyUpgrade)) return ready();
  const health = await judgeDeployments(read, live);
  if (health.state === "ready") return health;
  const cure = unhealthyCure(installedVersion(live) ?? "");
  return {
    ...health,
    message: health.state === "failed" ? `${health.message}\n${cure}.` : `${health.message}. ${cure}`,
  };
}

async function judgeApplied(
  inputs: Inputs,
  steps: Steps,
  live: ClusterExtension,
  version: string,
  read: View,
  memory: Memory,
): Promise<Verdict> {
  const isOld = failureOf(live) !== undefined && !memory.has("written");
  const verdict =
    (await resolveConflict(read, inputs, steps, live, memory)) ??
    (await judgeExtension(read, live, isOld ? RETRY_GRACE_MS : GRACE_MS));
  const installed = installedVersion(live);
  return verdict.state === "ready" && !isSameVersion(installed, version)
    ? waiting(`OLM still reports ${installed}`)
    : verdict;
}

async function judgeSteps(
  inputs: Inputs,
  steps: Steps,
  read: View,
  memory: Memory,
): Promise<Verdict<Installed | undefined>> {
  const live = await read.get(CLUSTER_EXTENSION, inputs);
  if (!live) return create(inputs, steps, read, memory);
  const installed = installedVersion(live);
  const isWrong = !installed && Object.keys(immutableKeys(inputs, live)).length > 0;
  if (live.metadata.deletionTimestamp || isWrong) return judgeDeletion(read, live);

  const at = steps.versions.findIndex((each) => isSameVersion(each, installed));
  if (installed && at < 0)
    return failed(`${inputs.package} has moved to ${installed} since the preview. Run \`pulumi up\` again.`);
  const version = steps.versions[at + 1] ?? installed ?? "";
  const startsHop =
    installed &&
    !steps.selfCertified &&
    !isSameVersion(installed, version) &&
    !isSameVersion(live.spec.source.catalog.version, version);
  const prepared = await firstUnready(
    async () => (startsHop ? judgeHop(inputs, live, at === 0, read) : ready()),
    () =>
      once(memory, `protected for ${version}`, () =>
        protectCrds(read, live, isSameVersion(installed, version) ? [] : steps.deletes),
      ),
    async () => pin(inputs, steps, live, version, memory),
    async () =>
      (failureOf(live) && !memory.has("written") ? retry(live, memory, "at the start") : undefined) ?? ready(),
    async () => (steps.migrates ? judgeOlmV0(read, inputs, live) : ready()),
    async () => (isSameVersion(installed, version) ? ready() : adoptCrds(read, inputs, steps)),
  );
  if (prepared.state !== "ready") return prepared;

  const verdict = await judgeApplied(inputs, steps, live, version, read, memory);
  const isLastWait = version === steps.versions.at(-1) && (installed !== undefined || !steps.migrates);
  if (verdict.state === "waiting" && !inputs.wait && isLastWait)
    return { ...ready(undefined), warnings: [`Still pending, and wait is false: ${verdict.message}`] };
  if (verdict.state !== "ready") return verdict;
  // Now too, so that an upgrade by hand deletes none either.
  const kept = await protectCrds(read, live, []);
  return kept.state === "ready" ? { ...verdict, value: live.status?.install?.bundle } : kept;
}

/** Ends when the wanted version is applied and its Deployments have rolled out. Its result is the installed bundle. */
export const ExtensionInstall = defineTask<Wanted & { planned?: Planned | undefined }, Installed | undefined>({
  // `wait: false` spares only the last wait: each earlier version must be healthy before the next is asked for.
  mustFinish: true,
  async judge(inputs, read, memory) {
    const steps = await stepsOf(inputs, read, memory);
    return steps.state === "ready" ? judgeSteps(inputs, steps.value, read, memory) : steps;
  },
  async checkDrift({ name }, read) {
    const live = await read.get(CLUSTER_EXTENSION, { name });
    const verdict = live ? await judgeExtension(read, live) : waiting(`ClusterExtension ${name} does not exist`);
    return verdict.state === "ready" ? { ...verdict, value: live?.status?.install?.bundle } : verdict;
  },
  async explain({ name }, read) {
    const live = await read.get(CLUSTER_EXTENSION, { name });
    return live ? explainUnready(read, await deploymentsOf(read, live)) : [];
  },
});
