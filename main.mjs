// Pulumi starts here rather than in index.ts, which an old Node could not even parse.
// The first import turns on Node's compile cache for the rest.
import "./providers.cjs";
import pulumi from "@pulumi/pulumi";

export default async function main() {
  if (!process.features.typescript) {
    throw new pulumi.RunError(
      `Keelson needs Node 22.18 or later, and this is ${process.version}. Put a newer node first on PATH.`,
    );
  }
  const { printPlainly, quietSdk } = await import("./components/addon/pulumi-internals.ts");
  process.prependListener("uncaughtException", printPlainly).prependListener("unhandledRejection", printPlainly);
  quietSdk();
  try {
    return (await import("./index.ts")).default;
  } catch (error) {
    printPlainly(error);
    throw error;
  }
}
