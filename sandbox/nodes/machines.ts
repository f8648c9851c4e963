// Starts and stops the router and the real nodes of one sandbox.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import type { Api, KubeObject } from "../api.ts";
import { filesOf, type Settings } from "../options.ts";
import { programOf } from "../tools/provide.mjs";
import { until } from "../until.ts";
import { addStandardImages, busybox } from "./images.ts";
import { type NodePlace, nodeDir, placesOf, routerPidFile } from "./layout.ts";
import { createNamespaces, inNetworkOf, NODE_PATH, systemRoot } from "./namespaces.ts";
import { checkKernel, createRouter, plugIn, routeServices, unplug } from "./network.ts";
import { etcOf } from "./settings.ts";

const NOT_READY = "node.kubernetes.io/not-ready";
const NODE_NAMESPACES = ["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"];

export class Machines {
  readonly #dir: string;
  readonly #settings: Settings;
  readonly #onCrash: (error: Error) => void;
  readonly #running = new Map<string, ChildProcess>();
  #router = 0;

  constructor(dir: string, settings: Settings, onCrash: (error: Error) => void) {
    this.#dir = dir;
    this.#settings = settings;
    this.#onCrash = onCrash;
  }

  /** Builds the network. Gives the start of a command that runs on the router, whose `port` the machine can reach. */
  async startRouter(port: number): Promise<string[]> {
    const holder = await createNamespaces();
    this.#running.set("namespaces", holder);
    this.#router = holder.pid ?? 0;
    writeFileSync(routerPidFile(this.#dir), `${this.#router}`);
    await checkKernel(this.#router);
    await createRouter(this.#router, this.#settings);

    const outside = createServer().listen(port, "127.0.0.1");
    await once(outside, "listening");
    const router = this.#spawn("router", [process.execPath, join(import.meta.dirname, "router.ts")]);
    router.send(port, outside);
    await once(router, "message");
    outside.close();
    return inNetworkOf(this.#router);
  }

  async startNodes(api: Api): Promise<void> {
    const places = placesOf(this.#settings);
    addStandardImages(this.#dir);
    await Promise.all(places.map(({ name }) => this.powerOn(name)));
    if (places[0]) await routeServices(this.#router, this.#settings.serviceCidrs[0] ?? "", places[0]);
    for (const { name } of places) {
      await until(`${name} to report that it has no pod network`, async () => {
        const { spec, status } = (await api.get(`/api/v1/nodes/${name}`)) ?? {};
        return status.nodeInfo.kubeletVersion && spec.taints?.some(({ key }: KubeObject) => key === NOT_READY);
      });
    }
  }

  /** The node starts with an empty disk. */
  async powerOn(name: string): Promise<void> {
    if (this.#running.has(name)) return;
    const place = this.#placeOf(name);
    const home = nodeDir(this.#dir, name);
    const kubeconfig = readFileSync(filesOf(this.#dir).systemKubeconfig, "utf8");
    mkdirSync(join(home, "root"), { recursive: true });
    for (const [path, text] of Object.entries(etcOf(place, this.#settings, kubeconfig))) {
      mkdirSync(dirname(join(home, "etc", path)), { recursive: true });
      writeFileSync(join(home, "etc", path), text);
    }
    const programs = ["kubelet", "kube-proxy"].map((program) => programOf("kubelet", program));
    const boot = [
      busybox(),
      "sh",
      join(import.meta.dirname, "boot.sh"),
      name,
      place.addresses.join(","),
      home,
      systemRoot(),
    ];
    const node = this.#spawn(name, [
      "unshare",
      ...NODE_NAMESPACES,
      "env",
      "-i",
      `PATH=${NODE_PATH}`,
      ...boot,
      ...programs,
    ]);
    const pid = node.pid ?? 0;
    // unshare forks once the namespaces exist.
    await until(`the namespaces of ${name}`, () => readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"));
    writeFileSync(join(home, "pid"), `${pid}`);
    await plugIn(this.#router, pid, place);
    node.stdin?.write("\n");
  }

  /** The link goes first, so that no connection is closed in good order. */
  async powerOff(name: string): Promise<void> {
    const place = this.#placeOf(name);
    if (!this.#running.has(name)) return;
    await unplug(this.#router, place);
    rmSync(join(nodeDir(this.#dir, name), "pid"));
    await this.#end(name);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#running.keys()].map((name) => this.#end(name)));
  }

  #placeOf(name: string): NodePlace {
    const place = placesOf(this.#settings).find((each) => each.name === name);
    if (!place) throw new Error(`The sandbox has no node named ${name}.`);
    return place;
  }

  #spawn(name: string, command: string[]): ChildProcess {
    const logFile = filesOf(this.#dir).log(name);
    const log = openSync(logFile, "a");
    const [program = "", ...args] = [...inNetworkOf(this.#router), ...command];
    const child = spawn(program, args, {
      cwd: this.#dir,
      env: { PATH: process.env.PATH },
      stdio: ["pipe", log, log, name === "router" ? "ipc" : "ignore"],
    });
    closeSync(log);
    this.#running.set(name, child);
    child.stdin?.on("error", () => {});
    child.on("exit", () => {
      if (this.#running.get(name) !== child) return;
      this.#running.delete(name);
      this.#onCrash(new Error(`${name} stopped:\n${readFileSync(logFile, "utf8")}`));
    });
    return child;
  }

  /** A node's first process exits only after the kernel has ended all its others. */
  async #end(name: string): Promise<void> {
    const child = this.#running.get(name);
    this.#running.delete(name);
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    const ended = once(child, "exit");
    if (child.connected) child.disconnect();
    child.stdin?.end();
    await ended;
  }
}
