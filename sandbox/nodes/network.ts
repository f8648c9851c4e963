// The wires: a bridge for each subnet, and a router between them that has no route out.
import { existsSync } from "node:fs";
import { gatewayOf, type NodePlace } from "./layout.ts";
import { inNetworkOf, missing, output, systemRoot } from "./namespaces.ts";

async function ip(pid: number, ...commands: string[]): Promise<void> {
  for (const command of commands)
    await output([...inNetworkOf(pid), "unshare", `--root=${systemRoot()}`, "ip", ...command.split(" ")]);
}

const KERNEL_MODULES: Record<string, string[]> = {
  bridge: ["ip", "link", "add", "test-bridge", "type", "bridge"],
  veth: ["ip", "link", "add", "test-veth", "type", "veth"],
  vxlan: ["ip", "link", "add", "test-vxlan", "type", "vxlan", "id", "1", "dstport", "8472"],
  nf_tables: ["nft", "add table ip test"],
};

/** Tries each kernel feature in a network namespace that ends with the try. */
export async function checkKernel(router: number): Promise<void> {
  const absent = existsSync("/proc/sys/net/bridge") ? [] : ["br_netfilter"];
  for (const [module, command] of Object.entries(KERNEL_MODULES))
    await output([...inNetworkOf(router), "unshare", "--net", `--root=${systemRoot()}`, ...command]).catch(() =>
      absent.push(module),
    );
  if (absent.length > 0)
    throw missing(`the kernel's ${absent.join(", ")}`, `As root, run "modprobe -a ${absent.join(" ")}".`);
}

export async function createRouter(router: number, subnets: number): Promise<void> {
  await ip(router, "link set lo up");
  for (let subnet = 0; subnet < subnets; subnet++) {
    // A bridge without an address of its own would change it whenever a node comes or goes.
    const bridge = `link add lan${subnet} address 02:00:00:00:00:0${subnet + 1} up type bridge`;
    await ip(router, bridge, `address add ${gatewayOf(subnet)}/24 dev lan${subnet}`);
  }
  const settings = "echo 1 >/proc/sys/net/ipv4/ip_forward; echo 0 >/proc/sys/net/bridge/bridge-nf-call-iptables";
  await output([...inNetworkOf(router), "sh", "-ec", settings]);
}

/** The API server reaches webhooks through a node's kube-proxy. What the router forwards does not take this route. */
export const routeServices = (router: number, serviceCidr: string, via: NodePlace): Promise<void> =>
  ip(router, `route add ${serviceCidr} via ${via.address} table 1`, "rule add iif lo table 1");

export async function plugIn(router: number, node: number, { name, subnet, address }: NodePlace): Promise<void> {
  await ip(router, `link add ${name} up master lan${subnet} type veth peer name eth0 netns ${node}`);
  await ip(
    node,
    "link set lo up",
    // Without segmentation offload, packets have the size that they would have on a wire.
    "link set eth0 gso_max_segs 1 up",
    `address add ${address}/24 dev eth0`,
    `route add default via ${gatewayOf(subnet)}`,
  );
}

export const unplug = (router: number, { name }: NodePlace): Promise<void> => ip(router, `link delete ${name}`);
