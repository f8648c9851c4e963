import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { ROOT } from "./sandbox.ts";

function linkEntries(from: string, to: string, wanted = (_name: string) => true) {
  for (const name of readdirSync(from).filter(wanted)) symlinkSync(join(from, name), join(to, name));
}

/** Fills `dir` with links to the checkout, so that Pulumi runs the checkout's code and writes only here. */
export function linkProject(dir: string) {
  linkEntries(ROOT, dir, (name) => !/^(\.|Pulumi\.)/.test(name));
  if (existsSync(join(ROOT, "Pulumi.yaml"))) cpSync(join(ROOT, "Pulumi.yaml"), join(dir, "Pulumi.yaml"));
}

/** Writes text as it is and anything else as YAML. Links on the way are replaced, never written through. */
export function writeFiles(dir: string, files: Record<string, unknown>) {
  for (const [path, content] of Object.entries(files)) {
    let parent = dir;
    for (const name of path.split("/").slice(0, -1)) {
      parent = join(parent, name);
      const linked = lstatSync(parent, { throwIfNoEntry: false })?.isSymbolicLink() && readlinkSync(parent);
      if (linked) rmSync(parent);
      mkdirSync(parent, { recursive: true });
      if (linked) linkEntries(linked, parent);
    }
    rmSync(join(dir, path), { force: true });
    writeFileSync(
      join(dir, path),
      typeof content === "string" || Buffer.isBuffer(content) ? content : stringify(content),
    );
  }
}
