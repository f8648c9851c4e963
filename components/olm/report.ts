// What `keelson report` says of the steps that remove an operator.
import type { ReportWording, TaskStep } from "../addon/kind.ts";
import { type Finding, notice } from "../base/findings.ts";

function removeOperator({ op, name, inputs, retained }: TaskStep): Finding[] {
  if (op !== "delete") return [];
  const [title, data] = [`Operator ${inputs.package} in ${inputs.namespace}`, { about: [`Subscription ${name}`] }];
  if (retained) return [notice("keep", `${title} keeps running.`, data)];
  const resources = [inputs.allow].flat().includes("custom-resources")
    ? " Its custom resources stay, with no controller."
    : "";
  const taken = "its Subscription, ClusterServiceVersion and pods go; its CRDs and the namespace stay";
  return [notice("delete", `${title} is uninstalled: ${taken}.${resources}`, data)];
}

function removeGroup({ op, inputs: { namespace, provided }, retained }: TaskStep, all: TaskStep[]): Finding[] {
  const isUsed = all.some((other) => other.task === "Owner" && other.retained && other.inputs.namespace === namespace);
  if (op !== "delete" || retained || provided === true || isUsed) return [];
  const group = `The OperatorGroup of ${namespace}`;
  return [notice("delete", `${group} is deleted, if Keelson made it and no other operator uses it.`)];
}

export const OPERATOR_WORDING: ReportWording = {
  operatorObject: "Subscription",
  tasks: { Owner: removeOperator, OperatorGroup: removeGroup },
};
