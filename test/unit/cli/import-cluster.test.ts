import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { importSurveyed, statedSources } from "../../../cli/import/cluster/convert.ts";
import { asConfig, literally, stackText } from "../../../cli/import/output.ts";
import { stackRows } from "../../../cli/status/rows.ts";
import { readDocuments } from "../../../components/config/yaml/documents.ts";
import { stackDialect } from "../../../components/config/yaml/scalars.ts";
import { helmHome, knownRepositories } from "../../../components/helm/repositories/settings.ts";
import { loadStack } from "../../../components/stack/load.ts";
import { directoryWith } from "../../support/cli.ts";

const health = { ready: true, message: "rolled out" };
const release = (name, namespace, values) => ({
  section: "releases",
  name,
  health,
  release: { name, namespace },
  config: { namespace, release: name, chart: { name, version: "1.0.0" }, ...(values && { values }) },
});
const cilium = {
  section: "cni",
  name: "cni",
  health,
  release: { name: "cilium", namespace: "kube-system" },
  config: { plugin: "cilium" },
};
const operator = (name, namespace) => ({ section: "operators", name, health, config: { namespace } });
const sources = (stated = [], known = {}) => ({
  stated: statedSources(stated),
  repositoriesOf: (chart) => known[chart] ?? [],
});
const NAMESAKES = [
  cilium,
  operator("web", "a"),
  operator("web", "b"),
  release("cilium", "kube-system"),
  release("web", "c"),
];
const addonsOf = (settings) => loadStack(settings, { directory: "." }).addons;

test("each running thing is listed once, under a name of its own", () => {
  const surveyed = [...NAMESAKES, release("ovn", "d")];
  const { settings } = importSurveyed(surveyed, sources(["web=https://example.com", "ovn=oci://example.com/ovn"]));
  assert.deepEqual(
    addonsOf(settings).map(({ name, spec }) => [name, spec.package ?? spec.release]),
    [
      ["cni", undefined],
      ["web", undefined],
      ["web-b", "web"],
      ["ovn-d", "ovn"],
      ["web-c", "web"],
    ],
  );
});

test("a chart's source is taken from Helm's repositories, or else the release is switched off", () => {
  const dir = directoryWith({
    "repositories.yaml": {
      repositories: [
        { name: "one", url: "https://me:pw@one.example.com" },
        { name: "two", url: "https://two.example.com" },
      ],
    },
    "one-charts.txt": "a\nb\n",
    "two-charts.txt": "b\n",
  });
  const repositoriesOf = knownRepositories({
    HELM_REPOSITORY_CONFIG: join(dir, "repositories.yaml"),
    HELM_REPOSITORY_CACHE: dir,
  });
  const { settings, notes } = importSurveyed(
    ["a", "b", "c"].map((name) => release(name, "n")),
    { ...sources(), repositoriesOf },
  );
  assert.deepEqual(
    addonsOf(settings).map(({ name, spec }) => [name, spec.chart.repo]),
    [["a", "https://one.example.com"]],
  );
  assert.equal(notes.filter(({ message }) => message.startsWith("is switched off")).length, 2);
});

test("credentials become references, each with the command that sets it", () => {
  const config = { namespace: "n", config: { env: [{ name: "API_TOKEN", value: "hunter2" }] } };
  const surveyed = [
    release("db", "n", { auth: { password: "hunter2", user: "app" } }),
    { ...operator("a", "n"), config },
  ];
  const { settings, notes } = importSurveyed(surveyed, sources());
  assert.deepEqual(settings.releases.db.values.auth, { password: "${secrets.db_auth_password}", user: "app" });
  assert.doesNotMatch(JSON.stringify([settings, notes]), /hunter2/);
  assert.match(JSON.stringify(notes), /pulumi config set --secret --path keelson:secrets.a_env_0_value/);
});

test("what a first preview would refuse is switched off, unless a stack manages it", () => {
  const surveyed = [
    release("plain", "n"),
    release("db", "n", { password: "hunter2" }),
    { ...release("stuck", "n"), refusal: "It is pending-upgrade." },
    { ...release("ours", "n"), refusal: "It is pending-upgrade.", owner: "keelson/prod" },
  ];
  const { settings, notes } = importSurveyed(
    surveyed,
    sources(surveyed.map(({ name }) => `${name}=https://example.com`)),
  );
  assert.deepEqual(
    addonsOf(settings)
      .map(({ name }) => name)
      .sort(),
    ["ours", "plain"],
  );
  const about = (name) => notes.filter(({ subject }) => subject.endsWith(name)).map(({ message }) => message);
  assert.match(String(about("db")), /config set --secret.*adopt-credentials.*is switched off/);
  assert.match(String(about("stuck")), /pending-upgrade.*is switched off/);
  assert.match(String(about("ours")), /belongs to the stack keelson\/prod/);
});

test("Helm's folders are where Helm has them on each system", () => {
  const windows = { APPDATA: "/roaming", TEMP: "/temp" };
  assert.equal(helmHome("CONFIG", windows, "win32"), "/roaming/helm");
  assert.equal(helmHome("CACHE", windows, "win32"), "/temp/helm");
  assert.equal(helmHome("CACHE", { ...windows, XDG_CACHE_HOME: "/xdg" }, "win32"), "/xdg/helm");
  assert.equal(helmHome("CONFIG", { ...windows, HELM_CONFIG_HOME: "/own" }, "win32"), "/own");
  assert.match(helmHome("CONFIG", windows, "darwin"), /Library\/Preferences\/helm$/);
  assert.match(helmHome("CACHE", windows, "linux"), /\.cache\/helm$/);
});

test("any values come back from the printed stack file as they were", () => {
  const tricky = fc.constantFrom(
    ..."yes|off|4.10|0o17|1_0|1e3|2020-01-02|~|null|<<|$|${vars.a}|${secrets.a}|\n| |\t|#|: |- |\r|\u2028|\u0085|é|'|\"|---".split(
      "|",
    ),
  );
  const text = fc.array(fc.oneof(tricky, fc.string({ maxLength: 2 })), { maxLength: 4 }).map((parts) => parts.join(""));
  const leaf = fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null));
  const chart = { name: "oci://example.com/a", version: "1.0.0" };
  fc.assert(
    fc.property(fc.dictionary(text, fc.oneof(leaf, fc.array(leaf)), { noNullPrototype: true }), (values) => {
      const printed = stackText(asConfig({ releases: { a: { namespace: "a", chart, values: literally(values) } } }));
      const [{ value }] = readDocuments(printed, "stack", { dialect: stackDialect });
      assert.deepEqual(addonsOf({ releases: value.config["keelson:releases"] })[0].spec.values, values);
    }),
    { seed: 5, numRuns: 300 },
  );
});

test("status finds a stack's add-ons by what they are on the cluster, whatever their names", () => {
  const addons = addonsOf({
    cni: { plugin: "calico" },
    operators: { mine: { package: "web", namespace: "b" }, gone: { package: "web", namespace: "z" } },
    releases: { site: { release: "web", namespace: "c", chart: { name: "oci://example.com/a", version: "1.0.0" } } },
  });
  assert.deepEqual(
    stackRows(addons, NAMESAKES, new Map()).map(({ name, state, inStack }) => `${name} ${state} ${inStack}`),
    ["cni absent true", "gone absent true", "mine ready true", "site ready true", "cni ready false", "web ready false"],
  );
});
