// Takes operators through the same inspections and tasks as `pulumi up`, in the same order, but without Pulumi.
import assert from "node:assert/strict";
import { OWNER_ANNOTATION } from "../../components/addon/annotations.ts";
import { applyAllow, formatFinding } from "../../components/base/findings.ts";
import { durationMs } from "../../components/config/schema.ts";
import { connect } from "../../components/kube/client.ts";
import { Snapshot } from "../../components/kube/snapshot.ts";
import { StackOperators } from "../../components/olm/preflight/operators.ts";
import { CsvWait, InstallPlan, OperatorGroup, Owner } from "../../components/olm/providers.ts";
import { OPERATOR_ANNOTATION } from "../../components/olm/rules/annotations.ts";
import { goalOf } from "../../components/olm/rules/intent.ts";
import { operatorSchema, subscriptionName } from "../../components/olm/schema.ts";
import { eventually } from "./sandbox.ts";
import { taskInputs } from "./task.ts";

export const namespaceObject = (name, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, ...metadata },
});

export const groupObject = (namespace, name = "by-hand", targetNamespaces = [namespace]) => ({
  apiVersion: "operators.coreos.com/v1",
  kind: "OperatorGroup",
  metadata: { name, namespace },
  spec: { targetNamespaces },
});

export const catalogObject = (namespace, name, spec) => ({
  apiVersion: "operators.coreos.com/v1alpha1",
  kind: "CatalogSource",
  metadata: { name, namespace },
  spec: { sourceType: "grpc", ...spec },
});

export const subscriptionObject = (namespace, name, spec, annotations?) => ({
  apiVersion: "operators.coreos.com/v1alpha1",
  kind: "Subscription",
  metadata: { name, namespace, annotations },
  spec: { name, source: "redhat-operators", sourceNamespace: "openshift-marketplace", ...spec },
});

/** One namespace, as a person with kubectl sees and changes it. */
export function byHand(sandbox, namespace) {
  const all = (kind) => sandbox.get(kind, undefined, namespace);
  const csvs = async () =>
    (await all("clusterserviceversion")).filter(({ metadata }) => !metadata.labels?.["olm.copiedFrom"]);
  const subscription = async (name) => (await all("subscription")).find(({ spec }) => spec.name === name);
  const waitingPlans = async () =>
    (await all("installplan")).filter(({ spec, status }) => !spec.approved && status?.phase === "RequiresApproval");
  const planFor = (csv) =>
    eventually(
      async () => (await waitingPlans()).find(({ spec }) => spec.clusterServiceVersionNames.includes(csv)) ?? false,
    );
  const approve = async (csv) =>
    sandbox.patch("installplan", (await planFor(csv)).metadata.name, namespace, { spec: { approved: true } });
  const installed = async () => (await csvs()).map(({ metadata }) => metadata.name).sort();
  const succeeded = (name) =>
    eventually(async () =>
      (await csvs()).some(({ metadata, status }) => metadata.name === name && status?.phase === "Succeeded"),
    );
  return {
    all,
    subscription,
    planFor,
    approve,
    installed,
    succeeded,
    /** Subscribes as the playbooks do, and waits for `csv`. */
    async install(name, csv, spec = {}, objectName = name) {
      await sandbox.apply(namespaceObject(namespace));
      if ((await all("operatorgroup")).length === 0) await sandbox.apply(groupObject(namespace));
      await sandbox.apply(
        subscriptionObject(namespace, objectName, { name, channel: "stable", startingCSV: csv, ...spec }),
      );
      if ((await all("subscription")).some((each) => each.spec.installPlanApproval === "Manual")) await approve(csv);
      await succeeded(csv);
      await eventually(async () => (await subscription(name)).status?.installedCSV === csv);
    },
  };
}

/** A stack whose operators, by package, live in `namespace` and serve only that, unless they say otherwise. */
export function operatorStack(sandbox, namespace, owner = `keelson/${namespace}`) {
  const inputsFor = ({ key, spec }) =>
    taskInputs(sandbox, { owner, label: key, allow: spec.allow, timeoutMs: durationMs(spec.timeout), wait: spec.wait });

  async function inspect(operators, catalogs = {}) {
    const client = await connect(taskInputs(sandbox).connection);
    const snapshot = new Snapshot(client);
    const look = { client, get: snapshot.get.bind(snapshot), list: snapshot.list.bind(snapshot) };
    const stack = new StackOperators();
    for (const entry of Object.entries(catalogs)) stack.catalogs.set(...entry);
    const entries = Object.entries(operators).map(([name, args]) => {
      const spec = operatorSchema.parse({
        namespace,
        targetNamespaces: [args.namespace ?? namespace],
        ...args,
      });
      return { key: name, owner, package: name, spec, keep: spec.onRemove === "keep", depth: 0 };
    });
    for (const entry of entries) stack.add(entry);
    const inspected = await Promise.all(entries.map((entry) => stack.inspect(look, entry)));
    const lines = inspected.flatMap(({ findings, intent: { entry } }) =>
      findings.map((finding) => formatFinding(entry.key, applyAllow(finding, entry.spec.allow))),
    );
    const group = { ...inputsFor(entries[0]), ...(await stack.groupGoal(look, owner, namespace)) };
    const goals = inspected.map(({ intent: { entry }, held }) => ({
      ...inputsFor(entry),
      ...goalOf(entry),
      planned: held.length > 0 ? { held } : undefined,
    }));
    return { text: lines.join("\n"), intents: inspected.map(({ intent }) => intent), group, goals };
  }

  const manifestOf = ({ entry, live, spec, annotation }) => ({
    ...subscriptionObject(
      namespace,
      live?.metadata.name ?? subscriptionName(entry),
      {},
      { [OWNER_ANNOTATION]: owner, [OPERATOR_ANNOTATION]: JSON.stringify(annotation) },
    ),
    spec: { ...spec, config: entry.spec.config },
  });

  return {
    ...byHand(sandbox, namespace),
    namespace,
    /** What the preview says. */
    preview: async (operators, catalogs?) => (await inspect(operators, catalogs)).text,
    /** Gives what the preview said, and rejects with it when that is a refusal. */
    async up(operators) {
      const { text, intents, group, goals } = await inspect(operators);
      if (text.includes("[refused]")) throw new Error(text);
      if (!(await sandbox.get("namespace", namespace))) await sandbox.apply(namespaceObject(namespace));
      await OperatorGroup.create(group);
      await sandbox.apply(intents.map(manifestOf));
      const outcomes = await Promise.allSettled(
        goals.map(async (goal) => {
          if (goal.approval === "Manual") await InstallPlan.create(goal);
          await CsvWait.create(goal);
        }),
      );
      const errors = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason.message] : []));
      if (errors.length > 0) throw new Error(errors.join("\n"));
      return text;
    },
    /** Asserts that another run would write nothing, approve nothing and announce no move. */
    async isAtRest(operators) {
      await eventually(
        async () => {
          const { text, intents, goals } = await inspect(operators);
          assert.doesNotMatch(text, /\[(refused|operator|adopt|repair)\]/);
          for (const intent of intents) {
            const { metadata, spec } = JSON.parse(JSON.stringify(manifestOf(intent)));
            assert.deepEqual(
              [spec, metadata.annotations[OPERATOR_ANNOTATION]],
              [intent.live.spec, intent.live.metadata.annotations[OPERATOR_ANNOTATION]],
            );
          }
          for (const goal of goals)
            assert.deepEqual(await CsvWait.diff("", { ...goal, result: true }, goal), { changes: false });
        },
        { interval: 1000 },
      );
    },
    /** Removes one operator, and the group too if it was the stack's `last`. */
    async remove(name, { allow = [], last = true } = {}) {
      const inputs = taskInputs(sandbox, { owner, label: name, allow, namespace, package: name });
      await Owner.delete("", inputs);
      if (last) await OperatorGroup.delete("", inputs);
    },
  };
}
