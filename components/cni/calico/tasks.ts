import type { Values } from "../../base/values.ts";
import { some } from "../../base/words.ts";
import { annotatedRelease } from "../../helm/ownership.ts";
import { whyLeftInstalled } from "../../helm/tasks/uninstall.ts";
import { explainUnready } from "../../wait/explain.ts";
import { advanceStalled } from "../../wait/stalled.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, failed, firstUnready, ready, waiting } from "../../wait/verdict.ts";
import { installationPatch, lackingFields } from "./installation.ts";
import { COMPONENTS, DEFAULT, INSTALLATION } from "./kinds.ts";
import { judgeLiveCalico } from "./survey.ts";
import { readCalicoWorkloads } from "./unreachable.ts";

/**
 * Helm patches a custom resource only with what differs between two of its revisions. So on an Installation that
 * was adopted, or edited by hand, what the config states would never arrive. This sets it first, then waits.
 */
export const CalicoWait = defineTask<{ stated: Values; version?: string; revision: number }>({
  async judge({ stated, version }, read, memory) {
    const { metadata, spec = {} } = (await read.get(INSTALLATION, DEFAULT)) ?? {};
    const dropped = memory.get("dropped") as string[] | undefined;
    if (dropped?.length)
      return failed(
        `Installation default does not keep ${some(dropped)}. Check values.installation for a misspelt key, ` +
          "or one that this version of Calico does not have.",
      );
    // It is set once: where the operator then rewrites a value, the operator is right.
    const lacking = metadata && !dropped ? lackingFields(stated, spec) : [];
    if (lacking.length === 0)
      return firstUnready(
        async () => advanceStalled(read, await readCalicoWorkloads(read)),
        () => judgeLiveCalico(read, version),
      );
    return acting(`setting ${some(lacking)} of Installation default`, async (client) => {
      const patch = { metadata: { resourceVersion: metadata?.resourceVersion }, spec: installationPatch(stated, spec) };
      memory.set("dropped", lackingFields(stated, (await client.patch(INSTALLATION, DEFAULT, patch)).spec));
    });
  },
  async explain(_inputs, read) {
    return explainUnready(read, await readCalicoWorkloads(read));
  },
});

/** Is deleted before the release, so that the operator still runs to finish each resource's finalizers. */
export const CalicoTeardown = defineTask<object>({
  judge: async () => ready(),
  async remove({ owner }, read) {
    const installation = await read.get(INSTALLATION, DEFAULT);
    const release = installation && annotatedRelease(installation);
    if (release && (await whyLeftInstalled(read, release, owner))) return ready();
    for (const kind of [...COMPONENTS.map((component) => component.kind), INSTALLATION]) {
      const metadata = (await read.get(kind, DEFAULT))?.metadata;
      if (metadata === undefined) continue;
      const title = `${kind.kind} default`;
      if (metadata.deletionTimestamp)
        return waiting(`${title} waits for the Tigera operator to finish ${some(metadata.finalizers ?? [])}`);
      return acting(`deleting ${title}`, (client) => client.remove(kind, DEFAULT, { uid: metadata.uid }));
    }
    return ready();
  },
});
