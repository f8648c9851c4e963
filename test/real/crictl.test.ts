// The script that OVN's pre-pull sends over SSH, run on a real node with the real crictl.
import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { pullCommand } from "../../components/ovn/rules/ssh.ts";
import { nodeDir } from "../../sandbox/nodes/layout.ts";
import { programOf, provide } from "../../sandbox/tools/provide.mjs";
import { startRealSandbox } from "../support/real.ts";

const IMAGES = ["registry.example.com/ovn:v24.03.7", "quay.io/example/helper:1"];

let sandbox;
before(async () => {
  await provide(["crictl"]);
  sandbox = await startRealSandbox({ nodes: 1 });
  for (const image of IMAGES) sandbox.addImage(image.split("/").at(-1), { scripts: { name: image } });
  copyFileSync(programOf("crictl"), join(nodeDir(sandbox.dir, "node-1"), "crictl"));
  await sandbox.onNode("node-1", "ln", "-s", "/node/crictl", "/opt/bin");
});
after(() => sandbox.stop());

function pull(images) {
  const { create, stdin } = pullCommand("node-1", images, { retries: 1, retryDelay: "1s" }, "2m");
  writeFileSync(join(nodeDir(sandbox.dir, "node-1"), "stdin"), stdin);
  return sandbox.onNode("node-1", "sh", "-c", `${create} </node/stdin`);
}

test("pulls the images that the node lacks, and only those", async () => {
  assert.equal((await pull(IMAGES)).match(/Image is up to date/g).length, 2);
  const { images } = JSON.parse(await sandbox.onNode("node-1", "crictl", "images", "--output=json"));
  assert.deepEqual(images.flatMap(({ repoTags }) => repoTags).sort(), IMAGES.toSorted());
  assert.equal(await pull(IMAGES), "");
});

test("an image that the registry lacks fails with crictl's reason", async () => {
  await assert.rejects(pull(["registry.example.com/ovn:v99"]), ({ code, stderr }) => {
    assert.match(stderr, /not found.*\nnode-1 cannot pull registry\.example\.com\/ovn:v99\./s);
    return code === 1;
  });
});
