import { z } from "zod";
import type { Values } from "../base/values.ts";
import { addonKeys, dnsLabel, duration, secretText } from "../config/schema.ts";
import { type DefaultChart, HELM_GUARDS, optionalChart, releaseName, valuesKeys } from "../helm/schema.ts";

const OVN_GUARDS = ["downgrade", "second-ovn", "placement", "node-not-ready"] as const;
export type OvnGuard = (typeof OVN_GUARDS)[number];

export const OVN_CHART: DefaultChart = {
  repo: "https://vexxhost.github.io/openstack-helm",
  name: "ovn",
  version: "1.1.0",
};

const OVN_IMAGE =
  "ghcr.io/vexxhost/ovn:v24.03.7-3@sha256:deb1966eff94d8da072a3647db63546722094deb3ef34b6b464609bcba61887a";
const ON_CONTROL_PLANE = { node_selector_key: "openstack-control-plane", node_selector_value: "enabled" };

/** The user's values are merged over these. */
export const OVN_VALUES: Values = {
  images: {
    tags: {
      ovn_ovsdb_nb: OVN_IMAGE,
      ovn_ovsdb_sb: OVN_IMAGE,
      ovn_northd: OVN_IMAGE,
      ovn_controller: OVN_IMAGE,
      ovn_controller_kubectl: OVN_IMAGE,
      dep_check:
        "ghcr.io/vexxhost/kubernetes-entrypoint:edge@sha256:8921b64b87af184a1421dd856b2703bcf3cff9f50863cd0d18371cf964a87bd3",
      vector: "docker.io/timberio/vector:0.38.0-debian",
      ovn_logging_parser:
        "ghcr.io/vexxhost/neutron:2025.2@sha256:7908c6b56c007df8c147024500b5e5d7d2ab716692cc04f93fd25e69180257a7",
      ovn_bgp_agent:
        "ghcr.io/vexxhost/ovn-bgp-agent:2025.2@sha256:378cf940ac012cbdc6db1ee84d123785adde4cbb78a0aa8f08861342077cd6ce",
    },
  },
  labels: {
    ovn_ovsdb_nb: ON_CONTROL_PLANE,
    ovn_ovsdb_sb: ON_CONTROL_PLANE,
    ovn_northd: ON_CONTROL_PLANE,
    ovn_controller_gw: ON_CONTROL_PLANE,
  },
  volume: { ovn_ovsdb_nb: { size: "20Gi" }, ovn_ovsdb_sb: { size: "20Gi" } },
  pod: {
    // With these labels on, every selector differs from that of the older charts, and selectors cannot be edited.
    labels: { include_app_kubernetes_io: false },
    replicas: { ovn_ovsdb_nb: 3, ovn_ovsdb_sb: 3, ovn_northd: 3 },
    affinity: {
      anti: {
        type: { default: "requiredDuringSchedulingIgnoredDuringExecution" },
        topologyKey: { default: "kubernetes.io/hostname" },
      },
    },
    probes: {
      ovn_northd: {
        northd: {
          liveness: { enabled: true, params: { initialDelaySeconds: 30, timeoutSeconds: 30, periodSeconds: 60 } },
        },
      },
    },
    // The log parser mounts a Secret of Neutron's, and Neutron is installed after OVN.
    sidecars: { vector: false, ovn_logging_parser: false },
  },
  manifests: { daemonset_ovn_bgp_agent: false },
};

/** What SSH uses for the keys that are left unset. */
export const SSH_DEFAULTS = { user: "root", port: 22, sudo: false, knownHostsFile: "~/.ssh/known_hosts" } as const;

const host = z
  .string()
  .regex(/^[\w:][\w.:-]{0,252}$/, "must be a host name or an IP address, without a user or brackets")
  .refine((text) => text.split(":").length !== 2, "must not hold a port: set port instead");
const user = z.string().regex(/^\w[\w.@\\-]{0,99}\$?$/, "must be a user name");
const PORT_CURE = "must be a port number from 1 to 65535";
const port = z.int({ error: PORT_CURE }).min(1, PORT_CURE).max(65535, PORT_CURE);

const privateKey = secretText.refine(
  (key) => typeof key !== "string" || !/^[~./][\w./~-]*$/.test(key),
  "must be the key itself, not its path: store it in keelson:secrets and write ${secrets.<name>}",
);

const sshKeys = {
  hosts: z
    .array(host)
    .min(1, "must name at least one host")
    .refine((hosts) => new Set(hosts).size === hosts.length, "must not name a host twice")
    .optional()
    .describe("SSH: the names or addresses of the nodes that run the controller."),
  user: user.optional().describe(`SSH: the login. Default: ${SSH_DEFAULTS.user}.`),
  port: port.optional().describe(`SSH: the port. Default: ${SSH_DEFAULTS.port}.`),
  sudo: z.boolean().optional().describe("SSH: set to true to run crictl through sudo, which must ask no password."),
  privateKey: privateKey.optional().describe("SSH: the private key itself, as ${secrets.<name>}. Default: the agent."),
  knownHostsFile: z
    .string()
    .min(1)
    .optional()
    .describe(`SSH: the file with the keys of the hosts and the bastion. Default: ${SSH_DEFAULTS.knownHostsFile}.`),
  bastion: z
    .strictObject(
      {
        host: host.describe("Its name or address."),
        user: user.optional().describe("Its login. Default: that of the hosts."),
        port: port.optional().describe(`Its port. Default: ${SSH_DEFAULTS.port}.`),
        privateKey: privateKey.optional().describe("Its private key. Default: that of the hosts."),
      },
      {
        error: ({ code }) =>
          code === "invalid_type" ? "must be a map, such as { host: jump.example.com }" : undefined,
      },
    )
    .optional()
    .describe("SSH: a host to jump through."),
};

const prePull = z
  .strictObject(
    {
      via: z
        .enum(["daemonset", "ssh", "off"])
        .default("daemonset")
        .describe("A short-lived DaemonSet, crictl over SSH, or no pull ahead of time."),
      retries: z.int().min(0).max(100).default(5).describe("How often a failed pull is tried again."),
      retryDelay: duration.default("10s").describe("The pause between two tries."),
      ...sshKeys,
    },
    { error: ({ code }) => (code === "invalid_type" ? 'must be a map, such as { via: "off" }' : undefined) },
  )
  .superRefine((pull, context) => {
    const fault = (path: string[], message: string): void => context.addIssue({ code: "custom", path, message });
    if (pull.via !== "ssh") {
      for (const key of Object.keys(sshKeys) as (keyof typeof sshKeys)[])
        if (pull[key] !== undefined) fault([key], "is only read with via: ssh; set that, or remove the key");
    } else if (pull.hosts === undefined) {
      fault(["hosts"], "is needed with via: ssh; list the nodes that run the controller");
    }
  })
  .prefault({})
  .describe("How the controller's images reach the nodes before any controller is stopped.");

export const ovnSchema = z.strictObject({
  // Controllers restart one node at a time, and the chart's readiness probe takes up to a minute and a half for each.
  ...addonKeys([...HELM_GUARDS, ...OVN_GUARDS], "1h"),
  release: releaseName.default("ovn").describe("The Helm release's name."),
  namespace: dnsLabel.default("openstack").describe("Its namespace. It is created when missing, and never deleted."),
  chart: optionalChart,
  ...valuesKeys,
  migration: z
    .enum(["rolling", "recreate"])
    .default("rolling")
    .describe(
      "How an older controller DaemonSet goes: rolling hands its pods over, recreate deletes them all at once.",
    ),
  prePull,
});

export type OvnSpec = z.output<typeof ovnSchema>;
export type PrePullSpec = OvnSpec["prePull"];
