import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../../addon/cluster.ts";
import { KeelsonError } from "../../base/errors.ts";
import { applyAllow, type Finding, formatFinding, notice, refusal, warning } from "../../base/findings.ts";
import { durationMs } from "../../config/schema.ts";
import { ApiError, type Client } from "../../kube/client.ts";
import { NAMESPACE, type Workload } from "../../kube/kinds.ts";
import { type Reader, refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import {
  CATALOG_SOURCE,
  type NamespaceState,
  OPERATOR_DEPLOYMENT,
  OPERATOR_GROUP,
  PACKAGE_MANIFEST,
  type PackageManifest,
  readNamespace,
  SUBSCRIPTION,
} from "../kinds.ts";
import { catalogFault, checkAgainstCatalog } from "../rules/catalog-check.ts";
import { type Catalogs, checkCatalogSource, chooseCatalog, NO_OLM, unknownLayout } from "../rules/catalog-choice.ts";
import { layoutOf } from "../rules/catalogs.ts";
import { asSet, type GroupGoal, isSameSet, judgeGroup } from "../rules/groups.ts";
import { decideSubscription, type Entry, type Intent } from "../rules/intent.ts";
import type { ChosenCatalog } from "../rules/package-manifests.ts";
import { checkBlockers, checkHealth, checkOverlap, previewInstallPlan } from "../rules/preview.ts";
import { isOwnedBy } from "../rules/status.ts";
import { checkIdentity, checkTakeover } from "../rules/takeover.ts";
import { type CatalogSpec, LAYOUTS, subscriptionName } from "../schema.ts";

/** How long the package server may take to catch up with a catalog. A `version` cannot be installed without it. */
const PACKAGE_SERVER_MS = { usual: 8000, needed: 120_000 };
const POLL_MS = 1000;

export interface Inspected {
  intent: Intent;
  ns: NamespaceState;
  deployments: Workload[];
  findings: Finding[];
}

export async function readCatalogs(read: Reader, stack: Catalogs["stack"]): Promise<Catalogs> {
  const [live, ...namespaces] = await Promise.all([
    read.list(CATALOG_SOURCE),
    ...LAYOUTS.map(({ catalogNamespace }) => read.get(NAMESPACE, { name: catalogNamespace })),
  ]);
  const names = namespaces.flatMap((each) => each?.metadata.name ?? []);
  return { layout: layoutOf(names, live), live, stack };
}

/** The package server is only advice, so its failure is handed back rather than thrown. */
async function listManifests(read: Reader, namespace: string): Promise<PackageManifest[] | ApiError> {
  return read.list(PACKAGE_MANIFEST, { namespace }).catch((error) => {
    if (error instanceof ApiError && error.status !== 0) return error;
    throw error;
  });
}

function manifestsOf(listed: PackageManifest[] | ApiError, source: Omit<ChosenCatalog, "manifests">) {
  if (listed instanceof ApiError) return [];
  return listed.filter(
    ({ status }) =>
      status.catalogSource === source.catalog && status.catalogSourceNamespace === source.catalogNamespace,
  );
}

/** All that one stack wants of OLM on one cluster. Operators are judged together, since OLM plans for them together. */
export class StackOperators {
  readonly catalogs = new Map<string, CatalogSpec>();
  readonly #entries = new Map<string, Entry[]>();
  readonly #decided = new Map<Entry, Promise<Inspected>>();
  readonly #recent = new Map<string, { at: number; listed: ReturnType<typeof listManifests> }>();
  #hasOlm: Promise<boolean> | undefined;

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
    this.#hasOlm ??= client.serves(SUBSCRIPTION);
    return (await this.#hasOlm) ? [] : [NO_OLM];
  }

  async groupGoal(read: Reader | undefined, owner: string, namespace: string): Promise<GroupGoal> {
    const specs = this.entriesIn(namespace).map(({ spec }) => spec);
    const onOpenShift = async () => !read || (await readCatalogs(read, this.catalogs)).layout === LAYOUTS[0];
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
      throw absent[0]
        ? new KeelsonError(
            `${absent[0].message} If this stack installs it, set catalog and catalogNamespace, and add "no-olm" to allow.`,
          )
        : error;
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
      ...checkCatalogSource(intent, await readCatalogs(read, this.catalogs)),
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
    for (; ; await sleep(POLL_MS / 4)) {
      const manifests = manifestsOf(await this.#recentManifests(client, source.catalogNamespace), source);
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

  #recentManifests(client: Client, namespace: string): ReturnType<typeof listManifests> {
    const last = this.#recent.get(namespace);
    if (last && Date.now() - last.at < POLL_MS) return last.listed;
    const next = { at: Number.POSITIVE_INFINITY, listed: listManifests(client, namespace) };
    const stamp = () => Object.assign(next, { at: Date.now() });
    next.listed.then(stamp, stamp);
    this.#recent.set(namespace, next);
    return next.listed;
  }

  #decide(read: Reader, entry: Entry): Promise<Inspected> {
    const decided = this.#decided.get(entry) ?? this.#decideOnce(read, entry);
    this.#decided.set(entry, decided);
    return decided;
  }

  async #decideOnce(read: Reader, entry: Entry): Promise<Inspected> {
    const { namespace } = entry.spec;
    const [catalogs, ns, deployments] = await Promise.all([
      readCatalogs(read, this.catalogs),
      readNamespace(read, namespace),
      read.list(OPERATOR_DEPLOYMENT, { namespace }),
    ]);
    const source = chooseCatalog(entry.spec, catalogs);
    if (!source)
      throw new KeelsonError(unknownLayout(catalogs, "catalog and catalogNamespace, here or in keelson:olm"));
    const listed = source.pending ? [] : await listManifests(read, source.catalogNamespace);
    const intent = decideSubscription(entry, ns, { ...source, manifests: manifestsOf(listed, source) }, deployments);
    const unchecked = listed instanceof ApiError && intent.target;
    const findings = unchecked
      ? [warning(`Package, channel and version are not checked beforehand. ${listed.message}`)]
      : [];
    return { intent, ns, deployments, findings };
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
    const step = judgeGroup(goal, ns);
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
  return cluster.shared(StackOperators, () => new StackOperators());
}
