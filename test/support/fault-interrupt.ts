// Stops a Pulumi run at chosen writes. The proxy holds each lane at its own n-th write, so one run meets many points.
import assert from "node:assert/strict";
import { buffer } from "node:stream/consumers";
import type { FaultProxy, Seen } from "./fault-proxy.ts";
import { eventually } from "./sandbox.ts";
import type { Stack } from "./stack.ts";

export type Signal = "kill" | "Ctrl-C" | "Ctrl-C twice";

export interface Point {
  namespace: string;
  /** Counted from 1, within the lane. */
  write: number;
  /** The API server carries the write out, and only its answer is held. */
  applied: boolean;
  /** The writes of the lane that the proxy has seen, over all runs. */
  count: number;
  /** The request that was held, once there is one. */
  met?: string;
}

/** Lanes can wait for a held one: Pulumi deletes in waves. Such a run is stopped once nothing moves any more. */
const STANDSTILL_MS = { up: 45_000, destroy: 5_000 };

export const PLENTY_OF_SLOTS = ["--parallel", "200"];

const namespaceOf = ({ path }: Seen) => /\/namespaces\/([^/]+)/.exec(path)?.[1];

/** Runs the command until it is held at all `points` that it can reach, and then stops it. False if it met none. */
export async function interrupt(
  stack: Stack,
  proxy: FaultProxy,
  command: "up" | "destroy",
  points: Point[],
  signal: Signal,
  flags: string[] = [],
): Promise<boolean> {
  const open = points.filter(({ met }) => !met);
  const stopped = Promise.withResolvers<boolean>();
  let moved = Date.now();
  const rule = proxy.inject(
    ({ writes }) => writes,
    async ({ response, forward, pass }, seen) => {
      const point = open.find(({ namespace }) => namespace === namespaceOf(seen));
      if (!point?.met) moved = Date.now();
      if (!point || ++point.count < point.write) return pass();
      const isThePoint = point.count === point.write;
      const answer = isThePoint && point.applied ? await forward() : undefined;
      if (isThePoint) point.met = `${seen.method} ${seen.path.replace(/.*\/namespaces\/[^/]+\/?/, "") || "namespace"}`;
      if (await stopped.promise) return pass(answer);
      if (answer) await buffer(answer);
      response.destroy();
    },
  );

  const run = stack.spawn(command, "--yes", "--skip-preview", ...PLENTY_OF_SLOTS, ...flags);
  let ended = false;
  void run.done.then(() => (ended = true));
  const isStill = () => open.some(({ met }) => met) && Date.now() - moved > STANDSTILL_MS[command];
  await eventually(() => ended || open.every(({ met }) => met) || isStill(), { timeout: 600_000 });
  const wasRunning = !ended;
  if (!wasRunning) assert.equal((await run.done).code, 0, run.output());
  else if (signal === "kill") await run.kill();
  else {
    const processes = run.pids();
    run.interrupt();
    await run.printed(/\^C received; cancelling/);
    if (signal === "Ctrl-C twice") {
      run.interrupt();
      await run.done;
      await eventually(() => assert.deepEqual(processes.filter(isAlive), [], "nothing goes on after the run"));
    }
  }
  rule.lift();
  // After one Ctrl-C, Pulumi waits for the steps that it has begun.
  stopped.resolve(signal === "Ctrl-C");
  await run.done;
  return wasRunning;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
