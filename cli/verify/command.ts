import { KeelsonError } from "../../components/base/errors.ts";
import { findPlugin, releaseRef } from "../../components/cni/plugin.ts";
import { readInstalled } from "../../components/cni/preflight/cluster.ts";
import { type CniSpec, verifyKeys } from "../../components/cni/schema.ts";
import { ProbeRun } from "../../components/cni/tasks/probe-run.ts";
import { judgeVerification, verifyNetwork, verifySettings } from "../../components/cni/tasks/verify.ts";
import { connect } from "../../components/kube/client.ts";
import { identify, wrongCluster } from "../../components/kube/identity.ts";
import type { Reader } from "../../components/kube/types.ts";
import { CLUSTER_OPTIONS, chooseCluster } from "../cluster.ts";
import { defineCommand, EXIT, JSON_OPTION, print, printJson, UsageError } from "../command.ts";
import { readStackFile } from "../stack-file.ts";

const LABEL = "keelson verify";

/** The stack's network, or else the one that runs. Any network can be tested; a known one gets better advice. */
async function networkOf(read: Reader, spec: (CniSpec & { plugin: string }) | undefined) {
  const running = spec ? undefined : (await readInstalled(read)).find(({ cni, home }) => home && findPlugin(cni));
  const plugin = findPlugin(spec?.plugin ?? running?.cni ?? "");
  const namespace = spec && plugin ? releaseRef(plugin, spec).namespace : running?.home?.namespace;
  return { plugin, namespace: namespace ?? "kube-system" };
}

/** Ctrl-C removes the probes before it ends the command. */
function removeOnSignal(run: ProbeRun): void {
  for (const signal of ["SIGINT", "SIGTERM"] as const)
    process.once(signal, () => run.remove().finally(() => process.kill(process.pid, signal)));
}

export const command = defineCommand({
  operands: "[STACK]",
  description: `Tests the pod network now, with short-lived pods on every node: pod to pod, full-size packets, a Service,
the API server and DNS. The exit code is 1 when packets are lost. Probes that cannot run give a warning.`,
  options: {
    image: { type: "string", placeholder: "IMAGE", help: "A BusyBox image. Default: the stack's verify.image." },
    namespace: {
      type: "string",
      short: "n",
      placeholder: "NAME",
      help: "Where the probes run. Default: the plugin's.",
    },
    require: { type: "boolean", help: "Also exit with 1 when probes cannot run, as verify.mode require does." },
    ...CLUSTER_OPTIONS,
    ...JSON_OPTION,
  },
  async run(flags, operands) {
    const { connection, stackFile } = chooseCluster(flags, operands);
    const stack = stackFile === undefined ? undefined : readStackFile(stackFile, flags.project).stack;
    const spec = stack?.addons.find(({ section }) => section === "cni")?.spec as
      | (CniSpec & { plugin: string })
      | undefined;
    const { image = spec?.verify.image, namespace = spec?.verify.namespace } = flags;
    const mode = flags.require ? "require" : spec?.verify.mode;
    const { data: verify, error } = verifyKeys.safeParse({ ...spec?.verify, image, namespace, mode });
    if (error)
      throw new UsageError(error.issues.map(({ path, message }) => `--${String(path[0])} ${message}.`).join("\n"));

    const problem = wrongCluster(await identify(connection), undefined, stack?.clusterId);
    if (problem) throw new KeelsonError(problem);
    const client = await connect(connection);
    const network = await networkOf(client, spec);
    const settings = verifySettings(network.plugin, network.namespace, { verify, podCidr: spec?.podCidr });
    const context = { ...settings, client, label: LABEL, report: console.error };
    const run = new ProbeRun(context);
    removeOnSignal(run);
    const found = await verifyNetwork(context, { run });

    const { failure, success, warnings } = judgeVerification(found, verify.mode);
    if (flags.json) printJson({ ok: failure === undefined, verified: success !== undefined, ...found });
    else print([...warnings.map((text) => `Warning: ${text}`), failure ?? success ?? []].flat().join("\n"));
    return failure === undefined ? EXIT.ok : EXIT.failure;
  },
});
