// What a `delete` step really does: most of them remove only one of Keelson's checks, or an entry in the state.
import { isMap } from "../../components/common/values.ts";
import { type Change, RELEASE, taskOf, textAt, titleOf } from "./changes.ts";
import { entry, type Placed } from "./sections.ts";

function uninstall(change: Change, all: Change[]): Placed {
  const { resourceNames } = change.state.outputs;
  const kinds = Object.entries(isMap(resourceNames) ? resourceNames : {}).map(([type, names]) => ({
    kind: type.replace(/[./].*/, ""),
    names: [names].flat(),
  }));
  const holders = kinds.filter(({ kind }) => kind === "CustomResourceDefinition" || kind === "Namespace");
  const guard = all.find((other) => taskOf(other) === "UninstallGuard" && other.name === change.name);
  const sentences = [
    `${titleOf(change)} is uninstalled, with its objects and their pods.`,
    change.addon === "keelson:cni" && "It is the pod network.",
    holders.length > 0 &&
      (guard?.state.inputs.deletesData === false
        ? "It holds CRDs or namespaces: unless the chart marks them to be kept, `pulumi up` stops before the uninstall and asks for onRemove."
        : "Its CRDs and namespaces go too, with all that is stored there, unless the chart marks them to be kept."),
  ];
  const objects = kinds.flatMap(({ kind, names }) => names.map((name) => `- ${kind} ${name}`));
  return entry("deletions", change.addon, sentences.filter(Boolean).join(" "), objects);
}

function removeOperator({ addon, state: { inputs, retainOnDelete } }: Change): Placed {
  const title = `Operator ${textAt(inputs, "package")} in ${textAt(inputs, "namespace")}`;
  if (retainOnDelete) return entry("kept", addon, `${title} keeps running.`);
  const resources = [inputs.allow].flat().includes("custom-resources")
    ? "Its custom resources stay, with nothing to look after them."
    : "If it still has custom resources, `pulumi up` stops before this and names them.";
  const taken = "its Subscription, ClusterServiceVersion and pods go; its CRDs and the namespace stay";
  return entry("deletions", addon, `${title} is uninstalled: ${taken}. ${resources}`);
}

function removeTask(change: Change, task: string, all: Change[]): Placed[] {
  const { addon, state } = change;
  if (task === "Owner") return [removeOperator(change)];
  if (task === "Patches") return [entry("kept", addon, "The fields that its patches set stay as they are.")];
  if (state.retainOnDelete) return [];
  if (task === "CalicoTeardown")
    return [entry("deletions", addon, "Calico's Installation is deleted, and its agents stop.")];
  if (task !== "OperatorGroup" || state.inputs.provided === true) return [];
  const { namespace } = state.inputs;
  const isKept = (other: Change) =>
    taskOf(other) === "Owner" && other.state.retainOnDelete && other.state.inputs.namespace === namespace;
  if (all.some(isKept)) return [];
  const group = `The OperatorGroup of ${namespace}`;
  return [entry("deletions", addon, `${group} is deleted, if Keelson made it and no other operator uses it.`)];
}

export function describeRemoval(change: Change, all: Change[]): Placed[] {
  const { addon, type, state } = change;
  const task = taskOf(change);
  if (task) return removeTask(change, task, all);
  if (type.startsWith("pulumi:providers:")) return [];
  // An operator's own entry speaks for its Subscription.
  if (type.endsWith(":Subscription") && addon?.startsWith("keelson:operators.")) return [];
  if (state.retainOnDelete) return [entry("kept", addon, `${titleOf(change)} stays.`)];
  if (type === RELEASE) return [uninstall(change, all)];
  const data = type.endsWith(":PersistentVolumeClaim") ? " Its volume's data may go with it." : "";
  return [entry("deletions", addon, `${titleOf(change)} is deleted.${data}`)];
}
