// Stack state names this file and its `load`, so both stay as they are.
const { existsSync } = require("node:fs");
const { enableCompileCache, flushCompileCache } = require("node:module");
const { join } = require("node:path");

// The program and the providers start anew for every preview and update. The cache holds code, so it lies where only
// those can write who could change the code anyway. NODE_COMPILE_CACHE overrides it, and a read-only place is skipped.
const modules = join(process.cwd(), "node_modules");
if (existsSync(modules)) enableCompileCache?.(join(modules, ".cache", "keelson"));

/**
 * A clone runs the TypeScript source. An installed package has only dist, since Node strips no types in node_modules.
 * @param {string} path
 */
function component(path) {
  const source = join(__dirname, "components", `${path}.ts`);
  return require(existsSync(source) ? source : join(__dirname, "dist", "components", `${path}.js`));
}

/**
 * @param {string} subject
 * @param {string} kind
 * @returns {unknown}
 */
exports.load = (subject, kind) => {
  const provider = component(`${subject}/providers`)[kind];
  const { connectProviderLog, showStatus } = component("addon/pulumi-internals");
  connectProviderLog();
  component("wait/task").sendProgressTo(showStatus);
  // Pulumi kills this process, so nothing is written at its exit.
  flushCompileCache();
  if (!provider)
    throw new Error(`This Keelson has no provider ${subject}:${kind}. The state was written by a newer one: upgrade.`);
  return provider;
};
