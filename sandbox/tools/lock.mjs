import { createHash } from "node:crypto";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 2 * 60 * 60 * 1000;
/** Node 20 fills a socket's address up to this length and Node 22 does not, so a shorter one would be two locks. */
const ADDRESS_BYTES = 108;

/** @param {string} text */
export const shortHash = (text) => createHash("sha256").update(text).digest("hex").slice(0, 12);

/**
 * Runs `work` while no other process does so for `path`. The lock is an abstract Unix socket, which Linux frees however
 * its holder ends, so none is ever stale.
 * @template T
 * @param {string} path
 * @param {() => Promise<T>} work
 * @param {() => void} [onWait] Called once, if another process holds the lock.
 */
export async function withLock(path, work, onWait) {
  const deadline = Date.now() + PATIENCE_MS;
  for (let attempt = 0; Date.now() < deadline; attempt++) {
    const server = createServer();
    const held = await new Promise((resolve, reject) => {
      server.on("error", (error) => ("code" in error && error.code === "EADDRINUSE" ? resolve(false) : reject(error)));
      server.listen(`\0keelson-${shortHash(path)}`.padEnd(ADDRESS_BYTES, "\0"), () => resolve(true));
    });
    if (held) return work().finally(() => server.close());
    if (attempt === 0) onWait?.();
    await sleep(200);
  }
  throw new Error(`Another run has been busy with ${path} for two hours. End it and try again.`);
}
