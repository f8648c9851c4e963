import { setTimeout as sleep } from "node:timers/promises";
import { KeelsonError } from "../base/errors.ts";
import { applyAllow, type Finding, formatFinding, notice, refusal, warning } from "../base/findings.ts";
import { durationMs } from "../config/schema.ts";
import { ApiError, type Client } from "../kube/client.ts";
import { NAMESPACE, type Workload } from "../kube/kinds.ts";
import { type Reader, refText } from "../kube/types.ts";
import type { View } from "../kube/view.ts";
import {
  CATALOG_SOURCE,
  OPERATOR_DEPLOYMENT,
  OPERATOR_GROUP,
  PACKAGE_MANIFEST,
  type PackageManifest,
  readScene,
  type Scene,
  SUBSCRIPTION,
} from "./kinds.ts";
import { catalogFault, checkAgainstCatalog } from "./rules/catalog-check.ts";
import { layoutOf } from "./rules/catalogs.ts";
import { checkBlockers, checkHealth, checkOverlap, foreseePlan } from "./rules/foresight.ts";
import { asSet, type GroupGoal, isSameSet, judgeGroup } from "./rules/groups.ts";
import { type Intent, intend, type Wish } from "./rules/intent.ts";
import type { Source } from "./rules/offers.ts";
import { type Catalogs, checkSource, chooseSource, NO_OLM, unknownLayout } from "./rules/source.ts";
import { isOwnedBy } from "./rules/standing.ts";
import { subscriptionName } from "./rules/subscription-name.ts";
import { checkIdentity, checkTakeover } from "./rules/takeover.ts";
import { type CatalogSpec, LAYOUTS } from "./schema.ts";

/** How long the package server may take to catch up with a catalog. A `version` cannot be installed without it. */
const PACKAGE_SERVER_MS = { usual: 8000, needed: 120_000 };
const POLL_MS = 1000;

export interface Inspected {
  intent: Intent;
  scene: Scene;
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

function manifestsOf(listed: PackageManifest[] | ApiError, source: Omit<Source, "manifests">): PackageManifest[] {
  if (listed instanceof ApiError) return [];
  return listed.filter(
    ({ status }) =>
      status.catalogSource === source.catalog && status.catalogSourceNamespace === source.catalogNamespace,
  );
}

/** All that one stack wants of OLM on one cluster. Operators are judged together, since OLM plans for them together. */
export class Roster {
  readonly catalogs = new Map<string, CatalogSpec>();
  readonly #wishes = new Map<string, Wish[]>();
  readonly #decided = new Map<Wish, Promise<Inspected>>();
  readonly #recent = new Map<string, { at: number; listed: ReturnType<typeof listManifests> }>();
  #hasOlm: Promise<boolean> | undefined;

  add(wish: Wish): void {
    this.#wishes.set(wish.spec.namespace, [...this.wishesIn(wish.spec.namespace), wish]);
  }

  wishesIn(namespace: string): Wish[] {
    return this.#wishes.get(namespace) ?? [];
  }

  packagesIn(namespace: string): string[] {
    return this.wishesIn(namespace)
      .map((wish) => wish.package)
      .sort();
  }

  async checkOlm({ client }: View): Promise<Finding[]> {
    this.#hasOlm ??= client.serves(SUBSCRIPTION);
    return (await this.#hasOlm) ? [] : [NO_OLM];
  }

  async groupGoal(read: Reader | undefined, owner: string, namespace: string): Promise<GroupGoal> {
    const specs = this.wishesIn(namespace).map(({ spec }) => spec);
    const onOpenShift = async () => !read || (await readCatalogs(read, this.catalogs)).layout === LAYOUTS[0];
    return {
      owner,
      namespace,
      name: specs.find((spec) => spec.operatorGroup)?.operatorGroup ?? namespace,
      targets: asSet(specs[0]?.targetNamespaces),
      provided: namespace === "openshift-operators" && (await onOpenShift()),
      packages: this.packagesIn(namespace),
      subscriptions: this.wishesIn(namespace).map(subscriptionName).sort(),
    };
  }

  /** Decides an operator's Subscription, and finds all that can be said of it beforehand. */
  async inspect(read: View, wish: Wish): Promise<Inspected> {
    const { namespace } = wish.spec;
    const absent = await this.checkOlm(read);
    const decided = await this.#decide(read, wish).catch((error) => {
      throw absent[0]
        ? new KeelsonError(
            `${absent[0].message} If this stack installs it, set catalog and catalogNamespace, and add "no-olm" to allow.`,
          )
        : error;
    });
    if (absent.length > 0) return { ...decided, findings: absent };

    const { intent, scene } = decided;
    const ours = (await read.list(SUBSCRIPTION)).filter(
      (each) => each.spec?.name === wish.package && isOwnedBy(wish.owner, each),
    );
    const basics = [
      ...(await this.#checkGroup(read, intent, scene)),
      ...checkIdentity(intent, scene, (other) => this.packagesIn(other), ours),
      ...checkTakeover(intent),
    ];
    // Until those are settled, the rest would be about a Subscription that nobody wants.
    if (basics.some(({ level }) => level === "refuse")) return { ...decided, findings: basics };

    const supply = [
      ...decided.findings,
      ...checkSource(intent, await readCatalogs(read, this.catalogs)),
      ...checkAgainstCatalog(intent),
    ];
    const refused = supply.some((finding) => applyAllow(finding, wish.spec.allow).level === "refuse");
    const peers = await Promise.allSettled(this.wishesIn(namespace).map((peer) => this.#decide(read, peer)));
    const intents = peers.flatMap((peer) => (peer.status === "fulfilled" ? [peer.value.intent] : []));
    const findings = [
      ...basics,
      ...supply,
      ...checkHealth(intent, scene),
      ...checkBlockers(intent, scene, this.packagesIn(namespace)),
      ...checkOverlap(intent, await read.list(OPERATOR_GROUP), [...this.#wishes.values()].flat()),
      ...(refused ? [] : foreseePlan(intent, scene, intents)),
    ];
    return { ...decided, findings };
  }

  /** Decides again once a catalog that was not there for the inspection is. Still no Subscription has been written. */
  async reconsider(client: Client, { intent: first, scene, deployments }: Inspected): Promise<Intent> {
    const { wish, source } = first;
    const patience = wish.spec.version === undefined ? PACKAGE_SERVER_MS.usual : PACKAGE_SERVER_MS.needed;
    const deadline = Date.now() + Math.min(patience, durationMs(wish.spec.timeout));
    for (; ; await sleep(POLL_MS / 4)) {
      const manifests = manifestsOf(await this.#recentManifests(client, source.catalogNamespace), source);
      const intent = intend(wish, scene, { ...source, manifests }, deployments);
      const fault = catalogFault(intent);
      if (manifests.length > 0 && !fault) return intent;
      // Of a catalog that has just changed, the package server may still tell the old contents.
      if (manifests.length === 0 || source.changing) {
        if (Date.now() < deadline) continue;
        return first;
      }
      const refusals = checkAgainstCatalog(intent)
        .map((finding) => applyAllow(finding, wish.spec.allow))
        .filter(({ level }) => level === "refuse");
      if (refusals.length > 0)
        throw new KeelsonError(refusals.map((finding) => formatFinding(wish.key, finding)).join("\n"));
      return intent;
    }
  }

  #recentManifests(client: Client, namespace: string): ReturnType<typeof listManifests> {
    const last = this.#recent.get(namespace);
    if (last && Date.now() - last.at < POLL_MS) return last.listed;
    const entry = { at: Number.POSITIVE_INFINITY, listed: listManifests(client, namespace) };
    const stamp = () => Object.assign(entry, { at: Date.now() });
    entry.listed.then(stamp, stamp);
    this.#recent.set(namespace, entry);
    return entry.listed;
  }

  #decide(read: Reader, wish: Wish): Promise<Inspected> {
    const decided = this.#decided.get(wish) ?? this.#decideOnce(read, wish);
    this.#decided.set(wish, decided);
    return decided;
  }

  async #decideOnce(read: Reader, wish: Wish): Promise<Inspected> {
    const { namespace } = wish.spec;
    const [catalogs, scene, deployments] = await Promise.all([
      readCatalogs(read, this.catalogs),
      readScene(read, namespace),
      read.list(OPERATOR_DEPLOYMENT, { namespace }),
    ]);
    const source = chooseSource(wish.spec, catalogs);
    if (!source)
      throw new KeelsonError(unknownLayout(catalogs, "catalog and catalogNamespace, here or in keelson:olm"));
    const listed = source.pending ? [] : await listManifests(read, source.catalogNamespace);
    const intent = intend(wish, scene, { ...source, manifests: manifestsOf(listed, source) }, deployments);
    const unchecked = listed instanceof ApiError && intent.target;
    const findings = unchecked
      ? [warning(`Package, channel and version are not checked beforehand. ${listed.message}`)]
      : [];
    return { intent, scene, deployments, findings };
  }

  async #checkGroup(read: Reader, { wish, live }: Intent, scene: Scene): Promise<Finding[]> {
    const goal = await this.groupGoal(read, wish.owner, scene.namespace);
    const [first] = this.wishesIn(scene.namespace);
    if (!isSameSet(wish.spec.targetNamespaces, goal.targets)) {
      return [
        refusal(
          `Its targetNamespaces differ from those of ${first?.key}. A namespace has one OperatorGroup: make them agree, or move one.`,
        ),
      ];
    }
    const step = judgeGroup(goal, scene);
    const [group] = scene.groups;
    if (step.state === "failed") return [refusal(step.message)];
    if (!group || wish !== first) return [];
    if (step.state === "acting")
      return [notice("restart", `The operators in ${scene.namespace} restart: ${step.message}.`)];
    const adopted = !isOwnedBy(wish.owner, group) && !goal.provided && !(live && isOwnedBy(wish.owner, live));
    return adopted
      ? [notice("adopt", `OperatorGroup ${refText(group.metadata)} exists and is used as it is. It is never deleted.`)]
      : [];
  }
}

const rosters = new WeakMap<object, Roster>();

export function rosterOf(cluster: object): Roster {
  const roster = rosters.get(cluster) ?? new Roster();
  rosters.set(cluster, roster);
  return roster;
}
