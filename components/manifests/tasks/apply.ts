// Applies a stage's objects in bulk. See rules/bulk.ts.
import { BULK_MANAGER } from "../../addon/annotations.ts";
import type { StatedObject } from "../../addon/dry-run/changes.ts";
import { messageOf } from "../../base/errors.ts";
import { unpack } from "../../base/packed.ts";
import { counted, some } from "../../base/words.ts";
import { ApiError, type Client, hasStatus } from "../../kube/client.ts";
import { titleOf } from "../../kube/types.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, failed, ready, waiting } from "../../wait/verdict.ts";

/** A field that one of these owns too would outlive its removal from the manifest. */
const FORMER_MANAGER = /^(kubectl|helm$|pulumi-(resource-)?kubernetes|before-first-apply$)/;

const RETRY_MS = 1_000;
/** An object may need another of its stage, as a Pod needs its ServiceAccount. */
const REJECTION_GRACE_MS = 5_000;

interface Failure {
  object: StatedObject;
  message: string;
  /** Trying again will not help, unless something else changes. */
  isRejection: boolean;
}

interface Progress {
  due: StatedObject[];
  failures: Failure[];
  triedAt: number;
  rejectedSince?: number | undefined;
}

async function apply(client: Client, object: StatedObject): Promise<Failure[]> {
  try {
    const kind = await client.resolveKind(object);
    if (!kind) return [{ object, message: "the cluster does not serve its kind", isRejection: false }];
    const { metadata } = await client.patch(kind, object.metadata, object, {
      type: "apply",
      fieldManager: BULK_MANAGER,
    });
    const managedFields = metadata.managedFields?.filter(({ manager = "" }) => !FORMER_MANAGER.test(manager));
    if (managedFields?.length !== metadata.managedFields?.length) {
      await client.patch(kind, metadata, { metadata: { resourceVersion: metadata.resourceVersion, managedFields } });
    }
    return [];
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const isRejection = !error.transient && !hasStatus(error, 404, 409);
    return [{ object, message: error.reason || messageOf(error), isRejection }];
  }
}

function describe(failures: Failure[]): string {
  const titles = failures.map(({ object }) => titleOf({ ...object, ...object.metadata }));
  return `${some(titles)} cannot be applied: ${failures[0]?.message}`;
}

/** `planned` holds the objects that the preflight found missing or different, packed. */
export const Apply = defineTask<{ planned?: string }>({
  mustFinish: true,
  checkDrift: async () => ready(),
  async judge({ planned }, _read, memory) {
    const progress = (memory.get("progress") ?? {
      due: planned ? unpack(planned) : [],
      failures: [],
      triedAt: 0,
    }) as Progress;
    memory.set("progress", progress);
    const { due, failures, triedAt, rejectedSince = triedAt } = progress;
    if (due.length === 0) return ready();
    if (triedAt - rejectedSince > REJECTION_GRACE_MS) {
      const rejections = failures.filter(({ isRejection }) => isRejection);
      return failed(`${describe(rejections)}. Correct that, and run \`pulumi up\` again.`);
    }
    if (Date.now() - triedAt < RETRY_MS) return waiting(describe(failures));
    const doing = failures.length > 0 ? `trying again, since ${describe(failures)}` : undefined;
    return acting(doing ?? `applying ${counted(due.length, "object")}`, async (client) => {
      progress.failures = (await Promise.all(due.map((object) => apply(client, object)))).flat();
      progress.due = progress.failures.map(({ object }) => object);
      progress.triedAt = Date.now();
      const isRejected = progress.failures.some(({ isRejection }) => isRejection);
      progress.rejectedSince = isRejected ? (progress.rejectedSince ?? progress.triedAt) : undefined;
    });
  },
});
