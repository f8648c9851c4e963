import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, it } from "node:test";
import { whichAll } from "../../../sandbox/shell.mjs";
import { shortHash, withLock } from "../../../sandbox/tools/lock.mjs";
import { startRun } from "../../support/run.ts";
import { eventually, ROOT } from "../../support/sandbox.ts";

const script = (version) => `#!/bin/sh\necho demo v${version}\n`;
const sha256 = (content) => createHash("sha256").update(content).digest("hex");
const DEMO = {
  name: "demo",
  version: "1.2.3",
  programs: ["demo"],
  versionArgs: ["--version"],
  accepts: ["1.2", "2"],
  release: [{ url: "https://makers.invalid/demo.tar.gz", checksums: "https://makers.invalid/SUMS", within: "demo-1" }],
  conda: "demo=1.2.3",
};

/** A machine with an empty cache, almost nothing on PATH, and a mirror of the upstream site. */
async function machine(t) {
  const dir = mkdtempSync(join(tmpdir(), "keelson tools-"));
  const bin = join(dir, "bin");
  for (const each of [bin, join(dir, "demo-1")]) mkdirSync(each);
  for (const program of ["tar", "gzip", "mkdir", "cp"]) symlinkSync(whichAll(program)[0], join(bin, program));
  writeFileSync(join(dir, "demo-1/demo"), script("1.2.3"), { mode: 0o755 });
  const archive = execFileSync("tar", ["-czf", "-", "demo-1"], { cwd: dir });
  const site = { SUMS: `${"0".repeat(64)}  other.tar.gz\n${sha256(archive)}  demo.tar.gz\n`, "demo.tar.gz": archive };
  const requests = [];
  const server = createServer(({ url }, response) => {
    const file = url.replace("/makers.invalid/", "");
    requests.push(file);
    if (typeof site[file] === "function") site[file](response);
    else response.writeHead(file in site ? 200 : 404).end(site[file]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => {
    server.close().closeAllConnections();
    rmSync(dir, { recursive: true });
  });
  const env = {
    PATH: bin,
    KEELSON_CACHE: join(dir, "cache"),
    KEELSON_RELEASES: `http://127.0.0.1:${server.address().port}`,
  };
  const install = (name, text) => writeFileSync(join(bin, name), text, { mode: 0o755 });
  return {
    site,
    archive,
    requests,
    env,
    install,
    cached: () => readdirSync(join(dir, "cache/tools")),
    installMicromamba: () =>
      install("micromamba", `#!/bin/sh\nmkdir -p "$5/bin" && cp "${dir}/demo-1/demo" "$5/bin"\n`),
    /** Asks for the tool, then runs it. */
    provide(tool = DEMO) {
      const program = `
        const { provide } = await import(process.argv[1]);
        await provide(["demo"], [${JSON.stringify(tool)}]).catch((error) => { console.error(error.message); process.exit(1) });
        (await import("node:child_process")).execFileSync("demo", { stdio: "inherit" });`;
      return startRun(
        process.execPath,
        ["--input-type=module", "-e", program, join(ROOT, "sandbox/tools/provide.mjs")],
        { env },
      );
    },
  };
}

describe("getting a tool", { concurrency: 2 }, () => {
  it("prints its estimate, downloads the release, and then uses the cache", async (t) => {
    const { provide, requests } = await machine(t);
    const first = await provide().done;
    assert.equal(first.stdout, "demo v1.2.3\n", first.output);
    assert.match(first.stderr, /^Getting demo 1\.2\.3 into .*\nThis takes about a minute/);
    assert.equal((await provide().done).output, "demo v1.2.3\n");
    assert.deepEqual(requests, ["SUMS", "demo.tar.gz"]);
  });

  it("downloads a lone program", async (t) => {
    const { provide, site } = await machine(t);
    Object.assign(site, { "demo-linux": script("1.2.4"), SUMS: sha256(script("1.2.4")) });
    const release = [{ url: "https://makers.invalid/demo-linux", checksums: "https://makers.invalid/SUMS" }];
    assert.equal((await provide({ ...DEMO, release }).done).stdout, "demo v1.2.4\n");
  });

  it("prefers a good copy on PATH, and passes over one that is too old", async (t) => {
    const { provide, install, requests } = await machine(t);
    install("demo", script("1.10.0"));
    assert.equal((await provide().done).output, "demo v1.10.0\n");
    assert.deepEqual(requests, []);
    install("demo", script("1.1.9"));
    assert.equal((await provide().done).stdout, "demo v1.2.3\n");
  });

  it("reads the version of a Go program that cannot print one", async (t) => {
    const { provide, install } = await machine(t);
    const tool = {
      ...DEMO,
      versionArgs: undefined,
      go: { get: "demo.invalid", stamp: "demo/pkg.Version", minutes: 1 },
    };
    const stamped = (version) =>
      `${script(version)}# -ldflags="-X demo/pkg.Version=v${version}" CGO_ENABLED=0 GOOS=linux\n`;
    install("demo", stamped("1.5.0"));
    assert.equal((await provide(tool).done).stdout, "demo v1.5.0\n");
    install("demo", stamped("2.0.0"));
    assert.equal((await provide(tool).done).stdout, "demo v1.2.3\n");
  });

  it("keeps nothing of a download with the wrong checksum, and names each failure and the cure", async (t) => {
    const { provide, site, archive, cached } = await machine(t);
    site["demo.tar.gz"] = Buffer.concat([archive, Buffer.from([0])]);
    const { code, stdout, stderr } = await provide().done;
    assert.deepEqual([code, stdout, cached()], [1, "", []]);
    assert.match(stderr, new RegExp(`From its upstream release: .* but upstream published ${sha256(archive)}`));
    assert.match(
      stderr,
      /From conda-forge: micromamba is not on PATH\nPut demo 1\.2\.3 on PATH, or install micromamba/,
    );
  });

  it("downloads nothing that has no published checksum, and turns to the registry", async (t) => {
    const { provide, site, requests, installMicromamba } = await machine(t);
    site.SUMS = "<html>Sign in to this network</html>";
    installMicromamba();
    const { stdout, stderr } = await provide().done;
    assert.deepEqual([stdout, requests], ["demo v1.2.3\n", ["SUMS"]]);
    assert.match(stderr, /has no SHA-256 for demo\.tar\.gz\n.*ready, from conda-forge/);
  });

  it("turns to the registry when upstream is out of reach, or off", async (t) => {
    const { provide, site, env, requests, installMicromamba } = await machine(t);
    site.SUMS = (response) => response.destroy();
    installMicromamba();
    assert.match((await provide().done).stderr, /is out of reach .*\n.*ready, from conda-forge/);
    env.KEELSON_RELEASES = "off";
    assert.doesNotMatch((await provide({ ...DEMO, version: "1.2.5" }).done).stderr, /release/);
    assert.deepEqual(requests, ["SUMS"]);
  });

  it("locks the same address as a run on Node 20, which fills it up", async () => {
    const path = `lock of ${process.pid}`;
    const sockets = await withLock(path, async () => readFileSync("/proc/net/unix", "utf8"));
    assert.ok(sockets.includes(`${`@keelson-${shortHash(path)}`.padEnd(108, "@")}\n`));
  });

  it("downloads once for two runs at once", async (t) => {
    const { provide, site, archive, requests } = await machine(t);
    const runs = [provide(), provide()];
    site["demo.tar.gz"] = (response) =>
      Promise.all(runs.map((run) => run.printed(/Getting/))).then(() => response.end(archive));
    for (const run of runs) assert.equal((await run.done).stdout, "demo v1.2.3\n");
    assert.deepEqual(requests, ["SUMS", "demo.tar.gz"]);
  });

  it("recovers from a run that was killed in mid-download", async (t) => {
    const { provide, site, archive, requests, cached, env } = await machine(t);
    site["demo.tar.gz"] = (response) => response.write(archive.subarray(0, 20));
    const doomed = provide();
    await eventually(
      () =>
        requests.length === 2 &&
        readFileSync(join(env.KEELSON_CACHE, "tools", cached()[0], "archive.tar.gz")).length > 0,
    );
    await doomed.kill();
    const [leftover] = cached();
    site["demo.tar.gz"] = archive;
    assert.equal((await provide().done).stdout, "demo v1.2.3\n");
    assert.ok(!cached().includes(leftover));
  });
});
