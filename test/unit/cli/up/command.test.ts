// With a stand-in for Pulumi, for what the real one does only by accident.
import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { directoryWith, keelson } from "../../../support/cli.ts";
import { ROLLOUT, stepOf } from "../../../support/steps.ts";

function withPulumi(script) {
  const dir = directoryWith({ pulumi: `#!/bin/sh\n${script}\n` });
  chmodSync(join(dir, "pulumi"), 0o755);
  return { env: { PATH: dir } };
}
const printing = (digest) => `printf '%s\\n' '${JSON.stringify(digest, undefined, 1)}'`;

describe("Pulumi's own words reach the user", { concurrency: true }, () => {
  test("when the program crashes", async () => {
    const diagnostics = [
      { severity: "info#err", message: "Cannot find package pulumi-keelson\n" },
      { severity: "error", message: "error: an unhandled error occurred: Program exited with non-zero exit code: 1\n" },
    ];
    const { code, stdout } = await keelson(
      ["report", "-s", "prod", "--json"],
      withPulumi(`${printing({ diagnostics })}; exit 1`),
    );
    assert.equal(code, 1);
    assert.match(JSON.stringify(JSON.parse(stdout).errors), /Cannot find package pulumi-keelson/);
  });

  test("when the update cannot start", async () => {
    const preview = printing({ steps: [stepOf("create", "web", ROLLOUT)], changeSummary: {} });
    const locked = 'echo "warning: A new version" >&2; echo "error: the stack is currently locked" >&2; exit 1';
    const { code, stdout } = await keelson(
      ["up", "--yes"],
      withPulumi(`if [ $1 = up ]; then ${locked}; fi; ${preview}`),
    );
    assert.equal(code, 1);
    assert.match(stdout, /\nerror: the stack is currently locked\nweb: not started\n\nprod: failed after/);
  });
});

test("without a terminal, up needs --yes before it runs anything", async () => {
  const { code, stderr } = await keelson(["up", "prod", "--only", "a", "b"], { env: { PATH: directoryWith() } });
  assert.equal(code, 2);
  assert.match(stderr, /Pass --yes/);
});
