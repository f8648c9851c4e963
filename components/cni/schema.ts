import { z } from "zod";
import { addonKeys, dnsLabel, objectName } from "../config/schema.ts";
import { HELM_GUARDS, optionalChart, releaseName, valuesKeys } from "../helm/schema.ts";
import { PLUGINS, pluginNamed } from "./plugin.ts";
import { DEFAULT_POD_CIDR, podRangeFault } from "./rules/cidr.ts";
import { specFaults } from "./rules/validation.ts";

const CNI_GUARDS = [
  "second-cni",
  "plugin-change",
  "cidr-overlap",
  "cidr-too-small",
  "node-cidrs",
  "fixed-setting",
  "downgrade",
  "skip-minor",
  "operator-replicas",
  "placement",
  "unused-pool",
] as const;
export type CniGuard = (typeof CNI_GUARDS)[number];

const CIDR_CURE = "must be a CIDR such as 10.244.0.0/16, or a list of them";
const cidr = z.string().superRefine((text, context) => {
  const message = podRangeFault(text);
  if (message) context.addIssue({ code: "custom", message });
});

export const verifyKeys = z.strictObject(
  {
    mode: z
      .enum(["auto", "require", "off"])
      .default("auto")
      .describe("Lost packets fail the run. Probes that cannot run give a warning (auto), or fail it too (require)."),
    image: z
      .string()
      .regex(/^[A-Za-z0-9[][\w.:/@+[\]-]*$/, "must be an image reference, such as mirror.example.com/busybox:1.37.0")
      .default("docker.io/library/busybox:1.37.0")
      .describe("The probes' image, which must hold BusyBox."),
    namespace: dnsLabel.optional().describe("An existing namespace for the probes. Default: the release's."),
    imagePullSecrets: z.array(objectName).optional().describe("Secrets in that namespace to pull the image with."),
  },
  { error: ({ code }) => (code === "invalid_type" ? 'must be a map, such as { mode: "off" }' : undefined) },
);

const commonKeys = z.strictObject({
  ...addonKeys([...HELM_GUARDS, ...CNI_GUARDS]),
  podCidr: z
    .union([cidr, z.array(cidr).min(1, CIDR_CURE)], { error: CIDR_CURE })
    .optional()
    .describe(
      `The pods' address range, or a list for dual stack. Default: ${DEFAULT_POD_CIDR}. ` +
        "Cilium with ipam kubernetes has no default, and only checks it against the nodes.",
    ),
  release: releaseName.optional().describe("The Helm release's name. Default: the plugin's name."),
  namespace: dnsLabel
    .optional()
    .describe("The release's namespace. Default: kube-system, tigera-operator or kube-flannel."),
  chart: optionalChart,
  ...valuesKeys,
  verify: verifyKeys.prefault({}).describe("The test with real packets, after a run installs or changes the network."),
});

/** The keys that all plugins share. Each plugin adds its own. */
export type CniSpec = z.output<typeof commonKeys>;

export const cniSchema = z
  .strictObject({
    plugin: z.enum(PLUGINS.map(({ name }) => name)).describe("The pod network to install."),
    ...commonKeys.shape,
    ...(Object.assign({}, ...PLUGINS.map(({ keys }) => keys)) as object),
  })
  .superRefine((spec, context) => {
    for (const fault of specFaults(spec, pluginNamed(spec.plugin), PLUGINS))
      context.addIssue({ code: "custom", ...fault });
  });
