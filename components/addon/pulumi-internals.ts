// All that Keelson uses of Pulumi's SDK beyond its documented API. The test of this file fails when one of them changes.
import { setTimeout as sleep } from "node:timers/promises";
import * as pulumi from "@pulumi/pulumi";
import { MockMonitor } from "@pulumi/pulumi/runtime/mocks.js";
import * as state from "@pulumi/pulumi/runtime/state.js";
import { KeelsonError } from "../base/errors.ts";
import { parseJson } from "../base/values.ts";

/** The SDK's state of one run. An inline Automation API program gets a new one for each preview and update. */
interface Store {
  config: Partial<Record<string, string>>;
  settings: { options: { parallel?: number; engineAddr?: string | undefined } };
  keelson?: Map<unknown, unknown>;
}

const SEND_MS = 30;

const store = (): Store => (state as unknown as { getStore(): Store }).getStore();

/** The one value under `key` in this run. */
export function perRun<T>(key: unknown, make: () => T): T {
  const run = store();
  run.keelson ??= new Map();
  if (!run.keelson.has(key)) run.keelson.set(key, make());
  return run.keelson.get(key) as T;
}

/** How many steps the engine runs at once. */
export function parallelism(): number {
  return store().settings.options.parallel ?? Number(process.env.PULUMI_NODEJS_PARALLEL);
}

export function secretConfigKeys(): string[] {
  const keys = parseJson(store().config.PULUMI_CONFIG_SECRET_KEYS);
  if (Array.isArray(keys) && keys.every((key) => typeof key === "string")) return keys;
  throw new KeelsonError(
    "Pulumi did not tell which config keys are secret: PULUMI_CONFIG_SECRET_KEYS is missing or not a list of keys. " +
      "Secrets could be printed and stored in clear, so nothing was done. " +
      "Run Keelson with the pulumi CLI, and let no wrapper around node drop that variable.",
  );
}

/** An Output's value even in a preview. Pulumi has no public way to tell "unset" from "not known yet". */
export async function peek(output: pulumi.Output<unknown> | undefined): Promise<unknown> {
  return (output as unknown as { promise(withUnknowns: boolean): Promise<unknown> } | undefined)?.promise(true);
}

/** A provider's settings are its outputs, though its class does not declare them. */
export function providerSetting(provider: pulumi.ProviderResource, key: string): Promise<unknown> {
  return peek(Reflect.get(provider, key));
}

/** Under `pulumi.runtime.setMocks` there is no engine, and so neither a state nor hooks. */
export function isMocked(): boolean {
  return pulumi.runtime.getMonitor() instanceof MockMonitor;
}

/** The type and outputs of each resource in a stack's last checkpoint, by URN. */
export async function readCheckpoint<T>(stackName: string): Promise<Record<string, T>> {
  return (await pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", { stackName })).outputs ?? {};
}

/** Pulumi's formatting of a source-mapped trace can take minutes, so a bug's trace is handed to it as plain text. */
export function printPlainly(error: unknown): void {
  if (!(error instanceof Error) || "__pulumiRunError" in error || "__pulumResourceError" in error) return;
  Object.assign(error, { __pulumiRunError: true, message: error.stack ?? error.message });
}

/** The SDK prefixes an error's message with each property that awaited it, and one refusal is awaited by hundreds. */
export function throwUnprefixed(error: unknown): never {
  if (!(error instanceof KeelsonError)) throw error;
  const { message } = error;
  throw Object.defineProperty(error, "message", { get: () => message, set: () => {} });
}

/** Turns off work that the SDK does for its own debugging. */
export function quietSdk(): void {
  if (process.env.KEELSON_SDK_DEBUG) return;
  // The SDK reads the trace of an empty Error for every property, and stores one, with this machine's paths, for every resource.
  Error.prepareStackTrace = (error, frames) =>
    error.message === "" ? error.name : [Error.prototype.toString.call(error), ...frames].join("\n    at ");
  // Each line is a call to the engine, whether or not it is shown, and they outnumber all other calls.
  Reflect.set(pulumi.log, "debug", async () => {});
}

/** The engine starts a provider at its first call. This one is turned down, but the process then loads beside Keelson. */
export async function startDynamicProvider(): Promise<void> {
  if (isMocked()) return;
  pulumi.runtime.invoke("pulumi-nodejs:keelson:start", {}).catch(() => {});
  // Loading blocks the event loop, so the call has to leave first.
  await sleep(SEND_MS);
}

/** In the dynamic providers' process, which the SDK does not connect to the engine, whose address is its argument. */
export function connectProviderLog(): void {
  if (/dynamic-provider/.test(process.argv[1] ?? "")) store().settings.options.engineAddr ??= process.argv[2];
}

/** A line that Pulumi shows while it is current, and leaves out of the final diagnostics. */
export function showStatus(line: string): void {
  void pulumi.log.info(line, undefined, undefined, true);
}

/** The version of the plugin behind a provider. */
export function pluginVersion(provider: pulumi.ProviderResource): string | undefined {
  return Reflect.get(provider, "__version");
}
