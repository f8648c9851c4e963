import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { SandboxOptions } from "../../sandbox/options.ts";
import { judge, Samples } from "../figures.ts";
import { assertInstalled, fleetOf } from "../fleet.ts";
import { configMapOf, yamlOf } from "../generated.ts";
import { interleaved, type Plan, settingsIn } from "../plan.ts";
import { keelsonStack } from "../pulumi.ts";
import { onFreshSite, type Site } from "../site.ts";

const GROWTH = 10;

interface Workload {
  sandbox: SandboxOptions;
  config(site: Site): object;
  verify(site: Site): Promise<void>;
}

/** Installs a workload at one size and at ten times that, and runs each again with nothing changed. */
async function scale(plan: Plan, small: number, workloadOf: (size: number) => Workload): Promise<void> {
  const large = small * GROWTH;
  const samples = new Samples();
  const contestants = settingsIn(plan).flatMap((settings) => [small, large].map((size) => ({ settings, size })));
  for (const { settings, size } of interleaved(plan, contestants)) {
    const { sandbox, config, verify } = workloadOf(size);
    await onFreshSite(sandbox, async (site) => {
      const stack = await keelsonStack(site, config(site));
      const cost = await stack.up(settings);
      await verify(site);
      samples.add(`${settings.name}, ${size}`, cost);
      samples.add(`${settings.name}, unchanged, ${size}`, await stack.upUnchanged(settings));
    });
  }
  samples.printMedians();
  for (const run of settingsIn(plan).flatMap(({ name }) => [name, `${name}, unchanged`])) {
    for (const field of ["seconds", "cpuSeconds", "requests", "megabytes"] as const) {
      const growth = samples.median(`${run}, ${large}`, field) / samples.median(`${run}, ${small}`, field);
      judge(`${run}, growth in ${field}`, growth, "times", { max: GROWTH });
    }
    judge(`${run}, peak memory`, samples.median(`${run}, ${large}`, "megabytes"), "MB", { max: 1500 });
  }
}

export function operators(plan: Plan): Promise<void> {
  console.log(`Install ${plan.operators * GROWTH} operators against ${plan.operators}`);
  return scale(plan, plan.operators, (size) => {
    const fleet = fleetOf(size);
    return {
      sandbox: { catalogs: [fleet.catalog] },
      config: () => fleet.config,
      verify: (site) => assertInstalled(site, fleet),
    };
  });
}

export function objects(plan: Plan): Promise<void> {
  const small = 100;
  console.log(`Apply ${small * GROWTH} objects from a manifest against ${small}`);
  return scale(plan, small, (size) => ({
    sandbox: { nodes: 1, olm: false },
    config({ dir }) {
      const file = join(dir, "objects.yaml");
      writeFileSync(file, yamlOf(Array.from({ length: size }, (_, index) => configMapOf(`object-${index}`))));
      return { "keelson:manifests": { many: { namespace: "many", files: [file] } } };
    },
    async verify({ api }) {
      const last = await api.get(`/api/v1/namespaces/many/configmaps/object-${size - 1}`);
      assert.ok(last, "The run ended well, but the last object is missing.");
    },
  }));
}

export function nodes(plan: Plan): Promise<void> {
  console.log(`Install Cilium on ${plan.nodes * GROWTH} nodes against ${plan.nodes}`);
  const cni = { plugin: "cilium", chart: { path: "sandbox/charts/cilium" }, values: { envoy: { enabled: false } } };
  return scale(plan, plan.nodes, (size) => ({
    sandbox: { nodes: size, olm: false },
    config: () => ({ "keelson:cni": cni }),
    async verify({ api }) {
      const agents = await api.get("/apis/apps/v1/namespaces/kube-system/daemonsets/cilium");
      assert.equal(agents?.status.numberReady, size, "The run ended well, but not every node has a ready agent.");
    },
  }));
}
