import { counted } from "../../base/words.ts";
import { explainPods } from "../../wait/explain.ts";
import { defineTask } from "../../wait/task.ts";
import { acting, waiting } from "../../wait/verdict.ts";
import { daemonSetsText, readControllers } from "../controllers.ts";
import { passesForNew } from "../rules/handover.ts";
import { judgeReachableControllers, readOutdatedPods } from "../rules/readiness.ts";
import { labelOutdated } from "./writes.ts";

interface ControllerWaitInputs {
  namespace: string;
  /** The controller DaemonSets of the chart. */
  names: string[];
  /** The Helm revision, so that every upgrade is waited for. */
  revision: number;
}

/** Waits for the controller pods themselves, and has those replaced that their DaemonSet mistakes for new. */
export const ControllerWait = defineTask<ControllerWaitInputs>({
  async judge({ namespace, names }, read) {
    const live = await readControllers(read, namespace);
    const missing = names.filter((name) => !live.daemonSets.some(({ metadata }) => metadata.name === name));
    if (missing.length > 0) return waiting(`${daemonSetsText(missing)}: not found`);
    const outdated = await readOutdatedPods(read, live);
    const mistaken = outdated.filter(passesForNew);
    if (mistaken.length === 0) return judgeReachableControllers(read, live, outdated);
    const message = `Marking ${counted(mistaken.length, "controller pod")} as out of date`;
    return acting(message, (client) => labelOutdated(client, mistaken));
  },
  async explain({ namespace }, read) {
    return explainPods(read, (await readControllers(read, namespace)).pods);
  },
});
