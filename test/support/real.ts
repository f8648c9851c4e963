import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { faultsOf } from "../../sandbox/nodes/faults.ts";
import { addImage, type Image } from "../../sandbox/nodes/images.ts";
import { routerPidFile } from "../../sandbox/nodes/layout.ts";
import { onNode, onRouter, output } from "../../sandbox/nodes/namespaces.ts";
import { type SandboxOptions, withDefaults } from "../../sandbox/options.ts";
import { directoryOf } from "../../sandbox/tools/provide.mjs";
import { eventually, ROOT, startSandbox } from "./sandbox.ts";

export const BUSYBOX = "docker.io/library/busybox:1.37.0";
export const HELLO = join(ROOT, "sandbox/nodes/hello.yaml");

/** flannel's own chart and manifest, from the source that its images are built of. */
export const flannelChart = () => join(directoryOf("flannel"), "kube-flannel");
export const flannelManifest = () => join(directoryOf("flannel"), "kube-flannel.yml");

/** The chart would ask its agents only every ten seconds whether they are ready. */
const QUICK = { initialDelaySeconds: 0, periodSeconds: 1, timeoutSeconds: 10 };

export const flannel = ({ values = {}, ...keys } = {}) => ({
  "keelson:cni": {
    plugin: "flannel",
    chart: { path: flannelChart() },
    values: { flannel: { healthz: { readinessProbe: QUICK }, ...values } },
    ...keys,
  },
});

function userNamespaceOf(pid: string) {
  try {
    return readlinkSync(`/proc/${pid}/ns/user`);
  } catch {
    return undefined;
  }
}

/** Gives a function that lists the processes in a sandbox's namespaces, and still does once the sandbox is gone. */
export function processesInside(dir: string) {
  const namespace = userNamespaceOf(readFileSync(routerPidFile(dir), "utf8"));
  return () => readdirSync("/proc").filter((pid) => /^\d+$/.test(pid) && userNamespaceOf(pid) === namespace);
}

export type RealSandbox = Awaited<ReturnType<typeof startRealSandbox>>;

export async function startRealSandbox(options: SandboxOptions = {}) {
  const sandbox = await startSandbox({ ...options, real: true });
  return {
    ...sandbox,
    faults: faultsOf(sandbox.dir, withDefaults(options)),
    addImage: (name: string, image: Image) => addImage(sandbox.dir, name, image),
    /** Runs a command as a node's root, and gives its standard output. */
    onNode: (node: string, ...command: string[]) => output([...onNode(sandbox.dir, node), ...command]),
    onRouter: (...command: string[]) => output([...onRouter(sandbox.dir), ...command]),
    /** Each node's name and the status of its Ready condition. */
    async readiness() {
      const statusOf = ({ status }) => status.conditions.find(({ type }) => type === "Ready").status;
      return Object.fromEntries((await sandbox.get("node")).map((node) => [node.metadata.name, statusOf(node)]));
    },
    /** Installs flannel without Keelson, for tests of what runs on top of it. */
    async installNetwork() {
      const quick = `flannel.healthz.readinessProbe=${JSON.stringify(QUICK)}`;
      await sandbox.helm(
        "install",
        "flannel",
        flannelChart(),
        "-n=kube-flannel",
        "--create-namespace",
        `--set-json=${quick}`,
      );
      await eventually(
        async () => (await sandbox.get("deployment", "coredns", "kube-system")).status.readyReplicas === 2,
        {
          timeout: 240_000,
          interval: 500,
        },
      );
    },
  };
}
