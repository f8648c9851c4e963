import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { it } from "node:test";
import { dnsAddress, placesOf } from "../../../sandbox/nodes/layout.ts";
import { firstSubordinateId } from "../../../sandbox/nodes/namespaces.ts";
import { createRegistry, storeImage } from "../../../sandbox/nodes/registry.ts";
import { withDefaults } from "../../../sandbox/options.ts";

it("puts only the last node behind the router, with an address of each family", () => {
  const addresses = (options) => placesOf(withDefaults(options)).map((place) => place.addresses.join());
  assert.deepEqual(addresses({}), ["198.18.0.1", "198.18.0.2", "198.18.0.3"]);
  assert.deepEqual(addresses({ nodes: 2, subnets: 2, podCidr: ["10.0.0.0/16", "fd00::/56"] }), [
    "198.18.0.1,2001:db8:1::1",
    "198.18.1.2,2001:db8:2::2",
  ]);
  assert.equal(dnsAddress({ serviceCidrs: ["172.20.4.64/26"] }), "172.20.4.74");
});

it("takes the first range of subordinate IDs that is the account's and is large enough", () => {
  const text = "bobby:100000:65536\nbob:200000:1000\n1001:300000:65536\n";
  assert.equal(firstSubordinateId(text, ["bob", "1001"]), "300000");
  assert.equal(firstSubordinateId(text, ["bob", "1002"]), undefined);
});

it("serves an image under any repository path, by tag and by digest, and nothing else", async (t) => {
  const dir = mkdtempSync(join(tmpdir(), "keelson-registry-"));
  const server = createRegistry(dir).listen(0, "127.0.0.1");
  t.after(() => server.close(() => rmSync(dir, { recursive: true })));
  await once(server, "listening");
  mkdirSync(join(dir, "root"));
  writeFileSync(join(dir, "root/greeting"), "ahoy");
  storeImage(dir, "any", join(dir, "root"), {});
  storeImage(dir, "one:1.0", join(dir, "root"), { Entrypoint: ["/greeting"] });
  const get = (path) => fetch(`http://127.0.0.1:${server.address().port}/v2/${path}`);

  const answer = await get("team/one/manifests/1.0?ns=example.com");
  const text = await answer.text();
  assert.equal(
    answer.headers.get("docker-content-digest"),
    `sha256:${createHash("sha256").update(text).digest("hex")}`,
  );
  const { config, layers } = JSON.parse(text);
  assert.deepEqual((await (await get(`one/blobs/${config.digest}`)).json()).config, { Entrypoint: ["/greeting"] });
  assert.match(await (await get(`one/blobs/${layers[0].digest}`)).text(), /greeting.*ahoy/s);

  const paths = ["any/manifests/9", "one/manifests/2.0", "other/manifests/1.0", "one/blobs/sha256:00", "one/tags/list"];
  assert.deepEqual(await Promise.all(paths.map(async (path) => (await get(path)).status)), [200, 404, 404, 404, 404]);
});
