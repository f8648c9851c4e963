import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { valueAt } from "../base/values.ts";
import { missingPath } from "../config/files.ts";
import { kindOf } from "./kinds.ts";
import type { Blame } from "./order.ts";
import { type Addon, pathOf } from "./schema.ts";

export function checkLocalCharts(addons: Addon[], directory: string, blame: Blame): void {
  for (const addon of addons) {
    for (const key of kindOf(addon).chartKeys.flatMap((chart) => [
      [chart, "path"],
      [chart, "caFile"],
    ])) {
      const file = valueAt(addon.spec, key);
      if (typeof file !== "string") continue;
      const path = resolve(directory, file);
      const at = [...pathOf(addon), ...key];
      if (!existsSync(path)) blame(at, missingPath(file, directory));
      else if (key[1] === "path" && statSync(path).isDirectory() && !existsSync(join(path, "Chart.yaml"))) {
        blame(at, `${file} holds no Chart.yaml; name the chart's own directory, or its archive`);
      }
    }
  }
}
