// Installs from conda-forge, and builds from Go modules. Both clients verify what they download.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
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

/** @type {import("./provide.mjs").Install} */
export async function fromGo({ name, version, programs: [program = ""], go }, dir, progress) {
  if (!go) throw new Error("it is not a Go module");
  const options = { cwd: dir, env: { ...process.env, CGO_ENABLED: "0", GOWORK: "off" } };
  // Each tool is required from a module of its own, since `go install` refuses some and their dependencies conflict.
  await runQuietly("go", ["mod", "init", `keelson.build/${name}`], options);
  if (go.main) writeFileSync(join(dir, "main.go"), go.main);
  progress("downloading modules");
  await runQuietly("go", ["get", go.get], options);

  let packages = 0;
  const onOutput = (/** @type {string} */ text) => {
    packages += text.split("\n").length - 1;
    progress(`${packages} packages compiled`);
  };
  const ldflags = `-s -w${go.stamp ? ` -X ${go.stamp}=v${version}` : ""}`;
  const main = go.main ? "." : go.get.replace(/@.*/, "");
  progress("compiling");
  await runQuietly("go", ["build", "-v", "-mod=mod", "-ldflags", ldflags, "-o", program, main], {
    ...options,
    onOutput,
  });
  return dir;
}
