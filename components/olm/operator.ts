import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../addon/dynamic.ts";
import { type ManagedObject, managedObject } from "../addon/object.ts";
import { Scope } from "../addon/scope.ts";
import { isDeferred } from "../base/secrets.ts";
import { someLeaf } from "../base/values.ts";
import { parseArgs } from "../config/parse.ts";
import type { Client } from "../kube/client.ts";
import { inspectExtensionOf } from "../olm-v1/preflight/operator.ts";
import type { OperatorArgs } from "./args.ts";
import { Barriers, settled } from "./barriers.ts";
import { CSV, type Csv, SUBSCRIPTION } from "./kinds.ts";
import { OperatorNamespace } from "./namespace.ts";
import { type Inspected, operatorsOf } from "./preflight/operators.ts";
import { declareOperator, operatorRecord } from "./preflight/removal.ts";
import { OPERATOR_ANNOTATION } from "./rules/annotations.ts";
import { isSucceeded } from "./rules/health.ts";
import { type Entry, goalOf, type Intent } from "./rules/intent.ts";
import { subscriptionsTo } from "./rules/status.ts";
import { approvalOf, operatorSchema, subscriptionName } from "./schema.ts";

export type { OperatorArgs };

/** Undefined in the preview of a cluster that does not exist yet. */
type Found = (Inspected & { client: Client; extension?: string | undefined }) | undefined;

/** An OLM operator that is really ready: subscribed to, approved up to its pin and no further, and healthy. */
export class Operator extends pulumi.ComponentResource {
  /** The installed ClusterServiceVersion. It follows an operator that upgrades itself. */
  readonly csv: pulumi.Output<string | undefined>;
  readonly version: pulumi.Output<string | undefined>;
  readonly namespace: pulumi.Output<string>;

  constructor(name: string, args: OperatorArgs, opts?: pulumi.ComponentResourceOptions) {
    const key = `keelson:operators.${name}`;
    const spec = parseArgs(operatorSchema, args, key);
    super("keelson:index:Operator", name, {}, opts);
    const scope = new Scope(this, { name, key, spec, opts });
    const entry: Entry = {
      key,
      owner: scope.owner,
      package: spec.package ?? name,
      spec,
      keep: scope.keep,
      depth: scope.depth,
    };
    const stack = operatorsOf(scope.cluster);
    stack.add(entry);

    const { group } = OperatorNamespace.of(scope, spec.namespace, spec.namespaceLabels);
    const place = { namespace: spec.namespace, package: entry.package };
    const record = operatorRecord({ addon: key, keep: scope.keep, allow: spec.allow, ...place });
    scope.cluster.holders.set(record.id, record);
    const found: Promise<Found> = scope.inspect(async (preflight) => {
      const inspected = await stack.inspect(preflight, entry);
      preflight.report(...inspected.findings);
      const declaration = await declareOperator(preflight, scope.owner, record, subscriptionName(entry));
      const migration = await inspectExtensionOf(preflight, scope.cluster, entry, declaration.holder);
      await preflight.plan(migration ? [declaration, migration.declaration] : [declaration]);
      return { ...inspected, client: preflight.client, extension: migration?.extension };
    });
    const planned = found.then((seen) => seen?.extension && { extension: seen.extension });
    const owner = new KeelsonResource(
      scope,
      "olm",
      "Owner",
      identityOf(entry),
      { ...place, planned },
      { dependsOn: [group] },
    );
    const intent = decide(scope, found, owner);
    const subscription = subscribe(scope, entry, intent, owner);
    const opaque = opts?.dependsOn !== undefined || someLeaf(spec.config, isDeferred);
    const wait = awaitInstall(scope, entry, { found, intent, subscription, opaque });
    scope.readyWhen(wait);

    const installed = pulumi.unsecret(wait.result).apply(async () => readInstalled(await found, entry));
    this.csv = installed.apply((release) => release.csv);
    this.version = installed.apply((release) => release.version);
    this.namespace = wait.urn.apply(() => spec.namespace);
    this.registerOutputs();
  }
}

function identityOf(entry: Entry): string {
  return `${entry.spec.namespace}/${entry.package}`;
}

/** The inspection's decision, unless it was made without a catalog that is there by the time `owner` is. */
async function decide(scope: Scope, found: Promise<Found>, owner: pulumi.Resource): Promise<Intent | undefined> {
  const seen = await found;
  const { source, target, edit } = seen?.intent ?? {};
  if (!seen || !source?.pending || !(target || edit) || pulumi.runtime.isDryRun()) return seen?.intent;
  await settled(owner);
  return operatorsOf(scope.cluster).reconsider(seen.client, seen);
}

function subscribe(
  scope: Scope,
  entry: Entry,
  intent: Promise<Intent | undefined>,
  owner: pulumi.Resource,
): ManagedObject {
  const { namespace, catalog, catalogNamespace, channel, csv, config } = entry.spec;
  const stated = {
    name: entry.package,
    source: catalog,
    sourceNamespace: catalogNamespace,
    channel,
    startingCSV: csv,
  };
  const manifest = {
    apiVersion: SUBSCRIPTION.apiVersion,
    kind: SUBSCRIPTION.kind,
    metadata: {
      name: subscriptionName(entry),
      namespace,
      annotations: intent.then((decided) => ({ [OPERATOR_ANNOTATION]: JSON.stringify(decided?.annotation ?? {}) })),
    },
    spec: intent.then((decided) => ({
      ...(decided?.spec ?? { ...stated, installPlanApproval: approvalOf(entry.spec) }),
      config,
    })),
  };
  return managedObject(scope, manifest, {
    identity: identityOf(entry),
    kind: SUBSCRIPTION,
    async locate(preflight) {
      const subscriptions = await preflight.list(SUBSCRIPTION, { namespace });
      return subscriptionsTo({ subscriptions }, entry.package, entry.owner)[0]?.metadata;
    },
    dependsOn: [owner],
    // The owner deletes it, once it has made sure that the operator may go.
    deletedWith: owner,
  });
}

interface Subscribed {
  found: Promise<Found>;
  intent: Promise<Intent | undefined>;
  subscription: ManagedObject;
  opaque: boolean;
}

/** Approval starts once the namespace's Subscriptions up to this depth exist, so that one plan holds them all. */
function awaitInstall(
  scope: Scope,
  entry: Entry,
  { found, intent, subscription, opaque }: Subscribed,
): KeelsonResource<true> {
  const { spec, depth } = entry;
  const manual = approvalOf(spec) === "Manual";
  const inputs = {
    ...goalOf(entry),
    planned: found.then((seen) => (seen?.held.length ? { held: seen.held } : undefined)),
    revision: {
      uid: subscription.uid,
      generation: subscription.generation,
      change: intent.then((it) => it?.annotation.change?.id),
    },
  };

  const barriers = scope.cluster.shared(Barriers, () => new Barriers());
  barriers.add(`${spec.namespace} ${depth}`, { done: settled(subscription.resource), opaque });
  const before = Array.from({ length: depth + 1 }, (_, level) => `${spec.namespace} ${level}`);
  const task = <Result>(kind: string, more: object, after: pulumi.Resource) => {
    const options = { dependsOn: barriers.after(after, before) };
    return new KeelsonResource<Result>(scope, "olm", kind, identityOf(entry), { ...inputs, ...more }, options);
  };

  const plan = manual ? task("InstallPlan", {}, subscription.resource) : undefined;
  const targets = spec.targetNamespaces?.toSorted() ?? [];
  return task<true>("CsvWait", { targets }, plan ?? subscription.resource);
}

/** Asks the cluster again only when this run may have moved the operator. */
async function readInstalled(
  found: Found,
  entry: Entry,
): Promise<{ csv?: string | undefined; version?: string | undefined }> {
  if (!found) return {};
  const { live, csv: before, target, edit } = found.intent;
  const atRest =
    before &&
    isSucceeded(before) &&
    !target &&
    !edit &&
    (approvalOf(entry.spec) === "Manual" || live?.status?.currentCSV === before.metadata.name);
  let csv: Csv | undefined = before;
  if (!atRest) {
    const { namespace } = entry.spec;
    const [subscription] = subscriptionsTo(
      { subscriptions: await found.client.list(SUBSCRIPTION, { namespace }) },
      entry.package,
      entry.owner,
    );
    const name = subscription?.status?.installedCSV;
    csv = name ? await found.client.get(CSV, { namespace, name }) : undefined;
  }
  return { csv: csv?.metadata.name, version: csv?.spec.version };
}
