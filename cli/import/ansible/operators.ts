import { isDeepStrictEqual } from "node:util";
import { isMap, mergeValues, type Values } from "../../../components/base/values.ts";
import { uniqueName } from "../output.ts";
import type { Found } from "./found.ts";
import type { Variables } from "./variables.ts";

export const OPERATOR_VARIABLES = ["added_operators", "__rhoai_maas_operator", "__rhoai_maas_wait_retries"];

const GLOBAL_NAMESPACE = "openshift-operators";
const UNREAD = "the playbook does not read these keys, so they are left out";

interface Entry {
  found: Found;
  settings: Values;
}

/** An entry of `added_operators`. */
function deployed(found: Found, variables: Variables): Entry {
  const keys = [
    "catalog",
    "package",
    "subscription",
    "channel",
    "namespace",
    "desired_csv",
    "og_namespaces",
    "approval",
  ];
  variables.noteOthers(found, keys, UNREAD);
  const text = (key: string): string | undefined => variables.text(found.at(key));
  const approval = text("approval") ?? "Automatic";
  if (!/^(Automatic|Manual|\$\{.*)$/.test(approval)) {
    variables.note(found.at("approval"), `OLM has taken ${approval} for Automatic; write Automatic or Manual`);
  }
  const settings = {
    package: text("package"),
    namespace: text("namespace"),
    catalog: text("catalog"),
    channel: text("channel"),
    csv: text("desired_csv"),
    approval,
    targetNamespaces: variables.texts(found.at("og_namespaces")),
    subscription: text("subscription"),
  };
  return { found, settings };
}

/** An operator in the shape that install-operator.yml takes. */
function installed(found: Found, variables: Variables, timeout: string | undefined): Entry {
  const targets = found.at("operator_group_target_namespaces");
  variables.noteOthers(found, ["name", "namespace", "channel", "source", "namespace_labels", targets.key], UNREAD);
  const text = (key: string): string | undefined => variables.text(found.at(key));
  const namespace = text("namespace");
  if (namespace === GLOBAL_NAMESPACE && targets.children().length > 0) {
    variables.note(targets, `is left out: the playbook does not use it in ${GLOBAL_NAMESPACE}`);
  }
  const settings = {
    package: text("name"),
    namespace,
    catalog: text("source") ?? "redhat-operators",
    channel: text("channel"),
    approval: "Automatic",
    targetNamespaces: namespace === GLOBAL_NAMESPACE ? undefined : variables.texts(targets),
    namespaceLabels: variables.texts(found.at("namespace_labels")),
    timeout,
  };
  return { found, settings };
}

/** The playbook asks every ten seconds. */
function timeoutOf(variables: Variables): string | undefined {
  const found = variables.get("__rhoai_maas_wait_retries");
  if (!found) return undefined;
  const seconds = Number(String(found.value)) * 10;
  if (Number.isInteger(seconds) && seconds > 0) return seconds % 60 === 0 ? `${seconds / 60}m` : `${seconds}s`;
  return variables.note(found, `${variables.obstacle(found) ?? "is no count"}, so the default timeout applies`);
}

const hasKeys = ({ value }: Found, ...keys: string[]): boolean =>
  isMap(value) && keys.every((key) => Object.hasOwn(value, key));

/** Lists of install-operator.yml's shape go by any name, so they are known by their keys. */
function shapedEntries(found: Found, variables: Variables): Found[] {
  if (found.key === "added_operators" || /^removed?_|_(removed?|absent)$/.test(found.key)) return [];
  if (found.key === "__rhoai_maas_operator" && !/^\{\{\s*item\s*\}\}$/.test(String(found.value))) {
    return [variables.container(found, "map") ?? []].flat();
  }
  if (!hasKeys(found, "name", "namespace", "channel"))
    return found.children().flatMap((child) => shapedEntries(child, variables));
  variables.markUsed(String(found.path.findLast((step) => typeof step === "string")));
  return [found];
}

function listedEntries(variables: Variables): Found[] {
  const lists = variables.all("added_operators").flatMap((found) => variables.container(found, "list") ?? []);
  if (lists.some(({ value }) => !isDeepStrictEqual(value, lists[0]?.value))) {
    const message = "is one of several lists, of which Ansible uses one for each host. All are carried over";
    for (const list of lists) variables.note(list, message);
  }
  return lists.flatMap((list) => list.children()).flatMap((item) => variables.container(item, "map") ?? []);
}

function noteCondition(found: Found | undefined, variables: Variables): void {
  if (!found) return;
  if (hasKeys(found, "when"))
    variables.note(found.at("when"), "is not evaluated: the operators under it are carried over");
  noteCondition(found.parent, variables);
}

function named(entries: Entry[], variables: Variables): Values {
  const operators = new Map<string, Values>();
  const places = new Map<string, Values>();
  const grouped = new Set<unknown>([GLOBAL_NAMESPACE]);
  for (const { found, settings } of entries) {
    const { package: packageName, namespace, subscription } = settings;
    const earlier = places.get(`${namespace}/${packageName}`);
    if (packageName === undefined) variables.note(found, "names no package, so it is left out");
    else if (earlier && !isDeepStrictEqual(earlier, settings)) {
      variables.note(found, `is left out: ${packageName} is already listed for ${namespace}, with other settings`);
    }
    if (packageName === undefined || earlier) continue;
    places.set(`${namespace}/${packageName}`, settings);
    const name = uniqueName([packageName, `${packageName}-${namespace}`].map(String), (each) => operators.has(each));
    // The playbooks name a namespace's group after its first Subscription.
    const operatorGroup = grouped.has(namespace) ? undefined : (subscription ?? packageName);
    grouped.add(namespace);
    const implied = {
      package: name === packageName ? undefined : packageName,
      operatorGroup: operatorGroup === namespace ? undefined : operatorGroup,
    };
    operators.set(name, mergeValues({ ...settings, ...implied }));
  }
  return Object.fromEntries(operators);
}

export function importOperators(documents: Found[], variables: Variables): Values {
  variables.markUsed("__rhoai_maas_operator");
  const shaped = documents.flatMap((document) => shapedEntries(document, variables));
  const timeout = shaped.length > 0 ? timeoutOf(variables) : undefined;
  const entries = [
    ...listedEntries(variables).map((found) => deployed(found, variables)),
    ...shaped.map((found) => installed(found, variables, timeout)),
  ];
  for (const { found } of entries) noteCondition(found.parent, variables);
  const operators = named(entries, variables);
  const count = Object.keys(operators).length;
  if (count > 1)
    variables.note(
      "keelson:operators",
      "they install side by side, not in turn; add dependsOn where one needs another",
    );
  return count > 0 ? { olm: { catalogNamespace: "openshift-marketplace" }, operators } : {};
}
