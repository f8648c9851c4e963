// Assembles container images from the tools, since no image can be downloaded.
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { programOf } from "../tools/provide.mjs";
import { systemRoot } from "./namespaces.ts";
import { storeImage } from "./registry.ts";

export interface Image {
  /** False leaves out BusyBox, and so the shell. */
  shell?: boolean;
  /** Programs of the nodes' Debian, such as `usr/bin/socat`. Their libraries come with them. */
  debian?: string[];
  /** Files of the machine, by their paths in the image. */
  copies?: Record<string, string>;
  /** Executable text files. */
  scripts?: Record<string, string>;
  links?: Record<string, string>;
  entrypoint?: string[];
}

const libraries = (): string =>
  join(systemRoot(), `usr/lib/${process.arch === "x64" ? "x86_64" : "aarch64"}-linux-gnu`);

function withLibraries(program: string): Record<string, string> {
  const loader = readdirSync(libraries()).find((name) => name.startsWith("ld-linux")) ?? "";
  const file = join(systemRoot(), program);
  const args = ["--library-path", libraries(), "--list", file];
  const listing = execFileSync(join(libraries(), loader), args, { encoding: "utf8" });
  const names = [...listing.matchAll(/^\s*(lib\S+) =>/gm)].map(([, name]) => `lib/${name}`);
  const paths = [...names, `lib/${loader}`, `lib64/${loader}`];
  return { [program]: file, ...Object.fromEntries(paths.map((path) => [path, join(libraries(), basename(path))])) };
}

export const busybox = (): string => join(systemRoot(), "usr/bin/busybox");

/** Puts an image into the registry of the sandbox in `dir`. */
export function addImage(dir: string, name: string, image: Image): void {
  const { shell = true, debian = [], scripts = {}, entrypoint } = image;
  const copies = Object.assign({}, shell && { "bin/busybox": busybox() }, ...debian.map(withLibraries), image.copies);
  const applets = shell ? execFileSync(busybox(), ["--list"], { encoding: "utf8" }).trim().split("\n") : [];
  const links = Object.fromEntries(
    applets.filter((each) => each !== "busybox").map((each) => [`bin/${each}`, "busybox"]),
  );

  const root = mkdtempSync(join(dir, "image-"));
  function place(path: string): string {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  }
  for (const [path, from] of Object.entries<string>(copies))
    cpSync(realpathSync(from), place(path), { recursive: true });
  for (const [path, text] of Object.entries(scripts)) writeFileSync(place(path), text, { mode: 0o755 });
  for (const [path, target] of Object.entries({ ...links, ...image.links })) symlinkSync(target, place(path));
  mkdirSync(place("tmp"));
  chmodSync(place("tmp"), 0o1777);
  storeImage(dir, name, root, { Entrypoint: entrypoint, Env: ["PATH=/usr/sbin:/usr/bin:/bin"] });
  rmSync(root, { recursive: true });
}

export function flannelImage(): Image {
  const iptables = ["iptables", "ip6tables"].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
  const extensions = join(libraries(), "xtables");
  return {
    debian: ["usr/sbin/nft", "usr/sbin/xtables-nft-multi"],
    copies: {
      "opt/bin/flanneld": programOf("flannel", "flanneld"),
      "opt/bin/install-conf": programOf("flannel", "install-conf"),
      ...Object.fromEntries(
        readdirSync(extensions).map((name) => [relative(systemRoot(), join(extensions, name)), join(extensions, name)]),
      ),
    },
    links: Object.fromEntries(iptables.map((name) => [`usr/sbin/${name}`, "xtables-nft-multi"])),
  };
}

export function addStandardImages(dir: string): void {
  addImage(dir, "busybox", {});
  addImage(dir, "pause", { shell: false, copies: { sleep: busybox() }, entrypoint: ["/sleep", "2147483647"] });
  addImage(dir, "coredns", { shell: false, copies: { coredns: programOf("coredns") }, entrypoint: ["/coredns"] });
  addImage(dir, "flannel", flannelImage());
  addImage(dir, "flannel-cni-plugin", { copies: { flannel: join(import.meta.dirname, "flannel-cni.sh") } });
}
