import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { it } from "node:test";
import { nodeMaskSize } from "../../../sandbox/cluster/commands.ts";
import { quote } from "../../../sandbox/shell.mjs";
import { areInstalled } from "../../../sandbox/tools/dependencies.mjs";
import { isAccepted } from "../../../sandbox/tools/installed.mjs";
import { TOOLS } from "../../../sandbox/tools/pins.mjs";
import { checksumOf } from "../../../sandbox/tools/release.mjs";
import { ROOT } from "../../support/sandbox.ts";

it("finds a checksum in each form that publishers use", () => {
  const [ours, other] = ["a".repeat(64), "b".repeat(64)];
  const release = {
    assets: [
      { name: "kwokctl", digest: `sha256:${other}` },
      { name: "kwok", digest: `sha256:${ours}` },
    ],
  };
  const forms = [
    ours,
    `${ours.toUpperCase()}\r\n`,
    `${other}  kwokctl\n${ours}  kwok\n`,
    `${ours} *./kwok`,
    JSON.stringify(release),
  ];
  for (const text of forms) assert.equal(checksumOf(text, "kwok"), ours);
  for (const text of ["", "Not Found", `${other}  kwokctl`, "{}"]) assert.equal(checksumOf(text, "kwok"), undefined);
});

it("compares versions as numbers", () => {
  const fit = (text) => isAccepted(text, ["22.18", "24"]);
  assert.deepEqual(["v22.18.0", "node 22.100.1+abc", "23.0"].map(fit), [true, true, true]);
  assert.deepEqual(["v22.9.0", "v20.20.2", "v24.0.0", "devel"].map(fit), [false, false, false, false]);
});

it("pins the provider that the SDK asks for", () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  assert.equal(
    TOOLS.find(({ name }) => name === "pulumi-kubernetes").version,
    packages["node_modules/@pulumi/kubernetes"].version,
  );
});

it("gives every node a pod range", () => {
  assert.deepEqual(
    [3, 255, 256, 1000].map((nodes) => nodeMaskSize("10.244.0.0/16", nodes)),
    [24, 24, 25, 26],
  );
  assert.deepEqual(
    ["fd00::/56", "fd00::/32", "fd00::/64"].map((cidr) => nodeMaskSize(cidr, 3)),
    [64, 48, 66],
  );
});

it("quotes any text for the shell", () => {
  const words = ["", "a b", "it's", "''", "$(false) `false` $HOME", '"\\', "two\nlines", "*", "-n", "ü"];
  const printed = execFileSync("sh", ["-c", `printf '%s\\0' ${words.map(quote).join(" ")}`], { encoding: "utf8" });
  assert.deepEqual(printed.split("\0").slice(0, -1), words);
});

it("installs dependencies only when node_modules differs from the lock file", (t) => {
  const root = mkdtempSync(join(tmpdir(), "keelson-dependencies-"));
  t.after(() => rmSync(root, { recursive: true }));
  const write = (file, packages) => writeFileSync(join(root, file), JSON.stringify({ packages }));
  const installedWith = (packages) => {
    write("node_modules/.package-lock.json", packages);
    return areInstalled(root);
  };
  write("package-lock.json", { "": {}, a: { version: "2" }, "for-macos": { version: "1", optional: true } });
  assert.equal(areInstalled(root), false);
  mkdirSync(join(root, "node_modules"));
  assert.equal(installedWith({ a: { version: "1" } }), false);
  assert.equal(installedWith({ a: { version: "2" }, extra: { version: "1" } }), true);
});
