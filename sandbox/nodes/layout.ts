// Where everything is on real nodes. The addresses exist only inside the sandbox's own network namespaces.
import { join } from "node:path";
import ipaddr from "ipaddr.js";
import type { Settings } from "../options.ts";

/** The router's address in a subnet. In the first one it also serves the API and the registry. */
export const gatewayOf = (subnet: number): string => `198.18.${subnet}.254`;
export const ROUTER = gatewayOf(0);
export const REGISTRY_PORT = 5000;

export interface NodePlace {
  name: string;
  subnet: number;
  address: string;
}

/** With two subnets, the last node is alone in the second. */
export function placesOf({ nodes, subnets }: Pick<Settings, "nodes" | "subnets">): NodePlace[] {
  return Array.from({ length: nodes }, (_, index) => {
    const subnet = subnets === 2 && index === nodes - 1 ? 1 : 0;
    return { name: `node-${index + 1}`, subnet, address: `198.18.${subnet}.${index + 1}` };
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
