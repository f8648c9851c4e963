import { type Finding, notice, refusal } from "../common/findings.ts";
import { contains, valueAt } from "../common/values.ts";
import { workloadKind } from "../kube/kinds.ts";
import { type KubeObject, refText } from "../kube/types.ts";
import type { ChartObject, ReleaseRef } from "./records.ts";

// Helm refuses to install over an object that does not bear its marks, and only says so half way through a run.

const MANAGED_BY = "app.kubernetes.io/managed-by";
const RELEASE_NAME = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";

export function helmMarks({ name, namespace }: ReleaseRef): Pick<KubeObject["metadata"], "labels" | "annotations"> {
  return { labels: { [MANAGED_BY]: "Helm" }, annotations: { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } };
}

export function isMarked(live: KubeObject, release: ReleaseRef): boolean {
  return contains(live.metadata, helmMarks(release));
}

function judgeOne(rendered: ChartObject, live: KubeObject, release: ReleaseRef): Finding[] {
  const title = `${rendered.kind} ${refText(live.metadata)}`;
  const { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace = release.namespace } = live.metadata.annotations ?? {};
  if (name !== undefined && (name !== release.name || namespace !== release.namespace)) {
    return [
      refusal(
        `${title} belongs to Helm release ${namespace}/${name}. Manage that release instead, or uninstall it first.`,
      ),
    ];
  }
  if (!workloadKind(rendered)) return [];
  const [wanted, actual] = [rendered, live].map((object) => valueAt(object, ["spec", "selector"]));
  // Helm removes nothing from an object that it adopts, so a selector with more keys stays as it is.
  if (!contains(actual, wanted)) {
    const cure =
      "Set values that make them equal, or delete it with --cascade=orphan so that the chart's takes over its pods.";
    return [
      refusal(
        `${title} has the selector ${JSON.stringify(actual)}, which cannot be changed to the chart's ${JSON.stringify(wanted)}. ${cure}`,
      ),
    ];
  }
  if (contains(valueAt(live, ["spec", "template"]), valueAt(rendered, ["spec", "template"]))) return [];
  return [
    notice("restart", `${title} differs from the chart's, so adopting it restarts its pods by a rolling update.`),
  ];
}

/** `found` pairs what the chart renders with what exists under that name without this release's marks. */
export function judgeUnmarked(found: { rendered: ChartObject; live: KubeObject }[], release: ReleaseRef): Finding[] {
  if (found.length === 0) return [];
  const titles = found.map(({ rendered, live }) => `${rendered.kind} ${refText(live.metadata)}`).join(", ");
  return [
    refusal(
      `Objects of the chart exist without Helm's ownership marks: ${titles}. Adopting them marks them and updates them in place; none is deleted.`,
      "adopt-objects",
    ),
    ...found.flatMap(({ rendered, live }) => judgeOne(rendered, live, release)),
  ];
}
