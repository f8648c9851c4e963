// Starts and stops the Go programs of one sandbox.
import { type ChildProcess, spawn } from "node:child_process";
import { generateKeyPairSync, randomBytes, randomInt, X509Certificate } from "node:crypto";
import { closeSync, openSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { type Api, connect } from "../api.ts";
import { CONTEXT, EGRESS_SOCKET, filesOf, type Settings } from "../options.ts";
import { until } from "../until.ts";
import { apiServerFlags, controllerManagerFlags, etcdFlags, kwokFlags, schedulerFlags } from "./commands.ts";
import { KWOK_CONFIG } from "./stages.ts";

const ENVIRONMENT = {
  // Streamed lists need the watch cache.
  KUBE_FEATURE_WatchListClient: "false",
  ...(process.arch === "arm64" && { ETCD_UNSUPPORTED_ARCH: "arm64" }),
};
const SYSTEM_USER = "sandbox-system";
const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "None", users: [SYSTEM_USER, "system:apiserver"] }, { level: "Metadata" }],
};
const EGRESS = {
  apiVersion: "apiserver.k8s.io/v1beta1",
  kind: "EgressSelectorConfiguration",
  egressSelections: [
    { name: "cluster", connection: { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: EGRESS_SOCKET } } } },
  ],
};

/** Picks below the range of outgoing connections, so that none takes the port while the API server restarts. */
async function freePort(): Promise<number> {
  const port = randomInt(20_000, 32_000);
  const free = await new Promise((resolve) => {
    const server = createServer().on("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
  return free ? port : freePort();
}

const kubeconfig = (server: string, certificate: Buffer, token: string) => ({
  apiVersion: "v1",
  kind: "Config",
  "current-context": CONTEXT,
  clusters: [
    {
      name: CONTEXT,
      cluster: { server, "certificate-authority-data": certificate.toString("base64") },
    },
  ],
  users: [{ name: CONTEXT, user: { token } }],
  contexts: [{ name: CONTEXT, context: { cluster: CONTEXT, user: CONTEXT } }],
});

export class ControlPlane {
  readonly #dir: string;
  readonly #settings: Settings;
  readonly #onCrash: (error: Error) => void;
  readonly #running = new Map<string, ChildProcess>();
  #port = 0;
  #enter: string[] = [];
  #stopped = false;

  constructor(dir: string, settings: Settings, onCrash: (error: Error) => void) {
    this.#dir = dir;
    this.#settings = settings;
    this.#onCrash = onCrash;
  }

  /**
   * Starts etcd and the API server, and gives a client of the latter.
   * `isolate` gives the start of a command that runs in another network namespace, and relays the port to there.
   */
  async start(isolate?: (port: number) => Promise<string[]>): Promise<Api> {
    const files = filesOf(this.#dir);
    const [admin, system] = [randomBytes(24).toString("hex"), randomBytes(24).toString("hex")];
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    this.#write("service-accounts.key", privateKey.export({ type: "sec1", format: "pem" }));
    this.#write("tokens.csv", `${admin},admin,1,system:masters\n${system},${SYSTEM_USER},2,system:masters\n`);
    this.#write("audit-policy.json", JSON.stringify(AUDIT_POLICY));
    this.#write("egress.json", JSON.stringify(EGRESS));
    this.#write("kwok.yaml", KWOK_CONFIG);
    this.#port = await freePort();
    this.#enter = (await isolate?.(this.#port)) ?? [];
    // A server that binds to every address names localhost in its certificate, and not 127.0.0.1.
    const server = `https://${isolate ? "localhost" : "127.0.0.1"}:${this.#port}`;

    this.#spawn("etcd", etcdFlags());
    // The API server would back off for a second if it came too early.
    await until("etcd", () => readdirSync(this.#dir).includes("etcd.sock:0"));
    this.#spawn("kube-apiserver", apiServerFlags(this.#settings, this.#port));
    const certificate = await until("the API server's certificate", () => {
      const pem = readFileSync(files.certificate);
      return new X509Certificate(pem) && pem;
    });
    this.#write("kubeconfig", JSON.stringify(kubeconfig(server, certificate, admin), null, 2));
    this.#write("system.kubeconfig", JSON.stringify(kubeconfig(server, certificate, system), null, 2));
    const api = connect(files.systemKubeconfig);
    await until("the API server", () => api.get("/readyz"));
    return api;
  }

  startControllers(): void {
    this.#spawn("kube-controller-manager", controllerManagerFlags(this.#settings));
    this.#spawn("kube-scheduler", schedulerFlags());
    if (!this.#settings.real) this.#spawn("kwok", kwokFlags());
  }

  stopApiServer(): Promise<void> {
    return this.#kill("kube-apiserver");
  }

  async startApiServer(api: Api): Promise<void> {
    if (!this.#running.has("kube-apiserver")) this.#spawn("kube-apiserver", apiServerFlags(this.#settings, this.#port));
    await until("the API server", () => api.get("/readyz"));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#running.keys()].map((program) => this.#kill(program)));
  }

  #write(name: string, content: string | Buffer): void {
    writeFileSync(join(this.#dir, name), content, { mode: 0o600 });
  }

  #spawn(program: string, flags: string[]): void {
    if (this.#stopped) return;
    const logFile = filesOf(this.#dir).log(program);
    const log = openSync(logFile, "a");
    // A bare environment: these programs take settings from variables such as ETCD_* and KWOK_*, and from $HOME.
    const env = { PATH: process.env.PATH, HOME: this.#dir, ...ENVIRONMENT };
    const [first = program, ...args] = [...this.#enter, program, ...flags];
    const child = spawn(first, args, { cwd: this.#dir, env, stdio: ["ignore", log, log] });
    closeSync(log);
    this.#running.set(program, child);
    const crashed = (why: string) => {
      if (this.#running.get(program) !== child) return;
      this.#running.delete(program);
      this.#onCrash(new Error(`${program} ${why}`));
    };
    child.on("error", (error) => crashed(`could not start (${error.message}). The npm scripts put it on PATH.`));
    child.on("exit", (code, signal) => {
      const tail = () => readFileSync(logFile, "utf8").trimEnd().split("\n").slice(-8).join("\n");
      if (this.#running.get(program) === child) crashed(`ended (${signal ?? `exit code ${code}`}):\n${tail()}`);
    });
  }

  async #kill(program: string): Promise<void> {
    const child = this.#running.get(program);
    this.#running.delete(program);
    // Nothing here is worth a graceful stop, for which the API server would take many seconds.
    if (child?.pid && child.kill("SIGKILL")) await new Promise((resolve) => child.once("exit", resolve));
  }
}
