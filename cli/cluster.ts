import { resolve } from "node:path";
import { KeelsonError } from "../components/base/errors.ts";
import { connect } from "../components/kube/client.ts";
import { type Identified, identify, wrongCluster } from "../components/kube/identity.ts";
import { isInline } from "../components/kube/kubeconfig.ts";
import { Snapshot } from "../components/kube/snapshot.ts";
import type { Connection } from "../components/kube/types.ts";
import { type Flags, oneStack, UsageError } from "./command.ts";
import { PROJECT_OPTION, stackFileOf } from "./project.ts";
import { openStackFile } from "./stack-file.ts";

export const CLUSTER_OPTIONS = {
  stack: {
    type: "string",
    short: "s",
    placeholder: "STACK",
    help: "A stack's name or file, which selects the cluster.",
  },
  kubeconfig: {
    type: "string",
    placeholder: "FILE",
    help: "Default: the stack's, then KUBECONFIG, then ~/.kube/config.",
  },
  context: { type: "string", placeholder: "NAME", help: "Default: the stack's, then the kubeconfig's current one." },
  ...PROJECT_OPTION,
} as const;

export interface ClusterChoice {
  connection: Connection;
  stackFile: string | undefined;
}

function connectionIn(file: string, flags: Flags<typeof CLUSTER_OPTIONS>): Connection {
  const { config, project } = openStackFile(file, flags.project);
  const setting = (key: keyof Connection): string | undefined => {
    const value = config.value[`kubernetes:${key}`] ?? "";
    if (typeof value !== "object") return String(value) || undefined;
    throw new KeelsonError(
      `kubernetes:${key} in ${file} is encrypted, and only Pulumi can read it. Pass --kubeconfig and --context.`,
    );
  };
  const fromProject = (path: string | undefined): string | undefined =>
    path === undefined || isInline(path) || path.startsWith("~/") ? path : resolve(project.directory, path);
  return {
    kubeconfig: flags.kubeconfig ?? fromProject(setting("kubeconfig")),
    context: flags.context ?? setting("context"),
    cluster: flags.context === undefined ? setting("cluster") : undefined,
  };
}

/** The cluster that a command line asks for. Options win over the stack's settings. */
export function chooseCluster(flags: Flags<typeof CLUSTER_OPTIONS>, operands: string[]): ClusterChoice {
  // An unset shell variable must not send the command to whichever cluster is current.
  if ([flags.stack, flags.kubeconfig, flags.context, ...operands].includes(""))
    throw new UsageError("An argument is empty.");
  const stack = oneStack(flags.stack, operands);
  if (stack === undefined)
    return { connection: { kubeconfig: flags.kubeconfig, context: flags.context }, stackFile: undefined };
  const stackFile = stackFileOf(stack, flags.project);
  return { connection: connectionIn(stackFile, flags), stackFile };
}

/** Connects, and refuses any cluster but the one with `clusterId`, if that is given. */
export async function openCluster(
  connection: Connection,
  clusterId?: string,
): Promise<Identified & { read: Snapshot }> {
  const cluster = await identify(connection);
  const problem = wrongCluster(cluster, undefined, clusterId);
  if (problem) throw new KeelsonError(problem);
  return { ...cluster, read: new Snapshot(await connect(connection)) };
}
