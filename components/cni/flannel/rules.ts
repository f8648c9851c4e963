import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type Finding, refusal } from "../../base/findings.ts";
import { fromSettings, isMap, mergeValues, parseJson, settingsOf, type Values, valueAt } from "../../base/values.ts";
import { asKeys } from "../../config/yaml/print.ts";
import type { Container } from "../../kube/kinds.ts";
import type { Addressing } from "../rules/addresses.ts";
import { fixedSetting } from "../rules/changes.ts";
import { DEFAULT_POD_CIDR, FAMILIES, ofFamily, parseCidrs } from "../rules/cidr.ts";
import type { KeySetting } from "../rules/validation.ts";
import type { FlannelSpec } from "./plugin.ts";

export const FLANNEL_AGENT = "kube-flannel-ds";
export const FLANNEL_CONFIG = "kube-flannel-cfg";

interface FlannelAddressing extends Addressing {
  backend: string | undefined;
}

export const FLANNEL_DEFAULTS = { podCidr: DEFAULT_POD_CIDR, flannel: { backend: "host-gw" } };

export const FLANNEL_RANGE = { 4: "podCidr", 6: "podCidrv6" } as const;

export function flannelSettings(spec: FlannelSpec): KeySetting<FlannelSpec>[] {
  const ranges = parseCidrs(spec.podCidr);
  const settings = (ranges.length > 0 ? FAMILIES : []).map(
    (family): KeySetting<FlannelSpec> => ({
      key: "podCidr",
      path: [FLANNEL_RANGE[family]],
      value: ofFamily(ranges, family)[0]?.text ?? "",
    }),
  );
  return spec.backend ? [...settings, { key: "backend", path: ["flannel", "backend"], value: spec.backend }] : settings;
}

export const flannelValues = (spec: FlannelSpec): Values =>
  mergeValues(fromSettings(flannelSettings(spec)), spec.values);

/** flanneld exits on a node whose own podCIDR is not inside its network. */
export function flannelAddressing(values: Values): FlannelAddressing {
  const ranges = parseCidrs([values.podCidr, values.podCidrv6]);
  const backend = valueAt(values, ["flannel", "backend"]);
  return {
    pools: ranges.map((range) => ({ range })),
    nodeFamilies: ranges.map(({ family }) => family),
    backend: typeof backend === "string" ? backend : undefined,
  };
}

export function flannelChanges(live: FlannelAddressing, wanted: FlannelAddressing): Finding[] {
  return fixedSetting("flannel's backend", live.backend, wanted.backend, `set backend to ${live.backend}`);
}

function mapIn(json: string | undefined): Values {
  const parsed = parseJson(json);
  return isMap(parsed) ? parsed : {};
}

/** The chart writes values into JSON as they come, and flanneld exits on what it cannot parse. */
export function netConfFindings(config: Record<string, string>): Finding[] {
  const message =
    `The chart renders a net-conf.json in ${FLANNEL_CONFIG} that is not JSON, so no agent would start. ` +
    "Correct the backend's options in values.flannel; tunnelMode has to bring its own quotes.";
  return isMap(parseJson(config["net-conf.json"])) ? [] : [refusal(message)];
}

/** The chart's key for each backend option. WireGuard's PSK is among them, so print none of their values. */
const BACKEND_KEYS = {
  Port: "backendPort",
  ListenPort: "backendPort",
  ListenPortV6: "backendPortv6",
  VNI: "vni",
  GBP: "GBP",
  DirectRouting: "directRouting",
  MTU: "mtu",
  MacPrefix: "macPrefix",
  PersistentKeepaliveInterval: "keepaliveInterval",
  PSK: "psk",
};
const STOCK_FLAGS = ["--ip-masq", "--kube-subnet-mgr"];
const STOCK_IMAGE =
  /^((ghcr\.io\/flannel-io|(docker\.io\/)?(flannel|flannelcni|rancher)|quay\.io\/coreos)\/[\w-]*flannel)$/;

function isStockCniConf(text: string | undefined): boolean {
  const { name, plugins } = mapIn(text);
  const stock = (plugin: unknown) => ["flannel", "portmap"].includes(String(valueAt(plugin, ["type"])));
  return !Array.isArray(plugins) || (name === "cbr0" && plugins.every(stock));
}

/** The chart's values that say what a running flannel does, wherever that departs from the stock chart. */
export function liveFlannelValues(config: Record<string, string>, container?: Container): Values {
  const network = mapIn(config["net-conf.json"]);
  const backend = isMap(network.Backend) ? network.Backend : {};
  const flags = [...(container?.command?.slice(1) ?? []), ...(container?.args ?? [])].filter(
    (flag) => !flag.startsWith("--healthz-port"),
  );
  const repository = container?.image?.replace(/(:[^:/]+)?(@.*)?$/, "");
  const options = Object.entries(BACKEND_KEYS).flatMap(([option, key]) =>
    backend[option] ? [[key, backend[option]]] : [],
  );
  return mergeValues({
    podCidr: network.EnableIPv4 === false ? "" : network.Network,
    podCidrv6: network.EnableIPv6 ? network.IPv6Network : undefined,
    flannel: {
      backend: backend.Type,
      ...Object.fromEntries(options),
      // The chart puts this one into JSON without quotes, so the value has to bring them.
      tunnelMode: backend.Mode && backend.Mode !== "separate" ? JSON.stringify(backend.Mode) : undefined,
      enableNFTables: network.EnableNFTables || undefined,
      args: container && !isDeepStrictEqual(flags.toSorted(), STOCK_FLAGS) ? flags : undefined,
      cniConf: isStockCniConf(config["cni-conf.json"]) ? undefined : config["cni-conf.json"],
      image: repository && !STOCK_IMAGE.test(repository) ? { repository } : undefined,
    },
  });
}

/** Refuses to adopt a flannel from a manifest where the chart would drop what someone set in it. */
export function droppedByAdoption(live: Values, stated: Values): Finding[] {
  const dropped = settingsOf(live)
    .filter(({ path }) => valueAt(stated, path) === undefined && path.at(-1) !== "backend")
    .filter(({ path, value }) => value !== valueAt(FLANNEL_DEFAULTS, path))
    .map(({ path, value }) => ({ path, value: path.at(-1) === "psk" ? "${secrets.flannelPsk}" : value }));
  if (dropped.length === 0) return [];
  const message = "The running flannel has settings that the chart's defaults would replace. To keep them, add:";
  return [refusal(message + asKeys({ values: fromSettings(dropped) }), "adopt-changes")];
}

export function configChecksum(config: Record<string, string>): string {
  return createHash("sha256")
    .update(JSON.stringify(Object.entries(config).sort()))
    .digest("hex");
}
