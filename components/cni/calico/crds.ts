// Helm never upgrades the CRDs of Calico's chart, and from 3.32 on they come in a chart that is not meant to be
// installed. So they are applied here, on the server side: the largest are too big for any other way.

import { createHash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { DIGEST_ANNOTATION } from "../../addon/annotations.ts";
import { unpack } from "../../base/packed.ts";
import { counted } from "../../base/words.ts";
import { type ChartSpec, resolveChart } from "../../helm/schema.ts";
import { CRD, type Crd } from "../../kube/kinds.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, failed, ready, waiting } from "../../wait/verdict.ts";
import { CRD_METADATA, hasV1Crds, usesV3Crds, V1_ON_V3 } from "./api-group.ts";
import { CALICO_CRD_CHART, calico } from "./plugin.ts";

/** As they are applied: in one order, and each with a digest of its spec. */
export function markCrds(crds: Crd[]): Crd[] {
  return crds
    .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    .map(({ apiVersion, kind, metadata: { name, labels, annotations }, spec }) => {
      const digest = createHash("sha256").update(JSON.stringify(spec)).digest("hex");
      return {
        apiVersion,
        kind,
        metadata: { name, labels, annotations: { ...annotations, [DIGEST_ANNOTATION]: digest } },
        spec,
      };
    });
}

/** Those of the marked CRDs that the cluster lacks, or has in another version. */
export function outdatedCrds(crds: Crd[], present: Crd[]): Crd[] {
  const digestOf = ({ metadata }: Crd) => metadata.annotations?.[DIGEST_ANNOTATION];
  const live = new Map(present.map((crd) => [crd.metadata.name, digestOf(crd)]));
  return crds.filter((crd) => live.get(crd.metadata.name) !== digestOf(crd));
}

/** CRDs hold users' data, so there is no removal. */
export const CalicoCrds = defineTask<{ packed: string }>({
  mustFinish: true,
  async judge({ packed }, read, memory) {
    const crds = (memory.get("crds") as Crd[] | undefined) ?? unpack<Crd[]>(packed);
    memory.set("crds", crds);
    const present = await read.list(CRD_METADATA);
    if (hasV1Crds(crds) && usesV3Crds(present)) return failed(V1_ON_V3);
    const outdated = outdatedCrds(crds, present);
    if (outdated.length > 0)
      return acting(`applying ${counted(outdated.length, "CRD")} of Calico`, async (client) => {
        for (const crd of outdated) await client.patch(CRD, crd.metadata, crd, { type: "apply" });
      });
    for (const { metadata, spec } of crds) {
      const apiVersion = `${spec.group}/${spec.versions.find(({ served }) => served)?.name}`;
      if (!(await read.client.serves({ apiVersion, kind: spec.names.kind })))
        return waiting(`CRD ${metadata.name} is not served yet`);
    }
    return ready();
  },
});

/** The same repository, registry or directory, with the same version and credentials. */
function beside(operator: ChartSpec, crdChart: string): ChartSpec {
  const { path, name = "" } = operator;
  if (path === undefined) return { ...operator, name: name.replace(/[^/]*$/, crdChart) };
  const archive = /(-v?\d+\.\d+\.\d+.*)?\.tgz$/.exec(basename(path))?.[0] ?? "";
  return { path: join(dirname(path), crdChart + archive) };
}

/** `operator` is the operator's chart with its defaults filled in. */
export function crdChartFor(
  operator: ChartSpec,
  version: string,
  stated: ChartSpec | undefined,
  name = CALICO_CRD_CHART,
): ChartSpec {
  if (stated === undefined) return beside(operator, name);
  return resolveChart(stated, { repo: operator.repo ?? calico.chart.repo, name, version });
}
