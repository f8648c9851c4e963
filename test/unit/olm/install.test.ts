import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import { parse } from "yaml";
import { noOlm } from "../../../components/olm/install/in-stack.ts";
import { inspectInstall } from "../../../components/olm/install/preflight.ts";
import { PRODUCTS } from "../../../components/olm/install/products.ts";
import { checkVersion } from "../../../components/olm/install/rules.ts";
import { loadStack } from "../../../components/stack/load.ts";
import { directoryWith } from "../../support/cli.ts";
import { serveFiles } from "../../support/file-server.ts";
import { asRelease, controller, olmFiles, olmObjects } from "../../support/olm-release.ts";

const directory = directoryWith(olmFiles());
process.env.KEELSON_CACHE = directoryWith({});
const load = (raw) => loadStack(raw, { directory });
const files = ["crds.yaml", "olm.yaml"];

describe("keelson:olm.install", async () => {
  const { served, sha256 } = asRelease(olmFiles(), "0.46.0");
  const server = await serveFiles(served);
  after(() => server.stop());

  it("comes before catalogs and operators, which inherit the other keys only, and keeps what it depends on", () => {
    const { addons } = load({
      olm: { sharedPlans: "trim", install: { files, dependsOn: ["base"] } },
      catalogs: { mirror: { image: "example.com/index:1" } },
      operators: { db: { namespace: "db" } },
      manifests: { base: {} },
    });
    assert.deepEqual(
      addons.map(({ name, spec }) => [name, spec.dependsOn, spec.onRemove]),
      [
        ["base", [], "keep"],
        ["olm", ["base"], undefined],
        ["mirror", ["olm"], undefined],
        ["db", ["olm"], undefined],
      ],
    );
    assert.deepEqual([addons[3].spec.sharedPlans, addons[3].spec.install], ["trim", undefined]);
  });

  it("takes its name only in a stack that has it", () => {
    assert.equal(load({ olm: {}, manifests: { olm: {} } }).addons[0].name, "olm");
    assert.throws(
      () => load({ olm: { install: { files } }, manifests: { olm: {} } }),
      /belongs to keelson:olm\.install/,
    );
  });

  it("prints one line with the checksums of all files, which then works as it is", () => {
    const install = { version: "0.46.0", baseUrl: server.url };
    for (const stated of [undefined, { ...sha256, "olm.yaml": "0".repeat(64) }]) {
      assert.throws(
        () => load({ olm: { install: { ...install, sha256: stated } } }),
        ({ faults: [{ path, message }, ...more] }) => {
          assert.deepEqual(
            [path, more, parse(message.split("write: ")[1])],
            [["keelson:olm", "install"], [], { sha256 }],
          );
          return true;
        },
      );
    }
    const objectsOf = (keys) => load({ olm: { install: keys } }).addons[0].spec.objects;
    assert.deepEqual(objectsOf({ ...install, sha256 }), objectsOf({ files }));
  });

  it("gives up its catalog to an entry of the stack", () => {
    const catalogs = { "operatorhubio-catalog": { image: "example.com/index:1" } };
    assert.throws(() => load({ olm: { install: { files } }, catalogs }), /operatorhubio-catalog/);
    assert.equal(load({ olm: { install: { files, defaultCatalog: false } }, catalogs }).addons.length, 2);
  });

  for (const [raw, message] of [
    [{ olm: { install: {} } }, /keelson:olm\.install: needs version, such as "0\.46\.0", or files/],
    [{ olm: { install: null } }, /keelson:olm\.install: is empty/],
    [{ olm: { instal: { files } } }, /Did you mean "install"/],
    [{ olmV1: { version: "1.11.0" } }, /keelson:olmV1\.version: is not a known key/],
    [{ olm: { install: { version: "latest" } } }, /must be a release's version/],
    [{ olm: { install: { version: "0.46.0", files } } }, /install\.version: does not go with files/],
    [{ olm: { install: { files: ["crds.yaml"] } } }, /hold no Deployment olm-operator.*Give crds\.yaml and olm\.yaml/],
    [
      { olmV1: { install: { files } } },
      /keelson:olmV1\.install: its manifests hold no CustomResourceDefinition cluster/,
    ],
    [{ olm: { install: { files: ["gone.yaml"] } } }, /keelson:olm\.install: .*gone\.yaml/],
  ])
    it(`refuses ${JSON.stringify(raw)}`, () => assert.throws(() => load(raw), message));

  it("is what the refusal of a cluster without OLM prints", () => {
    for (const [major, key] of [
      ["v0", "keelson:olm"],
      ["v1", "keelson:olmV1"],
    ]) {
      const printed = parse(noOlm(major).replace(/^.*\n/, ""));
      assert.equal(printed[key].install.version, PRODUCTS[major].example);
    }
  });
});

describe("the preflight of an install", () => {
  async function findings({ live = [], serves = [], objects = olmObjects(), dependsOn = ["cni"] }) {
    const list = async ({ kind }, { fields } = {}) =>
      live.filter((each) => each.kind === kind && (!fields || each.metadata.name === fields["metadata.name"]));
    const get = async (kind, { name }) => (await list(kind, { fields: { "metadata.name": name } }))[0];
    const read = { list, get, client: { serves: async ({ kind }) => serves.includes(kind) } };
    const found = await inspectInstall(read, { product: PRODUCTS.v0, objects, owner: "keelson/test", dependsOn });
    return found.map(({ level, message }) => `${level}: ${message}`).join("\n");
  }

  it("passes a bare cluster and the same release, and refuses OpenShift, another release and a second OLM", async () => {
    assert.equal(await findings({}), "");
    assert.equal(await findings({ live: olmObjects("v0.46.0") }), "");
    assert.match(await findings({ serves: ["ClusterVersion"] }), /^refuse: This cluster is OpenShift/);
    assert.match(await findings({ live: olmObjects("0.30.0") }), /^refuse: Adopting .* Set version: "0\.30\.0"/);
    assert.match(await findings({ live: [controller("olm-operator", "other")] }), /^refuse: .*other\/olm-operator/);
  });

  it("refuses what would never start: no cert-manager, or no node with the label", async () => {
    const objects = [...olmObjects(), { apiVersion: "cert-manager.io/v1", kind: "Certificate", metadata: {} }];
    assert.match(await findings({ objects }), /^refuse: It needs cert-manager/);
    assert.equal(await findings({ objects, dependsOn: ["cert-manager"] }), "");
    assert.equal(await findings({ objects, serves: ["Certificate"] }), "");
    const picky = [controller("a", "olm", "a:1", { nodeSelector: { role: "" } })];
    const on = (labels) => findings({ objects: picky, live: [{ kind: "Node", metadata: { labels } }] });
    assert.match(await on({}), /^refuse: Deployment olm\/a runs only on nodes labelled role=,/);
    assert.equal(await on({ role: "" }), "");
  });

  it("announces an upgrade of its own OLM, and refuses a downgrade", () => {
    const at = (tag) => ({ controller: controller("c", "olmv1-system", `quay.io:443/controller:${tag}`) });
    const levels = (from, to) => checkVersion(PRODUCTS.v1, at(from), at(to), false).map(({ level }) => level);
    assert.deepEqual([levels("v1.9.0", "v1.11.0"), levels("v1.11.0", "v1.9.0")], [["notice"], ["refuse"]]);
  });
});
