import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { directoryWith, keelson } from "../../support/cli.ts";

const chart = { name: "oci://example.com/a", version: "1.0.0" };
const config = {
  "keelson:releases": {
    end: { namespace: "a", chart, dependsOn: ["metallb", "certs", "mirror"] },
    certs: { namespace: "a", chart },
    off: { enabled: false },
  },
  "keelson:cni": { plugin: "cilium" },
  "keelson:catalogs": { mirror: { image: "example.com/index:v1" } },
  "keelson:operators": { metallb: { namespace: "m", catalog: "mirror" } },
};
const cwd = directoryWith({ "Pulumi.prod.yaml": { config } });

describe("keelson graph", { concurrency: true }, () => {
  test("shows the implied order, without edges that others imply", async () => {
    const { stdout } = await keelson(["graph"], { cwd });
    assert.deepEqual(
      stdout
        .trim()
        .split("\n")
        .map((line) => line.split(/ {2,}/).join("|")),
      [
        "STAGE|ADD-ON|SECTION|AFTER",
        "1|cni|cni",
        "2|mirror|catalogs|cni",
        "2|certs|releases|cni",
        "3|metallb|operators|mirror",
        "4|end|releases|metallb, certs",
      ],
    );
  });

  test("gives Mermaid, in which a name is only ever a label", async () => {
    const { stdout } = await keelson(["graph", "prod", "--format", "mermaid"], { cwd });
    assert.match(stdout, /^flowchart LR\n.*n4\["end"\]\n.*n3 --> n4\n {2}n2 --> n4\n$/s);
  });

  test("does not guess among several stacks", async () => {
    const files = { "Pulumi.a.yaml": { config }, "Pulumi.b.yaml": { config } };
    const { code, stderr } = await keelson(["graph"], { cwd: directoryWith(files) });
    assert.equal(code, 2);
    assert.match(stderr, /Name a stack\. This project has Pulumi\.a\.yaml, Pulumi\.b\.yaml/);
  });
});
