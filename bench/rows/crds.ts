import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { judge, Samples } from "../figures.ts";
import { crdOf, yamlOf } from "../generated.ts";
import { interleaved, type Plan, settingsIn } from "../plan.ts";
import { keelsonStack } from "../pulumi.ts";
import { onFreshSite } from "../site.ts";

export async function crds(plan: Plan): Promise<void> {
  console.log("Apply five CRDs of 750 kB from a manifest");
  const text = yamlOf([1, 2, 3, 4, 5].map((index) => crdOf("example.com", `Large${index}`, 750)));
  const samples = new Samples();
  for (const settings of interleaved(plan, settingsIn(plan))) {
    await onFreshSite({ nodes: 1, olm: false }, async (site) => {
      const file = join(site.dir, "crds.yaml");
      writeFileSync(file, text);
      const stack = await keelsonStack(site, { "keelson:manifests": { crds: { files: [file] } } });
      const cost = await stack.up(settings);
      assert.equal((await site.api.get("/apis/example.com/v1"))?.resources.length, 5);
      samples.add(settings.name, cost);
      samples.add(`${settings.name}, unchanged`, await stack.upUnchanged(settings));
    });
  }
  samples.printMedians();
  for (const { name } of settingsIn(plan)) {
    judge(`${name}, peak memory`, samples.median(name, "megabytes"), "MB", { max: 1500 });
    judge(`${name}, state over files`, samples.median(name, "stateBytes") / text.length, "times", { max: 1 });
  }
}
