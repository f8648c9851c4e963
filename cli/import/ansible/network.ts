import { mergeValues, type Values } from "../../../components/base/values.ts";
import type { Found } from "./found.ts";
import type { Variables } from "./variables.ts";

const REPAIR = "noble_cilium_repair_argo_ssa_on_hubble_secret";
const ALWAYS = "noble_cilium_delete_hubble_server_certs_if_present";

export const NETWORK_VARIABLES = [
  "cni_plugins",
  REPAIR,
  ALWAYS,
  "noble_repo_root",
  "noble_kubeconfig",
  "cilium_helm_values",
];

const STAYS = "these stay with Ansible";
const TALOS_VALUES = "clusters/noble/bootstrap/cilium/values.yaml";
/** The range that flannel's manifest is written for. */
const FLANNEL_RANGE = "10.244.0.0/16";

function versionIn(address: Found | undefined, variables: Variables): string | undefined {
  const [, version] = /\/(v\d+\.\d+\.\d+)\//.exec(String(address?.value)) ?? [];
  if (version)
    variables.note(address as Found, `gives the version, ${version}; the plugin is installed from its Helm chart`);
  return version;
}

function ciliumChart(chart: Found | undefined, variables: Variables): Values {
  const name = variables.text(chart?.at("ref"))?.replace(/^[\w.-]+\//, "");
  return { repo: name?.startsWith("oci://") ? undefined : variables.text(chart?.at("url")), name };
}

function chartOf(plugin: string, variables: Variables): Values | undefined {
  const sources = variables.container(variables.get("cni_plugins"), "map")?.at(plugin);
  const address = sources?.at(plugin === "calico" ? "calico_operator" : "flannel_repo");
  const chart = mergeValues(
    plugin === "cilium" ? ciliumChart(sources?.at("chart"), variables) : { version: versionIn(address, variables) },
  );
  if (chart.version === undefined)
    variables.note("keelson:cni", "the variables name no version; set chart.version to the one that runs");
  return Object.keys(chart).length > 0 ? chart : undefined;
}

/** network-plugin.yml. */
function fromCluster(variables: Variables): Values | undefined {
  const cluster = variables.container(variables.get("k8s"), "map");
  const network = variables.container(cluster?.at("network"), "map");
  if (cluster) variables.noteOthers(cluster, ["network"], STAYS);
  if (!network) return undefined;
  variables.noteOthers(network, ["cni_plugin", "pod_cidr"], STAYS);
  const plugin = variables.text(network.at("cni_plugin"));
  if (plugin === undefined) return variables.note(network, "names no cni_plugin, so no pod network is carried over");
  const podCidr = variables.text(network.at("pod_cidr"));
  if (plugin === "flannel" && podCidr !== undefined && podCidr !== FLANNEL_RANGE) {
    variables.note(network.at("pod_cidr"), `now reaches flannel, which the playbook left at ${FLANNEL_RANGE}`);
  }
  const choices = {
    ipam: plugin === "cilium" ? "kubernetes" : undefined,
    backend: plugin === "flannel" ? "host-gw" : undefined,
  };
  return { plugin, podCidr, ...choices, chart: chartOf(plugin, variables) };
}

/** cilium-talos.yml. */
function fromTalos(variables: Variables): Values | undefined {
  const [repair, always, root] = [REPAIR, ALWAYS, "noble_repo_root"].map((name) => variables.get(name));
  if (!(repair || always || root)) return undefined;
  const directory = variables.text(root);
  if (directory === undefined)
    variables.note("noble_repo_root", `is defined elsewhere; add its ${TALOS_VALUES} to keelson:cni.valuesFiles`);
  const [repairs, forced] = [variables.flag(repair) ?? true, variables.flag(always)];
  return {
    plugin: "cilium",
    chart: { version: "1.19.4" },
    hubbleSecretRepair: repairs ? (forced ? "always" : "auto") : "off",
    valuesFiles: directory === undefined ? undefined : [`${directory}/${TALOS_VALUES}`],
  };
}

/** The values for Cilium in the inventories that ovn.yml runs with. */
function fromValues(variables: Variables): Values | undefined {
  const found = variables.get("cilium_helm_values");
  if (!found || found.value === null) return undefined;
  variables.note(found, "is carried over without the values and the chart version that its role adds");
  return { plugin: "cilium", values: variables.data(found) };
}

/** Keelson's variables do not reach Pulumi's own keys, so this one cannot be left as a gap. */
function kubeconfigOf(variables: Variables): string | undefined {
  const found = variables.get("noble_kubeconfig");
  const obstacle = found && variables.obstacle(found);
  return found && obstacle ? variables.note(found, `${obstacle}; set kubernetes:kubeconfig`) : variables.text(found);
}

export function importNetwork(variables: Variables): Values {
  const cluster = fromCluster(variables);
  const cilium = [fromTalos(variables), fromValues(variables)].filter((settings) => settings !== undefined);
  const clash = cluster !== undefined && cluster.plugin !== "cilium" && cilium.length > 0;
  if (clash) variables.note("keelson:cni", `the Cilium variables are left out, since cni_plugin is ${cluster.plugin}`);
  const cni = cluster || cilium.length > 0 ? mergeValues(cluster, ...(clash ? [] : cilium)) : undefined;
  return { "kubernetes:kubeconfig": kubeconfigOf(variables), cni };
}
