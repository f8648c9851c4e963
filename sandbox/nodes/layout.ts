// Where everything is on real nodes. The addresses exist only inside the sandbox's own network namespaces.
import { join } from "node:path";
import ipaddr from "ipaddr.js";
import { isIpv6, type Settings } from "../options.ts";

export type Family = 4 | 6;

const ROUTER_HOST = 254;
const addressOf = (family: Family, subnet: number, host: number): string =>
  family === 4 ? `198.18.${subnet}.${host}` : `2001:db8:${subnet + 1}::${host}`;

/** The router's address in a subnet. In the first one it also serves the API and the registry. */
export const gatewayOf = (subnet: number, family: Family): string => addressOf(family, subnet, ROUTER_HOST);
export const ROUTER = gatewayOf(0, 4);
export const REGISTRY_PORT = 5000;

/** Nodes always have IPv4, and IPv6 too where their pods do. */
export const familiesOf = ({ podCidrs }: Pick<Settings, "podCidrs">): Family[] =>
  podCidrs.some(isIpv6) ? [4, 6] : [4];

export interface NodePlace {
  name: string;
  subnet: number;
  /** One for each family, IPv4 first. */
  addresses: string[];
}

/** With two subnets, the last node is alone in the second. */
export function placesOf(settings: Pick<Settings, "nodes" | "subnets" | "podCidrs">): NodePlace[] {
  return Array.from({ length: settings.nodes }, (_, index) => {
    const subnet = settings.subnets === 2 && index === settings.nodes - 1 ? 1 : 0;
    const addresses = familiesOf(settings).map((family) => addressOf(family, subnet, index + 1));
    return { name: `node-${index + 1}`, subnet, addresses };
  });
}

/** The tenth address of the Service range, as kubeadm has it. */
export function dnsAddress({ serviceCidrs: [cidr = ""] }: Pick<Settings, "serviceCidrs">): string {
  return ipaddr.IPv4.networkAddressFromCIDR(cidr)
    .toString()
    .replace(/\d+$/, (last) => `${Number(last) + 10}`);
}

/** A node's settings and logs. It sees this directory as /node. */
export const nodeDir = (dir: string, name: string): string => join(dir, "nodes", name);
export const registryDir = (dir: string): string => join(dir, "registry");
export const routerPidFile = (dir: string): string => join(dir, "router.pid");
