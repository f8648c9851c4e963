// Pulumi's preview shows a release's inputs. This says what they do to its objects and its pods.
import { KeelsonError } from "../../base/errors.ts";
import type { Finding } from "../../base/findings.ts";
import { masked, type Values } from "../../base/values.ts";
import { POD, workloadKind } from "../../kube/kinds.ts";
import type { ObjectRef } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { objectKey, refOf } from "../ownership.ts";
import { type ChartObject, type LiveRelease, parseDescription, type ReleaseRef, readRelease } from "../records.ts";
import { configured, diffRelease, type ObjectChange, type ReleaseDiff } from "../rules/forecast-diff.ts";
import { forecastRestart } from "../rules/forecast-restarts.ts";
import { describeInstall, describeUpgrade } from "../rules/forecast-text.ts";
import { sameVersion } from "../rules/takeover.ts";
import type { ChartSpec } from "../schema.ts";

export interface Upcoming {
  release: ReleaseRef;
  source: { chart: ChartSpec; name: string; version: string; digest: string };
  values: Values;
  /** What `render` gave for the source and the values. */
  objects: ChartObject[];
  announced?: ((object: ChartObject) => boolean) | undefined;
  replacing?: ((read: View) => Promise<Omit<ObjectRef, "apiVersion">[]>) | undefined;
  render(chart: ChartSpec, values: Values, attempt?: number): Promise<ChartObject[]>;
}

/** The installed chart, where it can still be had. */
function installedChart({ source }: Upcoming, live: LiveRelease): ChartSpec | undefined {
  const { chart, name, version, digest } = source;
  if (chart.path !== undefined) return parseDescription(live.description)?.digest === digest ? chart : undefined;
  if (name !== live.chartName) return undefined;
  return sameVersion(version, live.chartVersion) ? chart : { ...chart, version: live.chartVersion };
}

export async function diffAgainst(upcoming: Upcoming, live: LiveRelease): Promise<ReleaseDiff> {
  const { source, values, objects: wanted, release } = upcoming;
  // Without one of these the forecast only says more than it needs to.
  const tryRender = (chart: ChartSpec | undefined, given: Values, attempt?: number) =>
    chart &&
    upcoming
      .render(chart, given, attempt)
      .catch((error) => (error instanceof KeelsonError ? undefined : Promise.reject(error)));
  const [again = wanted, baseline] = await Promise.all([
    tryRender(source.chart, values, 2),
    tryRender(installedChart(upcoming, live), live.values),
  ]);
  return diffRelease({ live: live.objects, wanted, again, baseline }, release.namespace);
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
  { release, source, values, objects, announced }: Upcoming,
  installed?: { live: LiveRelease; diff: ReleaseDiff },
): Promise<Finding[]> {
  const { live, diff } = installed ?? {};
  const move = { release, from: live && { name: live.chartName, version: live.chartVersion }, to: source, values };
  const leftToHelm = diff?.staying.filter(({ wanted }) => !announced?.(wanted)) ?? [];
  const findings =
    live && diff
      ? [describeUpgrade(move, diff), ...(await restartsOf(read, live, leftToHelm))]
      : [describeInstall(move, objects)];
  // A chart may put a secret into the name of an object or of a field.
  return findings.map((finding) => ({ ...finding, message: masked(finding.message, values) }));
}
