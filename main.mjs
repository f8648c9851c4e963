// Pulumi starts here rather than in index.ts, which an old Node could not even parse.
// The first import turns on Node's compile cache for the rest.
import "./providers.cjs";
import pulumi from "@pulumi/pulumi";
import { quietSdk, startDynamicProvider } from "./startup.mjs";

/**
 * Pulumi's formatting of a source-mapped trace can take minutes, so a bug's trace is handed to it as plain text.
 * @param {unknown} error
 */
function printPlainly(error) {
  if (!(error instanceof Error) || "__pulumiRunError" in error || "__pulumResourceError" in error) return;
  Object.assign(error, { __pulumiRunError: true, message: error.stack ?? error.message });
}

export default async function main() {
  if (!process.features.typescript) {
    throw new pulumi.RunError(
      `Keelson needs Node 22.18 or later, and this is ${process.version}. Put a newer node first on PATH.`,
    );
  }
  process.prependListener("uncaughtException", printPlainly).prependListener("unhandledRejection", printPlainly);
  quietSdk();
  await startDynamicProvider();
  try {
    return (await import("./index.ts")).default;
  } catch (error) {
    printPlainly(error);
    throw error;
  }
}
