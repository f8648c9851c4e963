import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { describe, it } from "node:test";
import { ROOT } from "../../support/sandbox.ts";

function startHost(t) {
  const host = spawn(process.execPath, [join(ROOT, "sandbox/pulumi/language-host.mjs")], { stdio: "pipe" });
  t.after(() => host.kill("SIGKILL"));
  return host;
}
const deadline = () => ({ signal: AbortSignal.timeout(60_000) });

describe("the stand-in language host", () => {
  it("tells the CLI its port on one line", async (t) => {
    const [line] = await once(startHost(t).stdout, "data", deadline());
    assert.match(String(line), /^\d+\n$/);
  });

  it("ends if the CLI went away while it was starting", async (t) => {
    const host = startHost(t);
    host.stdout.destroy();
    assert.deepEqual(await once(host, "exit", deadline()), [1, null]);
  });
});
