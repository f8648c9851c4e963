import { isDeepStrictEqual } from "node:util";
import { KeelsonError, messageOf } from "../base/errors.ts";
import { formatFinding, warning } from "../base/findings.ts";
import { connect } from "../kube/client.ts";
import { assertCluster } from "../kube/identity.ts";
import type { Connection } from "../kube/types.ts";
import { sharedWatchView, type View } from "../kube/view.ts";
import { type Outcome, type WaitOptions, waitFor } from "./loop.ts";
import { acting, ready, type Verdict } from "./verdict.ts";

/** What every task is given. */
export interface TaskInputs {
  connection: Connection;
  /** The identity that the stack remembers. A library's components have none. */
  clusterId?: string | undefined;
  /** The add-on's config key. */
  label: string;
  /** `project/stack`. */
  owner: string;
  timeoutMs: number;
  wait: boolean;
  allow: string[];
  /** Objects whose health does not count. */
  waitExcept?: string[] | undefined;
  /**
   * What an inspection found to do in this run. It is neither stored nor compared, since doing it changes it: while
   * it is set the resource has a diff.
   */
  planned?: unknown;
}

/** Notes that last for one wait. */
export type Memory = Map<string, unknown>;

/** For writes that take many reads to find: it looks once, and again only after one of them has failed. */
export async function writeOnce<T>(
  memory: Memory,
  { find, message, write }: { find(): Promise<T[]>; message(due: T[]): string; write(item: T): Promise<unknown> },
): Promise<Verdict> {
  const due = (memory.get("due") as T[] | undefined) ?? (await find());
  memory.set("due", due);
  if (due.length === 0) return ready();
  return acting(message(due), async () => {
    memory.delete("due");
    await Promise.all(due.map(write));
    memory.set("due", []);
  });
}

type Judge<Inputs, Result> = (inputs: Inputs & TaskInputs, read: View, memory: Memory) => Promise<Verdict<Result>>;

export interface Task<Inputs, Result> {
  judge: Judge<Inputs, Result>;
  /** Takes the place of `judge` in a diff, where that would cost too much or must say something else. */
  checkDrift?: Judge<Inputs, Result>;
  /** Takes the place of `judge` when the resource is already in the state. In an update, `stored` is its old inputs. */
  judgeUpdate?: (...args: [...Parameters<Judge<Inputs, Result>>, stored?: Inputs]) => Promise<Verdict<Result>>;
  explain?: (inputs: Inputs & TaskInputs, read: View) => Promise<string[]>;
  remove?: (inputs: Inputs & TaskInputs, read: View, memory: Memory, result: Result | undefined) => Promise<Verdict>;
  /** Later steps rely on it, so `wait: false` does not cut it short. */
  mustFinish?: boolean;
}

export type TaskState<Inputs, Result> = Inputs & TaskInputs & { result?: Result };

/** A `pulumi.dynamic.ResourceProvider`. Nothing here loads Pulumi, so tests call it directly. */
export interface TaskProvider<Inputs, Result> {
  task: Task<Inputs, Result>;
  diff(id: string, state: TaskState<Inputs, Result>, inputs: Inputs & TaskInputs): Promise<{ changes: boolean }>;
  create(inputs: Inputs & TaskInputs): Promise<{ id: string; outs: TaskState<Inputs, Result> }>;
  update(
    id: string,
    state: TaskState<Inputs, Result>,
    inputs: Inputs & TaskInputs,
  ): Promise<{ outs: TaskState<Inputs, Result> }>;
  delete(id: string, state: TaskState<Inputs, Result>): Promise<void>;
}

/** As it comes back from the state, which has no `undefined`. */
function stored<T>(value: T): T {
  return value === undefined ? value : JSON.parse(JSON.stringify(value));
}

export function inputsOf(state: object): object {
  return stored({ ...state, result: undefined, planned: undefined, __provider: undefined });
}

function report(line: string): void {
  console.log(line);
}

function warn({ label }: TaskInputs, warnings: string[] = []): void {
  for (const message of warnings) report(formatFinding(label, warning(message)));
}

let progress = report;

/** Pulumi repeats all that a provider prints beside the error, where a long wait's progress would bury it. */
export function sendProgressTo(show: (line: string) => void): void {
  progress = show;
}

async function run<T>(
  inputs: TaskInputs,
  options: Pick<WaitOptions<T>, "judge" | "explain" | "impatient">,
): Promise<Outcome<T>> {
  const { connection, label, timeoutMs } = inputs;
  return waitFor({ client: await connect(connection), label, timeoutMs, report, progress, ...options });
}

/** Makes a dynamic provider of a task. Its resource is updated in place, and never replaced. */
export function defineTask<Inputs extends object, Result = undefined>(
  task: Task<Inputs, Result>,
): TaskProvider<Inputs, Result> {
  async function perform(
    inputs: Inputs & TaskInputs,
    judge: Judge<Inputs, Result>,
  ): Promise<TaskState<Inputs, Result>> {
    const memory: Memory = new Map();
    const outcome = await run(inputs, {
      judge: (read) => judge(inputs, read, memory),
      explain: async (read) => (await task.explain?.(inputs, read)) ?? [],
      impatient: !inputs.wait && !task.mustFinish,
    });
    if (outcome.ready) warn(inputs, outcome.warnings);
    else report(`${inputs.label}: still pending, and wait is false: ${outcome.message}`);
    return stored({ ...inputs, planned: undefined, result: outcome.ready ? outcome.value : undefined });
  }

  async function hasDrifted(inputs: Inputs & TaskInputs, result: Result | undefined): Promise<boolean> {
    const look = task.checkDrift ?? task.judgeUpdate ?? task.judge;
    const verdict = await look(inputs, sharedWatchView(await connect(inputs.connection)), new Map());
    if (verdict.state === "ready") {
      warn(inputs, verdict.warnings);
      return !isDeepStrictEqual(stored(verdict.value) ?? null, result ?? null);
    }
    report(`[drift] ${inputs.label}: ${verdict.message}`);
    return true;
  }

  return {
    task,
    async diff(_id, state, inputs) {
      // An input that is still unknown differs too, so the cluster is only asked about known ones.
      if (inputs.planned || !isDeepStrictEqual(inputsOf(state), inputsOf(inputs))) return { changes: true };
      try {
        return { changes: await hasDrifted(inputs, state.result) };
      } catch (error) {
        throw new KeelsonError(`${inputs.label}: ${messageOf(error)}`);
      }
    },
    create: async (inputs) => ({ id: "task", outs: await perform(inputs, task.judge) }),
    update: async (_id, state, inputs) => ({
      outs: await perform(inputs, (...args) => task.judgeUpdate?.(...args, state) ?? task.judge(...args)),
    }),
    async delete(_id, state) {
      // After a run that did not finish, the stack's own guard is missing, and tasks are the first to be deleted.
      if (state.clusterId) await assertCluster(state.connection, state.clusterId);
      const { remove } = task;
      const memory: Memory = new Map();
      if (remove) await run(state, { judge: (read) => remove(state, read, memory, state.result) });
    },
  };
}
