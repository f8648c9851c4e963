import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { quote, whichAll } from "../shell.mjs";

const require = createRequire(import.meta.url);
const versionOf = (name: string): string => require(`@pulumi/${name}/package.json`).version;

/**
 * Fills the plugin cache of a private PULUMI_HOME. From there a plugin loads without the warning that one on PATH gets,
 * and the stand-in language host runs only when the CLI has no real one beside it.
 */
export function installPlugins(pulumiHome: string): void {
  function install(plugin: string, version: string, command: string[]): void {
    const file = join(pulumiHome, "plugins", `${plugin}-v${version}`, `pulumi-${plugin}`);
    mkdirSync(dirname(file), { recursive: true });
    // Renamed into place, since another run may be starting the plugin right now.
    writeFileSync(`${file}.${process.pid}`, `#!/bin/sh\nexec ${command.map(quote).join(" ")} "$@"\n`, { mode: 0o755 });
    renameSync(`${file}.${process.pid}`, file);
  }

  const sdk = dirname(require.resolve("@pulumi/pulumi"));
  install("language-nodejs", versionOf("pulumi"), [process.execPath, join(import.meta.dirname, "language-host.mjs")]);
  install("resource-pulumi-nodejs", versionOf("pulumi"), ["sh", join(sdk, "pulumi-resource-pulumi-nodejs")]);
  for (const provider of ["kubernetes", "command"]) {
    const [program] = whichAll(`pulumi-resource-${provider}`);
    if (program) install(`resource-${provider}`, versionOf(provider), [program]);
  }
}
