/** The names that an operator's `allow` takes. They stand apart from the schema, which the providers need not load. */
export const GUARD = {
  /** The package server's word is advice, and it can be out of date. */
  catalogCheck: "catalog-check",
  customResources: "custom-resources",
  /** For a stack that installs OLM itself. */
  noOlm: "no-olm",
} as const;
