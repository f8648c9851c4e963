// The probes of one verification, from their creation to their removal.
import { randomBytes } from "node:crypto";
import { KeelsonError } from "../../base/errors.ts";
import { formatDuration, some } from "../../base/words.ts";
import type { Client } from "../../kube/client.ts";
import { EVENT, POD, type Pod, SERVICE } from "../../kube/kinds.ts";
import { ApiError, hasStatus } from "../../kube/transport.ts";
import type { Kind, KubeObject, Reader } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import { waitFor } from "../../wait/loop.ts";
import { ready, type Verdict, waiting } from "../../wait/verdict.ts";
import { PROBE_LABELS, type ProbePod, type ProbeSettings, type ProbeState, probeOwner } from "../rules/probes.ts";

const JOB: Kind = { apiVersion: "batch/v1", kind: "Job", plural: "jobs", namespaced: true };

/** How long a probe may take to start, which includes pulling its image, and to report. */
const PATIENCE_MS = 120_000;
/** On top of that, the time for which an API server may be away. */
const OUTAGE_MS = 120_000;

/** The cluster does not let probes be made. */
export class ProbesRefused extends KeelsonError {}

export interface ProbeContext extends ProbeSettings {
  client: Client;
  label: string;
  report(line: string): void;
}

type Manifest = KubeObject & object;

/** The network plugin's own error, where a pod is stuck for want of a network. */
async function networkError(read: Reader, { metadata, status }: ProbePod): Promise<string | undefined> {
  if (status?.podIPs?.length) return undefined;
  const fields = { "involvedObject.uid": metadata.uid ?? "", type: "Warning" };
  const events = await read.list(EVENT, { namespace: metadata.namespace, fields });
  const stuck = events.findLast(
    ({ reason, message = "" }) =>
      reason === "NetworkNotReady" || (reason === "FailedCreatePodSandBox" && /network|cni/i.test(message)),
  );
  return stuck?.message?.replace(/^.*sandbox "\w+": /, "");
}

export class ProbeRun {
  readonly name = `keelson-probe-${randomBytes(4).toString("hex")}`;
  /** Why a probe could not run, by node. */
  readonly unable = new Map<string, string>();
  /** Why a probe got no network, by node. */
  readonly unplugged = new Map<string, string>();
  readonly #context: ProbeContext;

  constructor(context: ProbeContext) {
    this.#context = context;
  }

  async #until<T>(judge: (read: View) => Promise<Verdict<T>>): Promise<T> {
    const { client, label, report } = this.#context;
    const outcome = await waitFor({ client, label, report, judge, timeoutMs: PATIENCE_MS + OUTAGE_MS });
    return (outcome as { value: T }).value;
  }

  /** Repeats a write through an outage. An answer that says no is final. */
  async #write<T>(write: () => Promise<T>): Promise<T> {
    let done: T | ProbesRefused | undefined;
    const refused = (error: unknown): ProbesRefused => {
      const isNo = error instanceof ApiError && (!error.transient || /failed calling webhook/.test(error.message));
      if (!isNo || hasStatus(error, 409)) throw error;
      return new ProbesRefused(error.message);
    };
    await this.#until(async () => {
      done ??= await write().catch(refused);
      return ready();
    });
    if (done instanceof ProbesRefused) throw done;
    return done as T;
  }

  /** Applies, so that a write whose answer was lost can be repeated. All have ended before a failure is thrown. */
  apply<T extends KubeObject>(kind: Kind<T>, objects: Manifest[]): Promise<T[]> {
    const one = (object: Manifest) => {
      const body = { apiVersion: kind.apiVersion, kind: kind.kind, ...object };
      return this.#context.client.patch(kind, object.metadata, body, { type: "apply" });
    };
    return this.#write(async () => {
      const writes = objects.map(one);
      await Promise.allSettled(writes);
      return Promise.all(writes);
    });
  }

  /** Removes what a killed run left, and makes the Job that owns this run's probes. */
  async begin(): Promise<KubeObject> {
    await this.remove();
    const [owner] = await this.apply(JOB, [probeOwner(this.name, this.#context)]);
    return owner as KubeObject;
  }

  async label(pods: KubeObject[], labels: Record<string, string>): Promise<void> {
    const { client } = this.#context;
    await this.#write(() =>
      Promise.all(pods.map(({ metadata }) => client.patch(POD, metadata, { metadata: { labels } }))),
    );
  }

  /** Starts pods, and gives those that came to a result. The others are noted in `unable` or `unplugged`. */
  async run<T>(pods: Manifest[], stateOf: (pod: Pod | undefined, index: number) => ProbeState<T>) {
    const made = await this.apply(POD, pods);
    const deadline = Date.now() + PATIENCE_MS;
    const probes = await this.#until(async (read) => {
      const listed = await read.list(POD, { namespace: this.#context.namespace, labels: PROBE_LABELS });
      const live = new Map(listed.map((pod) => [pod.metadata.uid, pod]));
      const all = made.map((pod, index) => {
        const now = live.get(pod.metadata.uid);
        return { pod: now ?? pod, node: pod.spec.nodeName ?? "", state: stateOf(now, index) };
      });
      const pending = all.filter(({ state }) => state.is === "pending").map(({ node }) => node);
      return pending.length === 0 || Date.now() > deadline ? ready(all) : waiting(`network probes on ${some(pending)}`);
    });
    for (const { pod, node, state } of probes) {
      const error = state.is === "pending" && (await networkError(this.#context.client, pod));
      if (error) this.unplugged.set(node, error);
      else if (state.is !== "done")
        this.unable.set(node, state.is === "unable" ? state.reason : `no result after ${formatDuration(PATIENCE_MS)}`);
    }
    return probes.flatMap(({ pod, node, state }) => (state.is === "done" ? [{ pod, node, value: state.value }] : []));
  }

  /** The owner goes last, so that whatever an interruption leaves still has it. */
  async remove(): Promise<void> {
    const { client, namespace } = this.#context;
    for (const kind of [SERVICE, POD, JOB] as Kind[]) {
      await this.#write(async () => {
        const found = await client.list(kind, { namespace, labels: PROBE_LABELS });
        return Promise.all(found.map(({ metadata }) => client.remove(kind, metadata, { uid: metadata.uid })));
      });
    }
  }
}
