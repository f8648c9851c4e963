import type { View } from "../kube/view.ts";
import { judgeHealth } from "../wait/health.ts";
import { allOf, type Verdict, waiting } from "../wait/verdict.ts";
import { type ClusterExtension, deploymentsOf } from "./kinds.ts";
import { judgeProgress } from "./rules/status.ts";

/** Read the extension first: OLM writes its status after the Deployments, so these are then no older than it. */
export async function judgeDeployments(read: View, live: ClusterExtension): Promise<Verdict> {
  const deployments = await deploymentsOf(read, live);
  if (deployments.length === 0) return waiting(`ClusterExtension ${live.metadata.name} has no Deployment`);
  return allOf(await Promise.all(deployments.map((deployment) => judgeHealth(read, deployment))));
}

/** OLM says Installed once it has applied a bundle, whether or not the operator ever starts. */
export async function judgeExtension(read: View, live: ClusterExtension, graceMs?: number): Promise<Verdict> {
  const progress = judgeProgress(live, graceMs);
  return progress.state === "ready" ? judgeDeployments(read, live) : progress;
}
