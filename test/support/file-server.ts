import { once } from "node:events";
import { createServer } from "node:http";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";

/** Serves texts by path, beside /endless and /silent. It has a thread of its own, since a download blocks its caller. */
export async function serveFiles(files: Record<string, string>) {
  const worker = new Worker(import.meta.filename, { workerData: files });
  const [port] = await once(worker, "message");
  worker.unref();
  return { url: `http://127.0.0.1:${port}`, stop: () => worker.terminate() };
}

if (!isMainThread) {
  const server = createServer(({ url }, response) => {
    const text = workerData[url.slice(1).replace(/\?.*/, "")];
    const pour = () => response.write("#".repeat(2 ** 20), (error) => error || pour());
    if (url === "/endless") pour();
    else if (url !== "/silent") response.writeHead(text === undefined ? 404 : 200).end(text);
  });
  server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
}
