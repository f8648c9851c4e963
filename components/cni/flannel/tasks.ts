// flanneld reads its ConfigMap only when it starts, and the chart has no way to tie the pods to it.
// So the DaemonSet carries a checksum of the config that its pods started with. Noting it there restarts nothing.

import { DAEMON_SET } from "../../kube/kinds.ts";
import { refText } from "../../kube/types.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, ready, type Verdict } from "../../wait/verdict.ts";
import { configChecksum, FLANNEL_CONFIG } from "./rules.ts";
import { type LiveFlannel, readFlannel } from "./survey.ts";

const CHECKSUM = "keelson/config-checksum";

const noted = ({ agents }: LiveFlannel) => agents.metadata.annotations?.[CHECKSUM];

function note({ agents, config }: LiveFlannel, message: string, template?: (annotations: object) => object): Verdict {
  const annotations = { [CHECKSUM]: configChecksum(config) };
  const patch = {
    metadata: { uid: agents.metadata.uid, annotations },
    ...(template && { spec: { template: template(annotations) } }),
  };
  return acting(message, (client) => client.patch(DAEMON_SET, agents.metadata, patch, { type: "strategic" }));
}

function baseline(live: LiveFlannel | undefined): Verdict {
  return live === undefined || noted(live) !== undefined
    ? ready()
    : note(live, `noting the config that DaemonSet ${refText(live.agents.metadata)} runs with`);
}

/** Runs before the release, while the ConfigMap is still the one that the pods read. */
export const FlannelBaseline = defineTask<{ namespace: string }>({
  judge: async ({ namespace }, read) => baseline(await readFlannel(read, namespace)),
});

/** Runs after the release. */
export const FlannelRestart = defineTask<{ namespace: string; revision: number }>({
  async judge({ namespace }, read) {
    const live = await readFlannel(read, namespace);
    if (live === undefined || noted(live) === undefined) return baseline(live);
    // The manifest has the flags in `args` and the chart in `command`. Helm keeps both, and the stale ones would win.
    const { name, command = [], args } = live.container ?? {};
    const doubled = args !== undefined && command.length > 1;
    if (!doubled && noted(live) === configChecksum(live.config)) return ready();
    const message = `restarting DaemonSet ${refText(live.agents.metadata)} node by node, to apply ${FLANNEL_CONFIG}`;
    return note(live, message, (annotations) => ({
      metadata: { annotations },
      ...(doubled && { spec: { containers: [{ name, args: null }] } }),
    }));
  },
});
