import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { stringify } from "yaml";
import { localChart } from "../../components/helm/chart.ts";
import { provide } from "../../sandbox/tools/provide.mjs";
import { runQuietly } from "../../sandbox/tools/run.mjs";
import { judge, Samples } from "../figures.ts";
import { generateCharts } from "../generated.ts";
import { interleaved, type Plan, settingsIn, WITH_WRAPPER } from "../plan.ts";
import { keelsonStack, type Settings } from "../pulumi.ts";
import { onFreshSite, type Site } from "../site.ts";

interface Chart {
  name: string;
  version: string;
  valuesFiles: string[];
}

/** Packs the charts of `source` into a Helm repository in `dir`. `NAME.yaml` beside a chart holds its values. */
async function pack(source: string, dir: string): Promise<Chart[]> {
  const paths = readdirSync(source)
    .map((entry) => resolve(source, entry))
    .filter((path) => path.endsWith(".tgz") || existsSync(join(path, "Chart.yaml")));
  assert.ok(paths.length > 0, `${source} holds no chart. Put chart folders or .tgz archives there.`);
  for (const path of paths)
    await (path.endsWith(".tgz") ? runQuietly("cp", [path, dir]) : runQuietly("helm", ["package", path, "-d", dir]));
  await runQuietly("helm", ["repo", "index", dir]);
  return paths.map(localChart).map(({ name, version }) => {
    return { name, version, valuesFiles: [resolve(source, `${name}.yaml`)].filter(existsSync) };
  });
}

async function serve(dir: string): Promise<{ repo: string; close(): void }> {
  const files = new Map(readdirSync(dir).map((name) => [`/${name}`, readFileSync(join(dir, name))]));
  const server = createServer(({ url = "" }, response) =>
    response.writeHead(files.has(url) ? 200 : 404).end(files.get(url)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { repo: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => server.close() };
}

async function assertDeployed({ api }: Site, charts: Chart[]): Promise<void> {
  const records = await api.get("/api/v1/secrets?labelSelector=owner=helm,status=deployed");
  assert.equal(records?.items.length, charts.length, "The run ended well, but not every release is deployed.");
}

async function compare(plan: Plan, repo: string, charts: Chart[]): Promise<void> {
  const samples = new Samples();
  const keelson = (settings: Settings) => async (site: Site) => {
    const releases = charts.map(({ name, version, valuesFiles }) => [
      name,
      { namespace: name, chart: { repo, name, version }, valuesFiles },
    ]);
    const stack = await keelsonStack(site, { "keelson:releases": Object.fromEntries(releases) });
    const cost = await stack.up(settings);
    await assertDeployed(site, charts);
    samples.add(settings.name, cost);
    samples.add(`${settings.name}, unchanged`, await stack.upUnchanged(settings));
  };
  const helmfile = async (site: Site) => {
    const releases = charts.map(({ name, version, valuesFiles: values }) => {
      return { name, namespace: name, chart: `bench/${name}`, version, values };
    });
    writeFileSync(
      join(site.dir, "helmfile.yaml"),
      stringify({ repositories: [{ name: "bench", url: repo }], releases }),
    );
    const env = { ...site.env, HELMFILE_CACHE_HOME: join(site.dir, "helmfile") };
    const sync = () => site.run("helmfile", ["sync", "--wait"], { cwd: site.dir, env });
    const cost = await sync();
    await assertDeployed(site, charts);
    samples.add("helmfile", cost);
    samples.add("helmfile, unchanged", await sync());
  };
  const contestants = [
    ...settingsIn(plan, WITH_WRAPPER).map(keelson),
    ...(plan.contenders.includes("helmfile") ? [helmfile] : []),
  ];
  for (const contestant of interleaved(plan, contestants)) await onFreshSite({ network: true, olm: false }, contestant);

  samples.printMedians();
  for (const { name, unchangedGoal } of settingsIn(plan, WITH_WRAPPER)) {
    judge(`helmfile over ${name}`, samples.median("helmfile") / samples.median(name), "times", { min: 1 });
    const unchanged = samples.median("helmfile, unchanged") / samples.median(`${name}, unchanged`);
    judge(`helmfile over ${name}, unchanged`, unchanged, "times", { min: 3 * unchangedGoal });
  }
}

export async function charts(plan: Plan): Promise<void> {
  const origin = plan.charts ?? "generated";
  console.log(`Install charts (${origin}) from a loopback repository, then run again with nothing changed`);
  if (plan.contenders.includes("helmfile")) await provide(["helmfile"]);
  const scratch = mkdtempSync(join(tmpdir(), "keelson-charts-"));
  try {
    const repository = mkdtempSync(join(scratch, "repository-"));
    if (!plan.charts) generateCharts(scratch);
    const packed = await pack(plan.charts ?? scratch, repository);
    const { repo, close } = await serve(repository);
    await compare(plan, repo, packed).finally(close);
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
