import { join } from "node:path";
import type { RunOptions } from "./olm/index.ts";

export const CONTEXT = "keelson-sandbox";

export const OLM_CHOICES = ["v0", "v1", "both", "none"] as const;
export type OlmChoice = (typeof OLM_CHOICES)[number];

export interface SandboxOptions {
  /** How many nodes there are. Default 3. */
  nodes?: number;
  /** Real kubelets, containers and packets in place of kwok. IPv4 or dual stack, and by default without OLM. */
  real?: boolean;
  /** With real nodes, 2 puts the last one behind a router. Default 1. */
  subnets?: number;
  /** Makes the first node a tainted control-plane node, as kubeadm leaves it. */
  taintedControlPlane?: boolean;
  /** One range, or two for dual stack. */
  podCidr?: string | string[];
  serviceCidr?: string | string[];
  /** The cluster already has a pod network, so its DNS is ready at once. */
  network?: boolean;
  /**
   * Which OLM is installed. Default, and true: `v0`. With `none` a simulator starts to work once a stack has installed
   * its OLM; with false none ever does.
   */
  olm?: boolean | OlmChoice;
  /** Directories of file-based catalogs. Default: sandbox/catalog. */
  catalogs?: string[];
  /** A directory with OLM's own CRDs, to use in place of the sandbox's minimal ones. */
  olmCrds?: string;
  olmV1Crds?: string;
  /** Further options of the OLM simulator, such as its pace. */
  simulator?: Omit<RunOptions, "catalogDirs">;
  /** Only etcd and the API server: no controller runs. With `olm: true` it has OLM's CRDs, but no simulator. */
  apiOnly?: boolean;
  /** Writes every request of the sandbox's users to audit.log. */
  audit?: boolean;
}

export type Settings = ReturnType<typeof withDefaults>;

export function withDefaults(options: SandboxOptions) {
  const podCidrs = [options.podCidr ?? "10.244.0.0/16"].flat();
  const serviceCidrs = podCidrs.map((cidr) => (isIpv6(cidr) ? "fd00:10:96::/112" : "10.96.0.0/16"));
  const olm = options.olm ?? !(options.apiOnly || options.real);
  return {
    ...options,
    nodes: options.nodes ?? 3,
    real: options.real ?? false,
    subnets: options.subnets ?? 1,
    olm: olm === true ? "v0" : olm,
    catalogs: options.catalogs ?? [join(import.meta.dirname, "catalog")],
    podCidrs,
    serviceCidrs: [options.serviceCidr ?? serviceCidrs].flat(),
  };
}

export const installsOlm = ({ olm }: Settings, version: "v0" | "v1"): boolean => olm === version || olm === "both";

/** Not with real nodes, whose API server must reach real pods. */
export const simulatesOlmV1 = ({ olm, apiOnly, real }: Settings): boolean =>
  !apiOnly && !real && olm !== false && olm !== "v0";

/** In the sandbox's directory. Through it the API server reaches the simulator's catalogd. */
export const EGRESS_SOCKET = "egress.sock";

export const isIpv6 = (cidr: string): boolean => cidr.includes(":");

/** The files of the sandbox that lives in `dir`. */
export const filesOf = (dir: string) => ({
  /** Marks the directory as a sandbox, and names its supervisor. */
  state: join(dir, "keelson-sandbox.json"),
  kubeconfig: join(dir, "kubeconfig"),
  /** The sandbox's own parts sign in as another user, whom the audit log leaves out. */
  systemKubeconfig: join(dir, "system.kubeconfig"),
  certificate: join(dir, "pki", "apiserver.crt"),
  auditLog: join(dir, "audit.log"),
  log: (part: string) => join(dir, `${part}.log`),
});
