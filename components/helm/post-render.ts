// Helm's post-renderer is a program without arguments, whose path goes into the state. So it is a script in the
// project's directory, under the same name on every machine, that passes the manifest to this process and back.
import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { messageOf } from "../base/errors.ts";
import { parseDocuments } from "../config/yaml/documents.ts";
import { type ChartObject, manifestOf, objectsIn } from "./manifest.ts";
import { removeTemporary, temporary } from "./temporary.ts";

export type PostRender = (objects: ChartObject[]) => Promise<ChartObject[]>;

const RELAY =
  "process.stdin.pipe(http.request(process.env.KEELSON_RELAY, { method: 'POST', agent: false }, (answer) => {" +
  " process.exitCode = answer.statusCode === 200 ? 0 : 1;" +
  " answer.pipe(process.exitCode ? process.stderr : process.stdout); }))";

const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

export function postRendererPath(identity: string): string {
  return `./.keelson-post-render-${hash("sha256", identity).slice(0, 12)}`;
}

function writeScript(path: string, url: string): string {
  const [file, script] =
    process.platform === "win32"
      ? [`${path}.cmd`, `@set KEELSON_RELAY=${url}\r\n@"${process.execPath}" -e "${RELAY}"\r\n`]
      : [path, `#!/bin/sh\nKEELSON_RELAY=${url} exec ${quoted(process.execPath)} -e ${quoted(RELAY)}\n`];
  writeFileSync(temporary(resolve(file)), script, { mode: 0o700 });
  return resolve(file);
}

/** Makes the post-renderer at `path` work, until the returned function is called. */
export async function servePostRenderer(path: string, postRender: PostRender): Promise<() => void> {
  const token = `/${randomUUID()}`;
  const server = createServer(async (request, response) => {
    if (request.url !== token) return void response.writeHead(404).end();
    try {
      const objects = objectsIn(parseDocuments(await text(request), "the rendered chart"));
      response.end(manifestOf(await postRender(objects)));
    } catch (error) {
      response.writeHead(500).end(messageOf(error));
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const file = writeScript(path, `http://127.0.0.1:${(server.address() as AddressInfo).port}${token}`);
  return () => {
    server.close();
    removeTemporary(file);
  };
}
