// What a `delete` step really does: most of them remove only one of Keelson's checks, or an entry in the state.
import { isMap } from "../../components/base/values.ts";
import { type Change, RELEASE, taskOf, textAt, titleOf } from "./changes.ts";
import { entry, type Placed, type Section } from "./sections.ts";

/** The plan lists objects by their titles, each with an optional reason in brackets. */
function isListed(findings: Placed[], section: Section, title: string): boolean {
  return findings.some(
    (each) => each.section === section && each.details.some((line) => line === title || line.startsWith(`${title} (`)),
  );
}

function uninstall(change: Change, findings: Placed[]): Placed {
  // A chart may leave the namespace of its objects unsaid.
  const { resourceNames, namespace } = change.state.outputs;
  const objects = Object.entries(isMap(resourceNames) ? resourceNames : {})
    .flatMap(([type, names]) => [names].flat().map((name) => `${type.replace(/[./].*/, "")} ${name}`))
    .filter((title) => ![title, title.replace(" ", ` ${namespace}/`)].some((each) => isListed(findings, "kept", each)));
  const network = change.addon === "keelson:cni" ? " It is the pod network." : "";
  const text = `${titleOf(change)} is uninstalled, with its objects and their pods.${network}`;
  return entry(
    "deletions",
    change.addon,
    text,
    objects.map((title) => `- ${title}`),
  );
}

function removeOperator({ addon, state: { inputs, retainOnDelete } }: Change): Placed {
  const title = `Operator ${textAt(inputs, "package")} in ${textAt(inputs, "namespace")}`;
  if (retainOnDelete) return entry("kept", addon, `${title} keeps running.`);
  const resources = [inputs.allow].flat().includes("custom-resources")
    ? " Its custom resources stay, with nothing to look after them."
    : "";
  const taken = "its Subscription, ClusterServiceVersion and pods go; its CRDs and the namespace stay";
  return entry("deletions", addon, `${title} is uninstalled: ${taken}.${resources}`);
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

export function describeRemoval(change: Change, all: Change[], findings: Placed[]): Placed[] {
  const { addon, type, state } = change;
  const task = taskOf(change);
  const isKeptWhole = findings.some(
    (each) => each.section === "kept" && each.addon === addon && each.text.startsWith("All of "),
  );
  const title = task === "Owner" ? `Subscription ${change.name}` : titleOf(change);
  if (isKeptWhole || isListed(findings, "kept", title) || isListed(findings, "deletions", title)) return [];
  if (task) return removeTask(change, task, all);
  if (type.startsWith("pulumi:providers:")) return [];
  // An operator's own entry speaks for its Subscription.
  if (type.endsWith(":Subscription") && addon?.startsWith("keelson:operators.")) return [];
  if (state.retainOnDelete) return [entry("kept", addon, `${titleOf(change)} stays.`)];
  if (type === RELEASE) return [uninstall(change, findings)];
  const data = type.endsWith(":PersistentVolumeClaim") ? " Its volume's data may go with it." : "";
  return [entry("deletions", addon, `${titleOf(change)} is deleted.${data}`)];
}
