// A read-only OCI registry over a directory. Only the last part of a repository's name counts, so it mirrors any host.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { createReadStream, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { registryDir } from "./layout.ts";

const OCI = "application/vnd.oci.image";
const MANIFEST = `${OCI}.manifest.v1+json`;
const REQUEST = /^\/v2\/(?:[^?]*\/)?([\w.-]+)\/(manifests|blobs)\/([\w.:-]+)(?:\?|$)/;

/** Stores the directory `root` as an image. A name without a tag answers to every tag. */
export function storeImage(dir: string, name: string, root: string, config: object): void {
  const home = registryDir(dir);
  mkdirSync(home, { recursive: true });
  function store(mediaType: string, content: Buffer | string) {
    const digest = `sha256:${createHash("sha256").update(content).digest("hex")}`;
    writeFileSync(join(home, digest), content);
    return { mediaType, digest, size: Buffer.byteLength(content) };
  }
  const tar = execFileSync("tar", ["-c", "--owner=0", "--group=0", "--mode=a+rX", "-C", root, "."], {
    maxBuffer: 2 ** 30,
  });
  const layer = store(`${OCI}.layer.v1.tar`, tar);
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const image = { os: "linux", architecture, config, rootfs: { type: "layers", diff_ids: [layer.digest] } };
  const described = store(`${OCI}.config.v1+json`, JSON.stringify(image));
  const manifest = { schemaVersion: 2, mediaType: MANIFEST, config: described, layers: [layer] };
  writeFileSync(join(home, name), store(MANIFEST, JSON.stringify(manifest)).digest);
}

function digestOf(home: string, name: string, reference: string): string | undefined {
  if (reference.startsWith("sha256:")) return existsSync(join(home, reference)) ? reference : undefined;
  const files = [`${name}:${reference}`, name].map((each) => join(home, each));
  const tag = files.find((file) => statSync(file, { throwIfNoEntry: false })?.isFile());
  return tag && readFileSync(tag, "utf8");
}

export function createRegistry(dir: string): Server {
  const home = registryDir(dir);
  return createServer(({ url = "" }, response) => {
    const [, name = "", kind, reference = ""] = url.match(REQUEST) ?? [];
    const digest = kind && digestOf(home, name, reference);
    if (!digest) return void response.writeHead(url === "/v2/" ? 200 : 404).end();
    response.writeHead(200, {
      "content-type": kind === "manifests" ? MANIFEST : "application/octet-stream",
      "content-length": statSync(join(home, digest)).size,
      "docker-content-digest": digest,
    });
    pipeline(createReadStream(join(home, digest)), response, () => {});
  });
}
