// The user namespace that holds everything of a sandbox with real nodes, and the ways into it.
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { readFileSync, readlinkSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { whichAll } from "../shell.mjs";
import { directoryOf } from "../tools/provide.mjs";
import { until } from "../until.ts";
import { nodeDir, routerPidFile } from "./layout.ts";

const IDS = 65_536;
/** Far above the IDs of accounts, and of the ranges that are given to container runtimes. */
const UNUSED_ID = 2_000_000_000;
export const NODE_PATH = "/usr/sbin:/usr/bin:/opt/bin";

/** The file system of the nodes, with Debian's programs. */
export const systemRoot = (): string => join(directoryOf("node-os"), "root");

export const missing = (what: string, cure: string): Error =>
  new Error(`Real nodes need ${what}. ${cure} The sandbox with fake nodes runs without this.`);

/** Runs a command to its end, and gives its standard output. */
export async function output([program = "", ...args]: string[]): Promise<string> {
  const env = { PATH: `${process.env.PATH}:${NODE_PATH}` };
  return (await promisify(execFile)(program, args, { env, timeout: 120_000, maxBuffer: 2 ** 26 })).stdout;
}

/** The first of an account's subordinate IDs in the text of /etc/subuid or /etc/subgid, if it has enough of them. */
export function firstSubordinateId(text: string, owners: string[]): string | undefined {
  const rows = text.split("\n").map((line) => line.trim().split(":"));
  return rows.find(([owner = "", , count]) => owners.includes(owner) && Number(count) >= IDS - 1)?.[1];
}

async function mapIds(pid: number): Promise<void> {
  const { uid, gid, username } = userInfo();
  for (const [kind, own] of Object.entries({ uid, gid })) {
    if (uid === 0) {
      // Root inside must not be the machine's root, whom the kernel lets change its global settings from anywhere.
      // The second range lets it read the tools.
      writeFileSync(`/proc/${pid}/${kind}_map`, `0 ${UNUSED_ID} ${IDS}\n${IDS} 0 ${IDS}\n`);
      continue;
    }
    const [helper] = whichAll(`new${kind}map`);
    if (!helper) throw missing(`new${kind}map`, 'Install the package "uidmap", or run as root.');
    const first = firstSubordinateId(readFileSync(`/etc/sub${kind}`, "utf8"), [username, `${uid}`]);
    const cure = `As root, run "usermod --add-sub${kind}s FIRST-LAST ${username}" with a free range.`;
    if (!first) throw missing(`${IDS} subordinate IDs for ${username} in /etc/sub${kind}`, cure);
    await output([helper, `${pid}`, "0", `${own}`, "1", "1", first, `${IDS - 1}`]);
  }
}

/**
 * Makes the user namespace and the router's network namespace. The process that holds them reads its standard input,
 * so it ends with this one.
 */
export async function createNamespaces(): Promise<ChildProcess> {
  const absent = ["unshare", "nsenter"].filter((program) => whichAll(program).length === 0);
  if (absent.length > 0) throw missing(absent.join(" and "), 'Install the package "util-linux".');
  const unshare = ["unshare", "--user", "--net"];
  await output([...unshare, "--map-root-user", "--mount", "true"]).catch(({ stderr }) => {
    const settings =
      "user.max_user_namespaces, kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns";
    throw missing(
      `user namespaces, which this account may not use (${stderr.trim()})`,
      `Check the sysctls ${settings}. A container must be privileged.`,
    );
  });
  const networkOf = (pid = 0) => readlinkSync(`/proc/${pid}/ns/net`);
  const holder = spawn("unshare", [...unshare.slice(1), "cat"], { stdio: ["pipe", "ignore", "inherit"] });
  await until("the sandbox's namespaces", () => networkOf(holder.pid) !== networkOf(process.pid));
  await mapIds(holder.pid ?? 0);
  return holder;
}

/** The start of a command that runs as root in the network namespace of `pid`, on the machine's files. */
export const inNetworkOf = (pid = 0): string[] => ["nsenter", `--target=${pid}`, "--user", "--net"];

/** The same with the nodes' files, for `ip` and `nft`. */
export const withNodePrograms = (pid: number): string[] => [...inNetworkOf(pid), "unshare", `--root=${systemRoot()}`];

/** The start of a command that runs on a node as its root, as one would over SSH. */
export function onNode(dir: string, name: string): string[] {
  const pid = Number(readFileSync(join(nodeDir(dir, name), "pid"), "utf8"));
  const namespaces = ["--mount", "--uts", "--ipc", `--pid=/proc/${pid}/ns/pid_for_children`];
  return [...inNetworkOf(pid), ...namespaces, "/bin/busybox", "env", "-i", `PATH=${NODE_PATH}`];
}

export const onRouter = (dir: string): string[] => withNodePrograms(Number(readFileSync(routerPidFile(dir), "utf8")));
