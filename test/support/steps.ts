// Steps and events as Pulumi prints them, for a stack named prod.
const urnOf = (types: string, name: string) => `urn:pulumi:prod::keelson::${types}::${name}`;

export const RELEASE = "kubernetes:helm.sh/v3:Release";
export const ROLLOUT = "pulumi-nodejs:dynamic/keelson/helm:Rollout";

/** A step of a resource of the release add-on `addon`, or of no add-on. */
export function stepOf(op: string, addon: string | undefined, type: string, after: { urn: string }[] = []) {
  const urn = addon ? urnOf(`keelson:index:Release$${type}`, `ns/${addon}`) : urnOf(type, "shared");
  const state = {
    urn,
    custom: true,
    parent: addon ? urnOf("keelson:index:Release", addon) : "",
    dependencies: after.map((step) => step.urn),
    inputs: { name: addon, namespace: "ns" },
  };
  return { op, urn, oldState: op === "create" ? undefined : state, newState: op === "delete" ? undefined : state };
}

export const began = ({ op, urn }) => ({ resourcePreEvent: { metadata: { op, urn } } });
export const ended = ({ op, urn }) => ({ resOutputsEvent: { metadata: { op, urn } } });
export const said = (message: string, severity = "info", urn?: string) => ({
  diagnosticEvent: { message, severity, urn },
});
