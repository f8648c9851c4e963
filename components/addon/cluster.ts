import { setImmediate as nextTurn } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { applyAllow, type Finding, formatFinding, refusal } from "../base/findings.ts";
import { resolveRefs } from "../kube/lookup.ts";
import { Snapshot } from "../kube/snapshot.ts";
import type { View } from "../kube/view.ts";
import { clientFor, connectionOf, type ProviderConnection } from "./connection.ts";
import { joinOptions } from "./options.ts";
import { type Holding, planObjects, type Use } from "./plan/fates.ts";
import { type AddonFinding, describePlan } from "./plan/findings.ts";
import { type HolderRecord, type HolderType, nameOf, type StoredResource } from "./plan/holders.ts";
import { type Declaration, ObjectPlan, readHolding } from "./plan/plan.ts";
import { isMocked, perRun, readCheckpoint, throwUnprefixed } from "./pulumi-internals.ts";

/** What an inspection reads through and reports to. */
export interface Preflight extends View {
  report(...findings: Finding[]): void;
  /** For a finding about an add-on that the config no longer has. */
  reportFor(key: string, finding: Finding): void;
  /** Enters holders into the run's plan, and gives it once every inspection has done so or ended. Call it at most once. */
  plan(declarations: Declaration[]): Promise<ObjectPlan>;
}

/** On whose behalf an inspection runs. */
export interface Inspector {
  key: string;
  allow: readonly string[];
}

/** What the inspections of one batch share. */
interface Shared {
  snapshot: Snapshot;
  plan: Promise<ObjectPlan>;
}

/** `declare` hands in the inspection's part of the plan. */
type Inspection = (shared: Shared, declare: (holdings: Holding[]) => void) => Promise<AddonFinding[]>;

/** The inspections declared in one turn of the event loop. None of their resources changes unless all pass. */
interface Batch {
  inspections: Inspection[];
  passed: Promise<void>;
}

/** The name of the stack's own provider. Children of any other carry its name, so that two clusters can share a program. */
export const OWN_PROVIDER = "keelson";

/** The resources of the stack's last checkpoint. */
async function readState(): Promise<StoredResource[]> {
  if (isMocked()) return [];
  const stackName = [pulumi.getOrganization(), pulumi.getProject(), pulumi.getStack()].join("/");
  try {
    const resources = await readCheckpoint<Omit<StoredResource, "urn">>(stackName);
    return Object.entries(resources).map(([urn, resource]) => ({ urn, ...resource }));
  } catch (error) {
    throw new KeelsonError(
      `Cannot read the state of ${stackName}, to tell what this run would delete: ${messageOf(error)}`,
    );
  }
}

function print({ key, finding }: AddonFinding): Promise<void> {
  const log = { refuse: pulumi.log.error, warn: pulumi.log.warn, notice: pulumi.log.info }[finding.level];
  return log(formatFinding(key, finding));
}

/** What the add-ons of one Kubernetes provider share. */
export class Cluster {
  readonly provider: pulumi.ProviderResource | undefined;
  /** The identity that a stack holds its cluster to. */
  id: Promise<string> | undefined;
  /** `project/stack`, the mark on what this stack manages. */
  readonly owner: string = `${pulumi.getProject()}/${pulumi.getStack()}`;
  /** What holds objects once this run is over, by holder id. */
  readonly holders = new Map<string, HolderRecord | Promise<HolderRecord>>();
  readonly uses: Use[] = [];
  readonly #connection: ProviderConnection;
  #batch: Batch | undefined;
  #state: Promise<StoredResource[]> | undefined;
  readonly #shared = new Map<unknown, unknown>();

  static of(provider: pulumi.ProviderResource | undefined): Cluster {
    return perRun(provider ?? Cluster, () => new Cluster(provider));
  }

  private constructor(provider: pulumi.ProviderResource | undefined) {
    this.provider = provider;
    this.#connection = connectionOf(provider);
  }

  /** A stack's own provider has the settings that Keelson needs. One from a user's program may not. */
  get hasOwnProvider(): boolean {
    return this.provider !== undefined && pulumi.resourceName(this.provider) === OWN_PROVIDER;
  }

  /** As an input for dynamic resources. */
  get connection(): ProviderConnection["input"] {
    return this.#connection.input;
  }

  /** The resources that the last run left for this cluster. */
  get state(): Promise<StoredResource[]> {
    const prefix = this.childName("");
    // No task or release has a colon in its name, unless it is another provider's.
    const isOwn = ({ urn, type }: StoredResource): boolean =>
      prefix ? nameOf(urn).startsWith(prefix) : !/:dynamic\/|:helm\.sh\//.test(type) || !nameOf(urn).includes(":");
    this.#state ??= readState().then((resources) => resources.filter(isOwn));
    return this.#state;
  }

  /** What a holder of this type held before this run. */
  async formerHolder<Record extends HolderRecord>(type: HolderType<Record>, id: string): Promise<Record | undefined> {
    const byId = async () => new Map(type.storedIn(await this.state).map((record) => [record.id, record]));
    return (await this.shared(type, byId)).get(id);
  }

  /**
   * An alias for a resource whose entry may have stood in another section. A URN holds its parents' types, so without
   * it a move would create the resource anew and then delete the live thing under its old name.
   */
  async formerUrn(type: string, name: string): Promise<string | pulumi.Alias> {
    const byName = async () => new Map((await this.state).map(({ urn, type }) => [`${type} ${nameOf(urn)}`, urn]));
    return (await this.shared("urns", byName)).get(`${type} ${name}`) ?? { type, name };
  }

  /** The one value under `key` that this run's add-ons on this cluster share. */
  shared<T>(key: unknown, make: () => T): T {
    if (!this.#shared.has(key)) this.#shared.set(key, make());
    return this.#shared.get(key) as T;
  }

  childName(identity: string): string {
    const provider = this.provider && pulumi.resourceName(this.provider);
    return provider === undefined || provider === OWN_PROVIDER ? identity : `${provider}:${identity}`;
  }

  /** Options for a resource that waits until every preflight has passed. */
  options(extra: pulumi.CustomResourceOptions = {}): pulumi.CustomResourceOptions {
    const dependsOn = this.#currentBatch().passed.then(() => []);
    return joinOptions({ provider: this.provider, dependsOn }, extra);
  }

  /** Resolves once every preflight has passed: with undefined when the cluster is not known yet. */
  inspect<T>({ key, allow }: Inspector, inspection: (preflight: Preflight) => Promise<T>): Promise<T | undefined> {
    const batch = this.#currentBatch();
    let result: T | undefined;
    batch.inspections.push(async ({ snapshot, plan }, declare) => {
      const reports: AddonFinding[] = [];
      const preflight: Preflight = {
        client: snapshot.client,
        get: snapshot.get.bind(snapshot),
        list: snapshot.list.bind(snapshot),
        report: (...findings) =>
          reports.push(...findings.map((finding) => ({ key, finding: applyAllow(finding, allow) }))),
        reportFor: (other, finding) => reports.push({ key: other, finding: applyAllow(finding, []) }),
        async plan(declarations) {
          declare(await Promise.all(declarations.map((declaration) => readHolding(snapshot, declaration))));
          return plan;
        },
      };
      try {
        result = await inspection(preflight);
      } catch (error) {
        if (!(error instanceof KeelsonError)) throw error;
        preflight.report(refusal(error.message));
      } finally {
        declare([]);
      }
      return reports;
    });
    return batch.passed.then(() => result);
  }

  #currentBatch(): Batch {
    if (!this.#batch) {
      const inspections: Batch["inspections"] = [];
      const passed = nextTurn().then(() => {
        this.#batch = undefined;
        return this.#run(inspections).catch(throwUnprefixed);
      });
      this.#batch = { inspections, passed };
    }
    return this.#batch;
  }

  async #run(inspections: Batch["inspections"]): Promise<void> {
    const connection = await this.#connection.known;
    if (connection === undefined || inspections.length === 0) return;
    const client = clientFor(connection);
    // Said once here, rather than by every inspection.
    if (!(await client.serves({ apiVersion: "v1", kind: "Namespace" }))) {
      throw new KeelsonError(`${client.title} is not a Kubernetes API server. Check the kubeconfig's server address.`);
    }
    const parts = inspections.map((inspection) => ({ inspection, ...Promise.withResolvers<Holding[]>() }));
    const uses = resolveRefs(
      client,
      this.uses.map(({ ref }) => ref),
    ).then((refs) => this.uses.map((use, index) => ({ ...use, ref: refs[index] ?? use.ref })));
    const plan = Promise.all([Promise.all(parts.map(({ promise }) => promise)), uses]).then(
      ([holdings, used]) => new ObjectPlan(planObjects(holdings.flat(), used), holdings.flat(), used),
    );
    const shared = { snapshot: new Snapshot(client), plan };
    // A list each keeps the order of the config, whichever inspection ends first.
    const lists = await Promise.all([
      ...parts.map(({ inspection, resolve }) => inspection(shared, resolve)),
      plan.then(({ rows }) =>
        describePlan(rows).map(({ key, finding }) => ({ key, finding: applyAllow(finding, []) })),
      ),
    ]);
    const reports = [...new Map(lists.flat().map((one) => [formatFinding(one.key, one.finding), one])).values()];
    // Refusals come first, since a run may have hundreds of notices.
    const { refused = [], others = [] } = Object.groupBy(reports, ({ finding }) =>
      finding.level === "refuse" ? "refused" : "others",
    );
    await Promise.all([...refused, ...others].map(print));
    const refusals = refused.length;
    if (refusals > 0) {
      throw new KeelsonError(
        `Keelson refused ${refusals === 1 ? "one thing" : `${refusals} things`}, and changed nothing.`,
      );
    }
  }
}
