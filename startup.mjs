// Spares the program work that Pulumi's SDK does for its own debugging, or later than it could.
// None of it changes what a run does, so it may stop helping with a newer SDK, but cannot break on one.
import { setTimeout as sleep } from "node:timers/promises";
import pulumi from "@pulumi/pulumi";

const SEND_MS = 30;

/**
 * The SDK reads the trace of an empty Error for every property of every resource. It also stores one with each resource,
 * which would make the state half as large again and put this machine's paths in it. Real errors keep their traces,
 * and need no source maps, since Keelson runs from its source.
 * @param {Error} error
 * @param {NodeJS.CallSite[]} frames
 */
function traceOf(error, frames) {
  return error.message === "" ? error.name : [Error.prototype.toString.call(error), ...frames].join("\n    at ");
}

export function quietSdk() {
  if (process.env.KEELSON_SDK_DEBUG) return;
  Error.prepareStackTrace = traceOf;
  // Each line is a call to the engine, whether or not it is shown, and they outnumber all other calls.
  Reflect.set(pulumi.log, "debug", async () => {});
}

/** The engine starts a provider at its first call. This one is turned down, but by then Keelson has loaded beside it. */
export async function startDynamicProvider() {
  pulumi.runtime.invoke("pulumi-nodejs:keelson:start", {}).catch(() => {});
  // Loading blocks the event loop, so the call has to leave first.
  await sleep(SEND_MS);
}
