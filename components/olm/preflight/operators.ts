import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../../addon/cluster.ts";
import { KeelsonError } from "../../base/errors.ts";
import { applyAllow, type Finding, formatFinding, notice, refusal, warning } from "../../base/findings.ts";
import { durationMs } from "../../config/schema.ts";
import { ApiError, type Client } from "../../kube/client.ts";
import { NAMESPACE, type Workload } from "../../kube/kinds.ts";
import { type Kind, type KubeObject, type Reader, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { noOlm, type OlmInStack, olmInStack } from "../install/in-stack.ts";
import {
  CATALOG_SOURCE,
  listPackages,
  type NamespaceState,
  OPERATOR_DEPLOYMENT,
  OPERATOR_GROUP,
  readNamespace,
  SUBSCRIPTION,
} from "../kinds.ts";
import { catalogFault, checkAgainstCatalog } from "../rules/catalog-check.ts";
import {
  type Catalogs,
  checkCatalogSource,
  chooseCatalog,
  type StackCatalog,
  unknownLayout,
} from "../rules/catalog-choice.ts";
import { isFresh } from "../rules/catalog-health.ts";
import { layoutOf } from "../rules/catalogs.ts";
import { GUARD } from "../rules/decisions.ts";
import { asSet, type GroupGoal, isSameSet, judgeGroup } from "../rules/groups.ts";
import { decideSubscription, type Entry, heldBeside, type Intent } from "../rules/intent.ts";
import { type ChosenCatalog, manifestOf } from "../rules/package-manifests.ts";
import { checkBlockers, checkHealth, checkOverlap, previewInstallPlan } from "../rules/preview.ts";
import { isOwnedBy, newestCsv } from "../rules/status.ts";
import { checkIdentity, checkTakeover } from "../rules/takeover.ts";
import { type CatalogSpec, LAYOUTS, subscriptionName } from "../schema.ts";
import { PackageServer } from "./package-server.ts";

/** How long the package server may take to catch up with a catalog. A `version` cannot be installed without it. */
const PACKAGE_SERVER_MS = { usual: 8000, needed: 120_000 };
const POLL_MS = 250;

export interface Inspected {
  intent: Intent;
  ns: NamespaceState;
  deployments: Workload[];
  findings: Finding[];
  held: string[];
}

/** All that one stack wants of OLM on one cluster. Operators are judged together, since OLM plans for them together. */
export class StackOperators {
  readonly catalogs = new Map<string, CatalogSpec>();
  readonly #entries = new Map<string, Entry[]>();
  readonly #decided = new Map<Entry, Promise<Inspected>>();
  readonly #packages = new PackageServer();
  readonly #install: () => OlmInStack | undefined;
  #hasOlm: Promise<boolean> | undefined;

  constructor(install: () => OlmInStack | undefined = () => undefined) {
    this.#install = install;
  }

  add(entry: Entry): void {
    this.#entries.set(entry.spec.namespace, [...this.entriesIn(entry.spec.namespace), entry]);
  }

  entriesIn(namespace: string): Entry[] {
    return this.#entries.get(namespace) ?? [];
  }

  packagesIn(namespace: string): string[] {
    return this.entriesIn(namespace)
      .map((entry) => entry.package)
      .sort();
  }

  async checkOlm({ client }: View): Promise<Finding[]> {
    if (this.#install()) return [];
    this.#hasOlm ??= client.serves(SUBSCRIPTION);
    return (await this.#hasOlm) ? [] : [refusal(noOlm("v0"), GUARD.noOlm)];
  }

  /** The objects of a kind that come with the stack's own OLM. */
  #bundled<T extends KubeObject>({ kind }: Kind<T>): T[] {
    return (this.#install()?.objects.filter((each) => each.kind === kind) ?? []) as unknown as T[];
  }

  async readCatalogs(read: Reader): Promise<Catalogs> {
    const [live, ...namespaces] = await Promise.all([
      read.list(CATALOG_SOURCE),
      ...LAYOUTS.map(({ catalogNamespace }) => read.get(NAMESPACE, { name: catalogNamespace })),
    ]);
    const names = [...namespaces, ...this.#bundled(NAMESPACE)].flatMap((each) => each?.metadata.name ?? []);
    const bundled = this.#bundled(CATALOG_SOURCE).map(
      ({ metadata: { name, namespace }, spec: { image = "" } }) => [name, { namespace, image }] as const,
    );
    return {
      layout: layoutOf(names, live),
      live,
      stack: new Map<string, StackCatalog>([...bundled, ...this.catalogs]),
    };
  }

  async groupGoal(read: Reader | undefined, owner: string, namespace: string): Promise<GroupGoal> {
    const specs = this.entriesIn(namespace).map(({ spec }) => spec);
    const onOpenShift = async () => !read || (await this.readCatalogs(read)).layout === LAYOUTS[0];
    return {
      owner,
      namespace,
      name: specs.find((spec) => spec.operatorGroup)?.operatorGroup ?? namespace,
      targets: asSet(specs[0]?.targetNamespaces),
      provided: namespace === "openshift-operators" && (await onOpenShift()),
      packages: this.packagesIn(namespace),
      subscriptions: this.entriesIn(namespace).map(subscriptionName).sort(),
    };
  }

  /** Decides an operator's Subscription, and finds all that can be said of it beforehand. */
  async inspect(read: View, entry: Entry): Promise<Inspected> {
    const { namespace } = entry.spec;
    const absent = await this.checkOlm(read);
    const decided = await this.#decide(read, entry).catch((error) => {
      // Without OLM there is no catalog to default to, which would hide the real cause.
      throw absent[0] ? new KeelsonError(absent[0].message) : error;
    });
    if (absent.length > 0) return { ...decided, findings: absent };

    const { intent, ns } = decided;
    const ours = (await read.list(SUBSCRIPTION)).filter(
      (each) => each.spec?.name === entry.package && isOwnedBy(entry.owner, each),
    );
    const basics = [
      ...(await this.#checkGroup(read, intent, ns)),
      ...checkIdentity(intent, ns, (other) => this.packagesIn(other), ours),
      ...checkTakeover(intent),
    ];
    // Until those are settled, the rest would be about a Subscription that nobody wants.
    if (basics.some(({ level }) => level === "refuse")) return { ...decided, findings: basics };

    const supply = [
      ...decided.findings,
      ...checkCatalogSource(intent, await this.readCatalogs(read)),
      ...checkAgainstCatalog(intent),
    ];
    const refused = supply.some((finding) => applyAllow(finding, entry.spec.allow).level === "refuse");
    const peers = await Promise.allSettled(this.entriesIn(namespace).map((peer) => this.#decide(read, peer)));
    const intents = peers.flatMap((peer) => (peer.status === "fulfilled" ? [peer.value.intent] : []));
    const findings = [
      ...basics,
      ...supply,
      ...checkHealth(intent, ns),
      ...checkBlockers(intent, ns, this.packagesIn(namespace)),
      ...checkOverlap(intent, await read.list(OPERATOR_GROUP), [...this.#entries.values()].flat()),
      ...(refused ? [] : previewInstallPlan(intent, ns, intents)),
    ];
    return { ...decided, findings };
  }

  /** Decides again once a catalog that was not there for the inspection is. Still no Subscription has been written. */
  async reconsider(client: Client, { intent: first, ns, deployments }: Inspected): Promise<Intent> {
    const { entry, source } = first;
    const patience = entry.spec.version === undefined ? PACKAGE_SERVER_MS.usual : PACKAGE_SERVER_MS.needed;
    const deadline = Date.now() + Math.min(patience, durationMs(entry.spec.timeout));
    const longest = Date.now() + Math.min(PACKAGE_SERVER_MS.needed, durationMs(entry.spec.timeout));
    for (; ; await sleep(POLL_MS)) {
      const manifests = await this.#packages.listUntil(client, source, entry.package, longest);
      const intent = decideSubscription(entry, ns, { ...source, manifests }, deployments);
      const fault = catalogFault(intent);
      if (manifests.length > 0 && !fault) return intent;
      // Of a catalog that has just changed, the package server may still tell the old contents.
      if (manifests.length === 0 || source.changing) {
        if (Date.now() < deadline) continue;
        return first;
      }
      const refusals = checkAgainstCatalog(intent)
        .map((finding) => applyAllow(finding, entry.spec.allow))
        .filter(({ level }) => level === "refuse");
      if (refusals.length > 0)
        throw new KeelsonError(refusals.map((finding) => formatFinding(entry.key, finding)).join("\n"));
      return intent;
    }
  }

  #decide(read: View, entry: Entry): Promise<Inspected> {
    const decided = this.#decided.get(entry) ?? this.#decideOnce(read, entry);
    this.#decided.set(entry, decided);
    return decided;
  }

  async #decideOnce(read: View, entry: Entry): Promise<Inspected> {
    const { namespace } = entry.spec;
    const [catalogs, ns, deployments] = await Promise.all([
      this.readCatalogs(read),
      readNamespace(read, namespace),
      read.list(OPERATOR_DEPLOYMENT, { namespace }),
    ]);
    const source = chooseCatalog(entry.spec, catalogs);
    if (!source)
      throw new KeelsonError(unknownLayout(catalogs, "catalog and catalogNamespace, here or in keelson:olm"));
    const listed = source.pending ? [] : await this.#listFor(read, entry, source, ns);
    const manifests = listed instanceof ApiError ? [] : listed;
    const intent = decideSubscription(entry, ns, { ...source, manifests }, deployments);
    const unchecked = listed instanceof ApiError && intent.target;
    const findings = unchecked
      ? [warning(`Package, channel and version are not checked beforehand. ${listed.message}`)]
      : [];
    return { intent, ns, deployments, findings, held: heldBeside(intent, ns, this.entriesIn(namespace)) };
  }

  async #listFor(read: View, entry: Entry, source: Omit<ChosenCatalog, "manifests">, ns: NamespaceState) {
    const ref = { name: source.catalog, namespace: source.catalogNamespace };
    const [listed, live] = await Promise.all([listPackages(read, ref), read.get(CATALOG_SOURCE, ref)]);
    const missing = Array.isArray(listed) && !manifestOf({ manifests: listed }, entry.package);
    if (!missing || newestCsv(ns, entry.package) || !live || !isFresh(live, Date.now())) return listed;
    return this.#packages.listUntil(read.client, source, entry.package, Date.now() + PACKAGE_SERVER_MS.needed);
  }

  async #checkGroup(read: Reader, { entry, live }: Intent, ns: NamespaceState): Promise<Finding[]> {
    const goal = await this.groupGoal(read, entry.owner, ns.namespace);
    const [first] = this.entriesIn(ns.namespace);
    if (!isSameSet(entry.spec.targetNamespaces, goal.targets)) {
      return [
        refusal(
          `Its targetNamespaces differ from those of ${first?.key}. A namespace has one OperatorGroup: make them agree, or move one.`,
        ),
      ];
    }
    const coming = this.#bundled(OPERATOR_GROUP).filter(({ metadata }) => metadata.namespace === ns.namespace);
    const step = judgeGroup(goal, ns.groups.length > 0 ? ns : { ...ns, groups: coming });
    const [group] = ns.groups;
    if (step.state === "failed") return [refusal(step.message)];
    if (!group || entry !== first) return [];
    if (step.state === "acting")
      return [notice("restart", `The operators in ${ns.namespace} restart: ${step.message}.`)];
    const adopted = !isOwnedBy(entry.owner, group) && !goal.provided && !(live && isOwnedBy(entry.owner, live));
    return adopted
      ? [notice("adopt", `OperatorGroup ${refText(group.metadata)} exists and is used as it is. It is never deleted.`)]
      : [];
  }
}

export function operatorsOf(cluster: Cluster): StackOperators {
  return cluster.shared(StackOperators, () => new StackOperators(() => olmInStack(cluster, "v0")));
}
