import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmodSync, chownSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { whichAll } from "../../sandbox/shell.mjs";
import { cacheDir, provide } from "../../sandbox/tools/provide.mjs";

const NOBODY = 65534;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** conda-forge's build cannot be moved, and only root may enter root's cache, so it is installed in `dir`. */
async function provideWithin(dir: string) {
  const cache = cacheDir();
  process.env.KEELSON_CACHE = dir;
  try {
    await provide(["postgresql"]);
    const initdb = realpathSync(whichAll("initdb")[0]);
    for (let parent = dirname(initdb); parent.startsWith(dir); parent = dirname(parent)) chmodSync(parent, 0o755);
    return initdb;
  } finally {
    process.env.KEELSON_CACHE = cache;
  }
}

/** Starts a PostgreSQL server of its own on loopback. It refuses to run as root, so root runs it as nobody. */
export async function startPostgres() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "keelson-postgres-")));
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (!user.uid) await provide(["postgresql"]);
  const bin = dirname(user.uid ? await provideWithin(dir) : realpathSync(whichAll("initdb")[0]));
  if (user.uid) chownSync(dir, NOBODY, NOBODY);
  const tool = (program, ...args) =>
    promisify(execFile)(join(bin, program), args, {
      ...user,
      cwd: dir,
      env: { PATH: process.env.PATH, LC_ALL: "C" },
      timeout: 180_000,
    });

  const [password, port] = [randomUUID(), await freePort()];
  writeFileSync(join(dir, "password"), password);
  await tool("initdb", "-D", "data", "-U", "pulumi", "-A", "scram-sha-256", "--pwfile=password", "--no-sync");
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off`;
  await tool("pg_ctl", "start", "-D", "data", "-l", "log", "-t", "120", "-o", settings);
  const url = `postgres://pulumi:${password}@127.0.0.1:${port}/postgres?sslmode=disable`;
  return {
    url,
    password,
    /** The first column of each row. */
    query: async (sql: string) => (await tool("psql", "-XAtc", sql, url)).stdout.split("\n").filter(Boolean),
    async stop() {
      await tool("pg_ctl", "stop", "-D", "data", "-m", "immediate");
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
