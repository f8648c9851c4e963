// Pulumi starts here rather than in index.ts, which an old Node could not even parse.
// The first import turns on Node's compile cache for the rest.
import "./providers.cjs";
import pulumi from "@pulumi/pulumi";

// A program that Pulumi loads and never calls is green and empty, and so removes all that the stack has.
function refuseUncalled() {
  if (!pulumi.runtime.getStackResource()) return;
  throw new pulumi.RunError(
    'The program loads "pulumi-keelson/program", but Pulumi did not run it. Where package.json has "type": "module", ' +
      'write: export { default } from "pulumi-keelson/program"; otherwise: module.exports = require("pulumi-keelson/program").default',
  );
}
process.once("beforeExit", refuseUncalled);

export default async function main() {
  process.off("beforeExit", refuseUncalled);
  if (!process.features.typescript) {
    throw new pulumi.RunError(
      `Keelson needs Node 22.18 or later, and this is ${process.version}. Put a newer node first on PATH.`,
    );
  }
  const { printPlainly, quietSdk, startDynamicProvider } = await import("./components/addon/pulumi-internals.ts");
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
