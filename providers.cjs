// Stack state names this file and its `load`, so both stay as they are.
const { existsSync } = require("node:fs");
const { join } = require("node:path");

/**
 * A clone runs the TypeScript source. An installed package has only dist, since Node strips no types in node_modules.
 * @param {string} subject
 * @param {string} kind
 * @returns {unknown}
 */
exports.load = (subject, kind) => {
  const source = join(__dirname, "components", subject, "providers.ts");
  const provider = require(
    existsSync(source) ? source : join(__dirname, "dist", "components", subject, "providers.js"),
  )[kind];
  if (!provider)
    throw new Error(`This Keelson has no provider ${subject}:${kind}. The state was written by a newer one: upgrade.`);
  return provider;
};
