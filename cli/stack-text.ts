import type { Values } from "../components/base/values.ts";
import { yamlText } from "../components/config/yaml/print.ts";
import { PREFIX } from "../components/stack/schema.ts";

/** Settings under the keys that a stack file gives them. Those that have a namespace keep it. */
export function asConfig(settings: Values): Values {
  const entries = Object.entries(settings).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries.map(([key, value]) => [key.includes(":") ? key : PREFIX + key, value]));
}

export const stackText = (config: Values): string => yamlText({ config });
