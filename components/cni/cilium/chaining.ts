// Chained, Cilium adds policy and load balancing to pods that another plugin connects.
import { type Finding, warning } from "../../base/findings.ts";
import { revealed, type Values, valueAt } from "../../base/values.ts";
import { fixedSetting } from "../rules/changes.ts";

const MODE = "cni-chaining-mode";

/** `portmap` only adds host ports to Cilium's own network. */
const modeOf = (mode: unknown): string | undefined =>
  typeof mode === "string" && !["", "none", "portmap"].includes(mode) ? mode : undefined;

/** Takes the data of cilium-config, and the values for where that is not known. Undefined where it is not chained. */
export function chainingOf(config: Values | undefined, values: Values = {}): string | undefined {
  const at = (...path: string[]) => revealed(valueAt(values, path));
  const byTarget = at("cni", "chainingTarget") ? "generic-veth" : undefined;
  return modeOf(config?.[MODE] ?? at("extraConfig", MODE) ?? at("cni", "chainingMode") ?? byTarget);
}

/** Whether Cilium in this mode runs on top of that network. */
export function chainsTo(mode: string | undefined, cni: string): boolean {
  if (mode === undefined || cni === "cilium") return false;
  if (mode === "aws-cni") return cni === "Amazon VPC CNI";
  return mode !== "flannel" || /flannel|Canal/.test(cni);
}

export function chainingChanges(live: string | undefined, wanted: string | undefined): Finding[] {
  const cure = live ? `set values.cni.chainingMode to ${live}` : "remove values.cni.chainingMode and chainingTarget";
  return fixedSetting("Cilium's chaining mode", live ?? "none", wanted ?? "none", cure);
}

export function exclusiveFindings(mode: string | undefined, config: Values | undefined): Finding[] {
  const message =
    `Cilium is chained (${mode}), and also moves aside the configuration of the network that it is chained to. ` +
    "Set values.cni.exclusive to false.";
  return mode && String(config?.["cni-exclusive"]) === "true" ? [warning(message)] : [];
}
