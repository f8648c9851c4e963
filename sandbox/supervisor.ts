// The one Node process of a sandbox: parent of the control plane, and home of the controllers written in TypeScript.
import { rmSync } from "node:fs";
import type { Api, KubeObject } from "./api.ts";
import { ControlPlane } from "./cluster/control-plane.ts";
import { isReady, runPodNetwork, runProvisioner } from "./cluster/controllers.ts";
import { dnsDeployment, node, nodeRole, storageClass } from "./cluster/objects.ts";
import type { Reply, Request } from "./lifecycle.ts";
import { installDns } from "./nodes/dns.ts";
import { Machines } from "./nodes/machines.ts";
import { EGRESS_SOCKET, installsOlm, simulatesOlmV1, withDefaults } from "./options.ts";
import { runTigera } from "./stand-ins/tigera.ts";
import { until } from "./until.ts";

const DEPLOYMENTS = "/apis/apps/v1/namespaces/kube-system/deployments";

const dir = process.cwd();

const settings = withDefaults(JSON.parse(process.argv[2] ?? "{}"));
const plane = new ControlPlane(dir, settings, fail);
const machines = settings.real ? new Machines(dir, settings, fail) : undefined;
let detached = false;

function reply(message: Reply): Promise<unknown> {
  return new Promise((resolve) => (process.connected ? process.send?.(message, resolve) : resolve(undefined)));
}

async function exit({ keepFiles }: { keepFiles: boolean }): Promise<never> {
  try {
    await Promise.all([plane.stop(), machines?.stop()]);
    if (!keepFiles) rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  } finally {
    process.exit();
  }
}

/** A detached sandbox has nobody to tell, so it keeps its logs. */
async function fail(error: Error): Promise<void> {
  console.error(error);
  await reply({ error: error.message });
  await exit({ keepFiles: detached });
}

async function createNodes(api: Api): Promise<void> {
  const version = (await api.get("/version"))?.gitVersion;
  const numbers = Array.from({ length: settings.nodes }, (_, index) => index + 1).values();
  const worker = async () => {
    for (const number of numbers)
      await api.create("/api/v1/nodes", machines ? nodeRole(number, settings) : node(number, settings, version));
  };
  await Promise.all(Array.from({ length: 8 }, worker));
}

async function untilSettled(api: Api): Promise<void> {
  const nodes = api.mirror("/api/v1/nodes");
  await nodes.synced;
  await until(
    "the nodes",
    () => [...nodes.values()].every((each) => (machines || isReady(each)) && each.spec.podCIDR),
    180_000 + settings.nodes * 500,
  );
  nodes.stop();
  await until("the default service account", () => api.get("/api/v1/namespaces/default/serviceaccounts/default"));
  const started = ({ spec, status }: KubeObject) =>
    (settings.network ? status.readyReplicas : status.replicas) === spec.replicas;
  if (settings.nodes > 0)
    await until("cluster DNS", async () => started((await api.get(`${DEPLOYMENTS}/coredns`)) ?? {}));
}

async function start(): Promise<Api> {
  // The simulators load while the API server starts.
  const [api, olm, olmV1] = await Promise.all([
    plane.start(machines && ((port) => machines.startRouter(port))),
    settings.olm ? import("./olm/index.ts") : undefined,
    installsOlm(settings, "v1") || simulatesOlmV1(settings) ? import("./olm-v1/index.ts") : undefined,
  ]);
  await until("the system namespaces", () => api.get("/api/v1/namespaces/kube-system"));
  // The garbage collector looks for new kinds only twice a minute, so OLM's must be there before it starts.
  await Promise.all([
    installsOlm(settings, "v0") &&
      olm?.installOlm(api, { crdDir: settings.olmCrds, layout: settings.simulator?.layout }),
    installsOlm(settings, "v1") && olmV1?.installOlmV1(api, settings.olmV1Crds),
    createNodes(api),
  ]);
  if (settings.apiOnly) return api;
  plane.startControllers();
  await api.create("/apis/storage.k8s.io/v1/storageclasses", storageClass);
  runProvisioner(api);
  if (machines) {
    await machines.startNodes(api);
    await installDns(api, settings);
  } else {
    await api.create(DEPLOYMENTS, dnsDeployment(settings));
    if (!settings.network) runPodNetwork(api);
    runTigera(api);
  }
  const catalogDirs = settings.catalogs;
  await olmV1?.runOlmV1(api, { catalogDirs, socketPath: EGRESS_SOCKET, alone: settings.olm === "v1" });
  if (installsOlm(settings, "v0")) await olm?.runOlm(api, { catalogDirs, ...settings.simulator });
  else if (!machines) void olm?.awaitOlm(api, { catalogDirs, ...settings.simulator });
  await untilSettled(api);
  if (installsOlm(settings, "v1")) await olmV1?.untilServing(api);
  return api;
}

async function serve(api: Api, request: Request): Promise<void> {
  if (request === "detach") detached = true;
  if (request === "stopApiServer") await plane.stopApiServer();
  if (request === "startApiServer") await plane.startApiServer(api);
  if (typeof request === "object") await machines?.[request.power](request.node);
  await reply({});
}

// The channel closes however the owner ends, so a test that is killed leaves nothing behind.
const ownerLeft = () => detached || exit({ keepFiles: false });
process.on("disconnect", ownerLeft);
if (!process.connected) await ownerLeft();
process.on("SIGTERM", () => exit({ keepFiles: false }));
// One controller's slip must not take the control plane with it.
process.on("uncaughtException", (error) => console.error(error));

start()
  .then((api) => {
    process.on("message", (request: Request) => serve(api, request).catch(fail));
    return reply({});
  })
  .catch(fail);
