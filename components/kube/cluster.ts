import { setImmediate as nextTurn } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import { KeelsonError } from "../common/errors.ts";
import { applyAllow, type Finding, formatFinding, refusal } from "../common/findings.ts";
import { joinOptions } from "../common/options.ts";
import { type Client, connect } from "./client.ts";
import { connectionOf, type ProviderConnection } from "./connection.ts";
import { Snapshot } from "./snapshot.ts";
import type { View } from "./view.ts";

/** What an inspection reads through and reports to. */
export interface Look extends View {
  report(...findings: Finding[]): void;
}

/** On whose behalf an inspection runs. */
export interface Inspector {
  key: string;
  allow: readonly string[];
}

interface Reported {
  key: string;
  finding: Finding;
}

/** The inspections declared in one turn of the event loop. None of their resources changes unless all pass. */
interface Gate {
  inspections: ((client: Client, snapshot: Snapshot, reports: Reported[]) => Promise<void>)[];
  open: Promise<void>;
}

/** The name of the stack's own provider. Children of any other carry its name, so that two clusters can share a program. */
export const OWN_PROVIDER = "keelson";

const clusters = new Map<pulumi.ProviderResource | undefined, Cluster>();

function print({ key, finding }: Reported): Promise<void> {
  const log = { refuse: pulumi.log.error, warn: pulumi.log.warn, notice: pulumi.log.info }[finding.level];
  return log(formatFinding(key, finding));
}

/** What the add-ons of one Kubernetes provider share. */
export class Cluster {
  readonly provider: pulumi.ProviderResource | undefined;
  /** The identity that a stack holds its cluster to. */
  id: Promise<string> | undefined;
  readonly #connection: ProviderConnection;
  #gate: Gate | undefined;

  static of(provider: pulumi.ProviderResource | undefined): Cluster {
    const cluster = clusters.get(provider) ?? new Cluster(provider);
    clusters.set(provider, cluster);
    return cluster;
  }

  private constructor(provider: pulumi.ProviderResource | undefined) {
    this.provider = provider;
    this.#connection = connectionOf(provider);
  }

  /** As an input for dynamic resources. */
  get connection(): ProviderConnection["input"] {
    return this.#connection.input;
  }

  childName(identity: string): string {
    const provider = this.provider && pulumi.resourceName(this.provider);
    return provider === undefined || provider === OWN_PROVIDER ? identity : `${provider}:${identity}`;
  }

  /** Options for a resource that waits for the gate. */
  options(extra: pulumi.CustomResourceOptions = {}): pulumi.CustomResourceOptions {
    const dependsOn = this.#currentGate().open.then(() => []);
    return joinOptions({ provider: this.provider, dependsOn }, extra);
  }

  /** Resolves once the gate is open: with undefined when the cluster is not known yet. */
  inspect<T>({ key, allow }: Inspector, inspection: (look: Look) => Promise<T>): Promise<T | undefined> {
    const gate = this.#currentGate();
    let result: T | undefined;
    gate.inspections.push(async (client, snapshot, reports) => {
      const report = (...findings: Finding[]): void => {
        reports.push(...findings.map((finding) => ({ key, finding: applyAllow(finding, allow) })));
      };
      try {
        result = await inspection({
          client,
          report,
          get: snapshot.get.bind(snapshot),
          list: snapshot.list.bind(snapshot),
        });
      } catch (error) {
        if (!(error instanceof KeelsonError)) throw error;
        report(refusal(error.message));
      }
    });
    return gate.open.then(() => result);
  }

  #currentGate(): Gate {
    if (!this.#gate) {
      const inspections: Gate["inspections"] = [];
      const open = nextTurn().then(() => {
        this.#gate = undefined;
        return this.#run(inspections);
      });
      this.#gate = { inspections, open };
    }
    return this.#gate;
  }

  async #run(inspections: Gate["inspections"]): Promise<void> {
    const connection = await this.#connection.known;
    if (connection === undefined || inspections.length === 0) return;
    const client = await connect(connection);
    // Said once here, rather than by every inspection.
    if (!(await client.serves({ apiVersion: "v1", kind: "Namespace" }))) {
      throw new KeelsonError(`${client.title} is not a Kubernetes API server. Check the kubeconfig's server address.`);
    }
    const snapshot = new Snapshot(client);
    // A list each keeps the order of the config, whichever inspection ends first.
    const lists = await Promise.all(
      inspections.map(async (inspection) => {
        const reports: Reported[] = [];
        await inspection(client, snapshot, reports);
        return reports;
      }),
    );
    const reports = [...new Map(lists.flat().map((one) => [formatFinding(one.key, one.finding), one])).values()];
    await Promise.all(reports.map(print));
    const refusals = reports.filter(({ finding }) => finding.level === "refuse").length;
    if (refusals > 0) {
      throw new KeelsonError(
        `Keelson refused ${refusals === 1 ? "one thing" : `${refusals} things`}, and changed nothing.`,
      );
    }
  }
}
