import { inspectUnfinished } from "../../helm/preflight/unfinished.ts";
import { readRelease } from "../../helm/records.ts";
import { unreachableNodes } from "../../wait/nodes.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import { CONTROLLER_POD, CONTROLLER_SET, type Controller, readControllers } from "../controllers.ts";
import { type HandoverStep, neededHandover, nextStep, ROLLBACK_HARM } from "../rules/handover.ts";
import type { OvnSpec } from "../schema.ts";
import { labelOutdated, removeAll } from "./writes.ts";

interface HandoverInputs extends Pick<OvnSpec, "namespace" | "release" | "migration"> {
  controllers: Controller[];
}

function verdictOf(next: HandoverStep, hasUnreachable: boolean): Verdict {
  switch (next.step) {
    case "done":
      return ready();
    case "wait":
      return waiting(next.message);
    case "refuse":
      return failed(next.message);
    case "orphan":
      return acting(next.message, (client) => removeAll(client, CONTROLLER_SET, next.daemonSets, "Orphan"));
    case "delete":
      // In the foreground, a pod on an unreachable node would keep its DaemonSet for ever.
      return acting(next.message, (client) =>
        removeAll(client, CONTROLLER_SET, next.daemonSets, hasUnreachable ? "Background" : "Foreground"),
      );
    case "unlabel":
      return acting(next.message, (client) => labelOutdated(client, next.pods));
    case "stop":
      return acting(next.message, (client) => removeAll(client, CONTROLLER_POD, next.pods, "Background"));
  }
}

/** Clears the way for the chart's controller DaemonSets, just before Helm creates them. */
export const Handover = defineTask<HandoverInputs>({
  mustFinish: true,
  async judge({ namespace, release, migration, controllers, allow }, read) {
    const next = nextStep(neededHandover(controllers, await readControllers(read, namespace)), migration);
    const verdict = verdictOf(next, next.step === "delete" && (await unreachableNodes(read)).size > 0);
    if (verdict.state !== "acting" || allow.includes("pending-release")) return verdict;
    // The guard has looked already, but a pull takes long enough for someone to run Helm meanwhile.
    const live = await readRelease(read, { namespace, name: release });
    const [stuck] = await inspectUnfinished(read, live, ROLLBACK_HARM);
    return stuck ? failed(`${stuck.message}\nThe controllers were left as they are.`) : verdict;
  },
});
