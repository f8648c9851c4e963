import { existsSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { missingPath } from "../common/files.ts";
import { valueAt } from "../common/values.ts";
import type { Blame } from "./order.ts";
import { type Addon, pathOf } from "./schema.ts";

const PATH_KEYS = ["chart", "crdChart"].flatMap((chart) => [
  [chart, "path"],
  [chart, "caFile"],
]);

export function checkLocalCharts(addons: Addon[], directory: string, blame: Blame): void {
  for (const addon of addons) {
    for (const key of PATH_KEYS) {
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
