// Installs from conda-forge and Debian, and builds from Go modules. Each client verifies what it downloads.
import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { withLock } from "./lock.mjs";
import { runQuietly } from "./run.mjs";

/** @type {import("./provide.mjs").Install} */
export async function fromConda({ conda = "" }, dir) {
  const prefix = join(dir, "conda");
  const args = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    prefix,
    "--override-channels",
    "--channel",
    "conda-forge",
    conda,
  ];
  // One at a time: they share a package cache, whose own lock gives up after a while.
  await withLock("micromamba", () => runQuietly("micromamba", args));
  return join(prefix, "bin");
}

/**
 * Unpacks packages and installs none. apt works on lists of its own, so it needs no root.
 * @type {import("./provide.mjs").Install}
 */
export async function fromDebian({ debian = [] }, dir, progress) {
  const apt = join(dir, "apt");
  const archives = join(apt, "archives");
  for (const each of [join(apt, "lists"), archives]) mkdirSync(join(each, "partial"), { recursive: true });
  // To apt nothing is installed, so it downloads every dependency down to the C library.
  writeFileSync(join(apt, "status"), "");
  const settings = [`Dir::State=${apt}`, `Dir::State::status=${apt}/status`, `Dir::Cache=${apt}`, "Debug::NoLocking=1"];
  const options = settings.flatMap((setting) => ["-o", setting]);
  await runQuietly("apt-get", ["update", ...options]);
  await runQuietly("apt-get", [
    "satisfy",
    "--yes",
    "--download-only",
    "--no-install-recommends",
    ...options,
    ...debian,
  ]);
  progress("unpacking");
  // Some releases put a file in /bin and others in /usr/bin. With these links, all end up in /usr.
  const root = join(dir, "root");
  for (const name of ["bin", "sbin", "lib", "lib64"]) {
    mkdirSync(join(root, "usr", name), { recursive: true });
    symlinkSync(`usr/${name}`, join(root, name));
  }
  const unpack =
    'dpkg-deb --fsys-tarfile "$0" >data.tar && tar -xf data.tar --keep-directory-symlink --no-same-permissions -C "$1"';
  for (const file of readdirSync(archives)
    .filter((name) => name.endsWith(".deb"))
    .sort())
    await runQuietly("sh", ["-c", unpack, file, root], { cwd: archives });
  rmSync(apt, { recursive: true });
  return dir;
}

/** @typedef {{ cwd: string, env: NodeJS.ProcessEnv }} InModule */

/** @type {(args: string[], options: InModule) => Promise<any>} */
const goJson = async (args, options) => JSON.parse((await promisify(execFile)("go", args, options)).stdout);

/** @type {(other: string, options: InModule) => Promise<void>} */
async function pinVersionsOf(other, options) {
  await runQuietly("go", ["get", other], options);
  /** @type {{ Require: { Path: string, Version: string }[] }} */
  const { Require } = await goJson(["mod", "edit", "-json"], options);
  const replacements = Require.map(({ Path, Version }) => `-replace=${Path}=${Path}@${Version}`);
  await runQuietly("go", ["mod", "edit", ...replacements], options);
}

/**
 * `go get` would download the imports that are left out, so the main package is copied without them.
 * @type {(go: import("./pins.mjs").GoBuild, options: InModule) => Promise<void>}
 */
async function copyMain({ get, without = [], files = [] }, options) {
  const { Dir } = await goJson(["mod", "download", "-json", get], options);
  const lines = readFileSync(join(Dir, "main.go"), "utf8").split("\n");
  const kept = lines.filter((line) => !without.some((path) => line.endsWith(`"${path}"`)));
  writeFileSync(join(options.cwd, "main.go"), kept.join("\n"));
  // Go keeps its modules read-only.
  for (const file of files) await runQuietly("cp", ["-R", "--no-preserve=mode", join(Dir, file), "."], options);
  await runQuietly("go", ["mod", "edit", `-require=${get}`], options);
}

/** @type {import("./provide.mjs").Install} */
export async function fromGo({ name, version, programs, go }, dir, progress) {
  if (!go) throw new Error("it is not a Go module");
  // The compiler spends much of its time collecting garbage, unless it may use more memory.
  const env = { GOGC: "400", GOMEMLIMIT: "1500MiB", ...process.env, CGO_ENABLED: "0", GOWORK: "off" };
  const options = { cwd: dir, env };
  // Each tool is required from a module of its own, since `go install` refuses some and their dependencies conflict.
  await runQuietly("go", ["mod", "init", `keelson.build/${name}`], options);
  if (go.main) writeFileSync(join(dir, "main.go"), go.main);
  progress("downloading modules");
  if (go.sharing) await pinVersionsOf(go.sharing, options);
  await (go.without ? copyMain(go, options) : runQuietly("go", ["get", go.get], options));

  let packages = 0;
  const onOutput = (/** @type {string} */ text) => {
    packages += text.split("\n").length - 1;
    progress(`${packages} packages compiled`);
  };
  const ldflags = `-s -w${go.stamp ? ` -X ${go.stamp}=v${version}` : ""}`;
  const main = go.main || go.without ? "." : go.get.replace(/@.*/, "");
  progress("compiling");
  for (const [index, source] of [main, ...(go.also ?? [])].entries()) {
    const args = ["build", "-v", "-mod=mod", "-ldflags", ldflags, "-o", programs[index] ?? name, source];
    await runQuietly("go", args, { ...options, onOutput });
  }
  return dir;
}
