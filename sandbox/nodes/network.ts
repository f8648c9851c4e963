// The wires: a bridge for each subnet, and a router between them that has no route out.
import { existsSync } from "node:fs";
import { isIpv6, type Settings } from "../options.ts";
import { familiesOf, gatewayOf, type NodePlace } from "./layout.ts";
import { inNetworkOf, missing, output, systemRoot, withNodePrograms } from "./namespaces.ts";

async function ip(pid: number, ...commands: string[]): Promise<void> {
  for (const command of commands) await output([...withNodePrograms(pid), "ip", ...command.split(" ")]);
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

/** Without `nodad`, an IPv6 address would be unusable for its first second. */
const addAddress = (address: string, device: string): string =>
  `address add ${isIpv6(address) ? `${address}/64 nodad` : `${address}/24`} dev ${device}`;

/** Sets values below /proc/sys/net, which belong to the network namespace. */
async function sysctl(pid: number, values: Record<string, number>): Promise<void> {
  const script = Object.entries(values).map(([name, value]) => `echo ${value} >/proc/sys/net/${name}`);
  await output([...inNetworkOf(pid), "sh", "-ec", script.join("\n")]);
}

const forwarding = (addresses: string[]) =>
  Object.fromEntries(addresses.map((address) => [isIpv6(address) ? "ipv6/conf/all/forwarding" : "ipv4/ip_forward", 1]));

export async function createRouter(router: number, settings: Settings): Promise<void> {
  await ip(router, "link set lo up");
  for (let subnet = 0; subnet < settings.subnets; subnet++) {
    const addresses = familiesOf(settings).map((family) => gatewayOf(subnet, family));
    // A bridge without an address of its own would change it whenever a node comes or goes.
    const bridge = `link add lan${subnet} address 02:00:00:00:00:0${subnet + 1} up type bridge`;
    await ip(router, bridge, ...addresses.map((address) => addAddress(address, `lan${subnet}`)));
    await sysctl(router, forwarding(addresses));
  }
}

/** The API server reaches webhooks through a node's kube-proxy. What the router forwards does not take this route. */
export const routeServices = (router: number, serviceCidr: string, via: NodePlace): Promise<void> =>
  ip(router, `route add ${serviceCidr} via ${via.addresses[0]} table 1`, "rule add iif lo table 1");

export async function plugIn(router: number, node: number, { name, subnet, addresses }: NodePlace): Promise<void> {
  await ip(router, `link add ${name} up master lan${subnet} type veth peer name eth0 netns ${node}`);
  await ip(
    node,
    "link set lo up",
    // Without segmentation offload, packets have the size that they would have on a wire.
    "link set eth0 gso_max_segs 1 up",
    ...addresses.map((address) => addAddress(address, "eth0")),
    ...addresses.map((address) => `route add default via ${gatewayOf(subnet, isIpv6(address) ? 6 : 4)}`),
  );
  await sysctl(node, {
    ...forwarding(addresses),
    "bridge/bridge-nf-call-iptables": 1,
    "bridge/bridge-nf-call-ip6tables": 1,
  });
}

export const unplug = (router: number, { name }: NodePlace): Promise<void> => ip(router, `link delete ${name}`);
