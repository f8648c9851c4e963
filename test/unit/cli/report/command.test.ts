import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { keelsonReport } from "../../../support/report.ts";
import { run } from "../../../support/run.ts";
import { ROOT } from "../../../support/sandbox.ts";

const DRIFT = join(ROOT, "test/fixtures/report-drift.json");
const dir = mkdtempSync(join(tmpdir(), "keelson-report-"));
after(() => rmSync(dir, { recursive: true }));

describe("keelson report", { concurrency: true }, () => {
  test("reads a file or a pipe, however it was saved, and fails on changes only when asked to", async () => {
    const saved = join(dir, "powershell.json");
    writeFileSync(saved, `\ufeff${readFileSync(DRIFT, "utf8").replaceAll("\n", "\r\n")}`, "utf16le");
    const pipeline = ["-c", 'cat "$1" | "$2" cli/main.ts report --expect-no-changes', "-", saved, process.execPath];
    const [file, piped] = await Promise.all([keelsonReport([DRIFT]), run("sh", pipeline, { cwd: ROOT })]);
    assert.deepEqual([file.code, piped.code], [0, 3]);
    assert.match(file.stdout, /^### `test`: 2 repairs\. The cluster has drifted\./);
    assert.equal(piped.stdout, file.stdout);
  });

  test("gives a report when there is no Pulumi", async () => {
    const { code, stdout } = await keelsonReport(["--stack", "prod", "--format", "terminal"], { env: { PATH: dir } });
    assert.equal(code, 1);
    assert.match(stdout, /^prod: The preview failed.*\n\nErrors\n {2}There is no pulumi on PATH/);
  });

  test("refuses options that it would have to ignore", async () => {
    const { code, stderr } = await keelsonReport([DRIFT, "--refresh"]);
    assert.equal(code, 2);
    assert.match(stderr, /--refresh is for running a preview/);
  });
});
