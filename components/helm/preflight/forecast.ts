// Pulumi's preview shows a release's inputs. This says what they do to its objects and its pods.
import type { Finding } from "../../base/findings.ts";
import { masked, type Values } from "../../base/values.ts";
import { POD, workloadKind } from "../../kube/kinds.ts";
import type { ObjectRef } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import type { ChartObject } from "../manifest.ts";
import { objectKey, refOf } from "../ownership.ts";
import { type LiveRelease, parseDescription, type ReleaseRef, readRelease } from "../records.ts";
import { configured, diffRelease, type ObjectChange, type ReleaseDiff } from "../rules/forecast-diff.ts";
import { forecastRestart } from "../rules/forecast-restarts.ts";
import { describeInstall, describeUpgrade } from "../rules/forecast-text.ts";
import type { ChartSpec } from "../schema.ts";

export interface Upcoming {
  release: ReleaseRef;
  source: { chart: ChartSpec; name: string; version: string; digest: string };
  values: Values;
  /** What else may hold secrets that reach the objects. */
  secrets?: unknown;
  /** With the release's patches. */
  objects: ChartObject[];
  /** The chart may render other objects in the upgrade than ahead of it. */
  looksUp: boolean;
  announced?: ((object: ChartObject) => boolean) | undefined;
  replacing?: ((read: View) => Promise<Omit<ObjectRef, "apiVersion">[]>) | undefined;
  /** The same rendering once more. Undefined, as in the next, where it fails. */
  renderAgain(): Promise<ChartObject[] | undefined>;
  /** The chart and the values of that revision, where they can still be had. */
  renderInstalled(live: LiveRelease): Promise<ChartObject[] | undefined>;
}

export async function diffAgainst(upcoming: Upcoming, live: LiveRelease): Promise<ReleaseDiff> {
  const { objects: wanted, release, looksUp } = upcoming;
  const plain = diffRelease({ live: live.objects, wanted, again: wanted }, release.namespace);
  if (plain.added.length + plain.dropped.length === 0 && plain.staying.every(({ fields }) => fields.length === 0))
    return plain;
  // Without one of these the forecast only says more than it needs to.
  const [again = wanted, baseline] = await Promise.all([
    upcoming.renderAgain(),
    looksUp ? upcoming.renderInstalled(live) : undefined,
  ]);
  const diff = diffRelease({ live: live.objects, wanted, again, baseline }, release.namespace);
  if (looksUp) return diff;
  // A chart that cannot look anything up cannot keep what it generates, so every difference is real.
  const staying = diff.staying.map((change) => ({
    ...change,
    expected: change.wanted,
    fields: change.fields.map((field) => ({ ...field, cause: "config" as const })),
  }));
  return { ...plain, staying };
}

/** The fields of an object that the last upgrade changed. They show whether the chart keeps what it generates. */
async function lastChangedIn(read: View, live: LiveRelease, object: ChartObject): Promise<string[] | undefined> {
  const earlier = await readRelease(read, live, live.revision - 1);
  const key = objectKey(object, live.namespace);
  const before = earlier?.objects.filter((other) => objectKey(other, live.namespace) === key) ?? [];
  const [change] = diffRelease({ live: before, wanted: [object], again: [object] }, live.namespace).staying;
  return change?.fields.map(({ path }) => path);
}

async function restartsOf(read: View, live: LiveRelease, staying: ObjectChange[]): Promise<Finding[]> {
  const settingsChange = staying.some(
    (change) => /^(ConfigMap|Secret)$/.test(change.wanted.kind) && configured(change).length > 0,
  );
  const foreign = !parseDescription(live.description);
  const findings = staying.map(async (change) => {
    const kind = workloadKind(change.wanted);
    const running = kind && (await read.get(kind, refOf(change.wanted, live.namespace)));
    if (!running) return [];
    const query = { namespace: running.metadata.namespace, labels: running.spec.selector.matchLabels };
    const computed = change.fields.some(({ cause }) => cause !== "config");
    const [pods, lastChanged] = await Promise.all([
      read.list(POD, query),
      computed ? lastChangedIn(read, live, change.live) : undefined,
    ]);
    return forecastRestart({ ...change, running, pods, lastChanged, settingsChange, foreign });
  });
  return (await Promise.all(findings)).flat();
}

/** `installed.diff.dropped` holds only what the upgrade really deletes. */
export async function forecastRelease(
  read: View,
  { release, source, values, objects, announced, secrets }: Upcoming,
  installed?: { live: LiveRelease; diff: ReleaseDiff },
): Promise<Finding[]> {
  const { live, diff } = installed ?? {};
  const move = {
    release,
    from: live && { name: live.chartName, version: live.chartVersion },
    to: source,
    values: { values, secrets },
  };
  const leftToHelm = diff?.staying.filter(({ wanted }) => !announced?.(wanted)) ?? [];
  const findings =
    live && diff
      ? [describeUpgrade(move, diff), ...(await restartsOf(read, live, leftToHelm))]
      : [describeInstall(move, objects)];
  // A chart may put a secret into the name of an object or of a field.
  return findings.map((finding) => ({ ...finding, message: masked(finding.message, move.values) }));
}
