// Applies the CRDs of a chart's crds/ folder before Helm runs. They hold users' data, so nothing ever deletes them.

import { KeelsonError } from "../../base/errors.ts";
import { pack, unpack } from "../../base/packed.ts";
import { withoutNulls } from "../../base/values.ts";
import { counted } from "../../base/words.ts";
import { type Client, hasStatus } from "../../kube/client.ts";
import { CRD, type Crd } from "../../kube/kinds.ts";
import { groupKindOf } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import type { Memory } from "../../wait/task.ts";
import { acting, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import { refOf } from "../ownership.ts";
import { type ReleaseRef, readDeployed } from "../records.ts";
import { type ChartCrd, whyDowngrade } from "../rules/crds.ts";

interface Due {
  wanted: Crd;
  /** Of the live CRD that the preflight judged. Unset for one that is missing. */
  generation?: number | undefined;
}

/** The API server takes a moment to use a new schema, and nothing tells when it does. */
const SCHEMA_DELAY_MS = 1_000;

export function packCrds(crds: ChartCrd[]): string {
  return pack(crds.map(({ wanted, live }): Due => ({ wanted, generation: live?.metadata.generation })));
}

async function apply(client: Client, { wanted, generation }: Due): Promise<void> {
  const live = await client.get(CRD, wanted.metadata);
  if (live && generation === undefined) return;
  const downgrade = live && live.metadata.generation !== generation && whyDowngrade(live, wanted, true);
  if (downgrade) {
    throw new KeelsonError(
      `CRD ${wanted.metadata.name} has changed during this run, and ${downgrade}. Set crds: upgrade on one add-on only.`,
    );
  }
  const metadata = { ...wanted.metadata, resourceVersion: live?.metadata.resourceVersion };
  await client.patch(CRD, metadata, withoutNulls({ ...wanted, metadata }), { type: "apply" });
}

/** The old schema may have dropped fields of the release's custom resources, and Helm sends only what the chart changes. */
async function resend(client: Client, release: ReleaseRef, crds: Crd[]): Promise<void> {
  const kinds = new Set(crds.map(({ spec }) => `${spec.names.kind}.${spec.group}`));
  for (const object of (await readDeployed(client, release))?.objects ?? []) {
    const kind = kinds.has(groupKindOf(object)) && (await client.resolveKind(object));
    if (!kind) continue;
    const fields = withoutNulls({ ...object, metadata: undefined, status: undefined });
    // What the new schema rejects is for the upgrade to replace.
    await client
      .patch(kind, refOf(object, release.namespace), fields)
      .catch((error) => (hasStatus(error, 400, 403, 404, 422) ? undefined : Promise.reject(error)));
  }
}

export async function applyCrds(read: View, memory: Memory, release: ReleaseRef, packed: string): Promise<Verdict> {
  const progress = (memory.get("crds") ?? { due: unpack(packed) }) as {
    due: Due[];
    appliedAt?: number;
    resent?: boolean;
  };
  memory.set("crds", progress);
  const { due, appliedAt, resent } = progress;
  if (appliedAt === undefined) {
    return acting(`applying ${counted(due.length, "CRD")} of the chart`, async (client) => {
      for (const crd of due) await apply(client, crd);
      progress.appliedAt = Date.now();
    });
  }
  for (const { metadata, spec } of due.map(({ wanted }) => wanted)) {
    for (const { name } of spec.versions.filter(({ served }) => served)) {
      if (!(await read.client.serves({ apiVersion: `${spec.group}/${name}`, kind: spec.names.kind })))
        return waiting(`CRD ${metadata.name} is not served in ${name} yet`);
    }
  }
  const upgraded = due.flatMap(({ wanted, generation }) => (generation === undefined ? [] : wanted));
  if (resent || upgraded.length === 0) return ready();
  if (Date.now() - appliedAt < SCHEMA_DELAY_MS) return waiting("the API server is loading the new schemas");
  return acting("checking the release's custom resources against the new schemas", async (client) => {
    await resend(client, release, upgraded);
    progress.resent = true;
  });
}
