import { KeelsonError } from "../base/errors.ts";
import { parseJson } from "../base/values.ts";

/** The config keys that hold a secret. The SDK has no public way to ask; this variable is how Pulumi tells it. */
export function secretConfigKeys(env: NodeJS.ProcessEnv = process.env): string[] {
  const keys = parseJson(env.PULUMI_CONFIG_SECRET_KEYS);
  if (Array.isArray(keys) && keys.every((key) => typeof key === "string")) return keys;
  throw new KeelsonError(
    "Pulumi did not tell which config keys are secret: PULUMI_CONFIG_SECRET_KEYS is missing or no list of keys. " +
      "Secrets could be printed and stored in clear, so nothing was done. " +
      "Run Keelson with the pulumi CLI, and let no wrapper around node drop that variable.",
  );
}
