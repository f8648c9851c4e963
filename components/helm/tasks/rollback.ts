// `helm rollback`, which Pulumi's provider does not offer: the objects, the rollback hooks and a new revision.
import { KeelsonError } from "../../base/errors.ts";
import type { Client } from "../../kube/client.ts";
import type { View } from "../../kube/view.ts";
import type { Memory } from "../../wait/task.ts";
import { acting, firstUnready, ready, type Verdict } from "../../wait/verdict.ts";
import { releaseHolder } from "../ownership.ts";
import {
  decodeRecord,
  describeRevision,
  historyOf,
  type LiveRelease,
  parseDescription,
  RECORD,
  ROLLBACK_MARK,
  readRecordSecret,
  readRelease,
  recordSecret,
  setStatus,
} from "../records.ts";
import { runHooks } from "./hooks.ts";
import { restoreObjects } from "./leftovers.ts";
import { judgeRelease } from "./rollout.ts";

export interface Rollback {
  owner: string;
  addon: string;
  to: LiveRelease;
  /** The revision that failed. */
  from: LiveRelease;
  except?: string[] | undefined;
}

/** It stays this stack's, and keeps the marks of its secret values. The mark makes the next run upgrade it again. */
function descriptionOf({ owner, to }: Rollback): string {
  const { digest = "-", mark = "" } = parseDescription(to.description) ?? {};
  return describeRevision(owner, digest, `${ROLLBACK_MARK}${to.revision}${/:.*/.exec(mark)?.[0] ?? ""}`);
}

async function restore(client: Client, rollback: Rollback): Promise<void> {
  const { owner, addon, to, from } = rollback;
  const numbers = (await historyOf(client, to)).map(({ metadata }) => Number(metadata.labels?.version));
  const since = await Promise.all(
    numbers
      .filter((number) => number > to.revision && number <= from.revision)
      .map((one) => readRelease(client, to, one)),
  );
  const holder = releaseHolder({ addon, release: to, keep: false, deletesData: false }, "upgrade");
  await restoreObjects(client, { owner, holder, to, from: since.filter((one) => one !== undefined), recreate: true });

  const secret = await readRecordSecret(client, to);
  if (!secret) throw new KeelsonError(`Helm no longer has the record of revision ${to.revision}.`);
  const record = decodeRecord(secret);
  const version = from.revision + 1;
  const info = { ...record.info, status: "deployed", description: descriptionOf(rollback) };
  const restored = { ...record, version, info: { ...info, last_deployed: new Date().toISOString() } };
  if (!numbers.includes(version)) await client.create(RECORD, recordSecret(restored));
  for (const revision of since) if (revision?.status === "deployed") await setStatus(client, revision, "failed");
  await setStatus(client, to, "superseded");
}

/** Ready once the earlier revision is back and healthy. It deletes no data, whatever the add-on allows. */
export function rollBack(read: View, memory: Memory, rollback: Rollback): Promise<Verdict> {
  const { to, except } = rollback;
  return firstUnready(
    () => runHooks(read, memory, to, "pre-rollback"),
    async () =>
      memory.has("restored")
        ? ready()
        : acting(`rolling back to revision ${to.revision}`, async (client) => {
            await restore(client, rollback);
            memory.set("restored", true);
          }),
    () => judgeRelease(read, to, except),
    () => runHooks(read, memory, to, "post-rollback"),
  );
}
