import { fromSettings, mergeValues, type Values } from "../../../components/base/values.ts";
import { valueText } from "../../../components/config/faults.ts";
import type { Variables } from "./variables.ts";

const BACKEND = "atmosphere_network_backend";
const IMAGE_MAPS = ["atmosphere_images", "atmosphere_image_overrides"];
const VALUE_MAPS = ["_ovn_helm_values", "ovn_helm_values"];
const SWITCHES: Record<string, string[][]> = {
  ovn_network_logging_parser_enabled: [
    ["pod", "sidecars", "ovn_logging_parser"],
    ["pod", "sidecars", "vector"],
  ],
  ovn_bgp_agent_enabled: [["manifests", "daemonset_ovn_bgp_agent"]],
};
const OWN = [
  "ovn_helm_release_name",
  "ovn_helm_release_namespace",
  "ovn_helm_chart_ref",
  ...VALUE_MAPS,
  ...Object.keys(SWITCHES),
];

export const OVN_VARIABLES = [BACKEND, ...OWN, ...IMAGE_MAPS];

function imageValues(variables: Variables): Values {
  const maps = IMAGE_MAPS.flatMap((name) => variables.container(variables.get(name), "map") ?? []);
  return fromSettings(
    maps.flatMap((map) => {
      const images = map.children().filter(({ key }) => /^(ovn_.*|dep_check|vector)$/.test(key));
      variables.noteOthers(
        map,
        images.map(({ key }) => key),
        "these images are not OVN's",
      );
      return images.map((image) => ({ path: ["images", "tags", image.key], value: variables.text(image) }));
    }),
  );
}

function switchValues(variables: Variables): Values {
  return fromSettings(
    Object.entries(SWITCHES).flatMap(([name, paths]) => {
      const value = variables.flag(variables.get(name));
      return value === undefined ? [] : paths.map((path) => ({ path, value }));
    }),
  );
}

/** The role's own values come from its images and switches, so those take their place. The user's come last. */
function valuesOf(variables: Variables): Values | undefined {
  const [role, user] = VALUE_MAPS.map((name) => variables.container(variables.get(name), "map")).map(
    (found) => found && (variables.data(found) as Values),
  );
  const values = mergeValues(role, imageValues(variables), switchValues(variables), user);
  return Object.keys(values).length > 0 ? values : undefined;
}

function chartOf(variables: Variables): Values | undefined {
  const found = variables.get("ovn_helm_chart_ref");
  const reference = variables.text(found);
  if (!found || reference === undefined)
    return variables.note("ovn_helm_chart_ref", "is defined elsewhere; set keelson:ovn.chart to the chart that runs");
  if (reference.startsWith("oci://")) {
    variables.note(found, "names no version; set keelson:ovn.chart.version to the one that runs");
    return { name: reference };
  }
  variables.note(
    found,
    "names the chart as the Ansible host sees it; copy it into the project and set keelson:ovn.chart.path",
  );
  return { path: reference };
}

export function importOvn(variables: Variables): Values {
  const found = variables.get(BACKEND);
  const unclear = found && variables.obstacle(found);
  if (found && !unclear && String(found.value) !== "ovn") {
    variables.note(found, `is ${valueText(String(found.value ?? ""))}, not "ovn", so OVN is left out`);
    return {};
  }
  if (!found && OWN.every((name) => variables.all(name).length === 0)) return {};
  if (!found || unclear)
    variables.note(found ?? BACKEND, `${unclear ?? "is defined elsewhere"}; remove keelson:ovn unless it is ovn`);
  variables.note(
    "keelson:ovn",
    "images are pulled by a DaemonSet and old controllers go one by one; prePull.via: ssh and migration: recreate do as the playbook did",
  );
  const ovn = mergeValues({
    release: variables.text(variables.get("ovn_helm_release_name")),
    namespace: variables.text(variables.get("ovn_helm_release_namespace")),
    chart: chartOf(variables),
    values: valuesOf(variables),
  });
  return { ovn };
}
