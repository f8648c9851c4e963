// Runs as a process of its own for download.ts. The URL comes on standard input, since it may hold a token.
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

const INTERVAL_SECONDS = 10;
const LEAST_BYTES = 50 * 1024;

function fail(reason: string): never {
  console.error(reason);
  process.exit(1);
}

let recent = 0;
// A server that never answers, or that trickles without end, would otherwise use up the whole deadline.
setInterval(() => {
  if (recent < LEAST_BYTES) fail(`it stalled, with ${recent} bytes in ${INTERVAL_SECONDS} seconds`);
  recent = 0;
}, INTERVAL_SECONDS * 1000).unref();

async function* counted(chunks: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
  for await (const chunk of chunks) {
    recent += chunk.length;
    yield chunk;
  }
}

try {
  const response = await fetch(await text(process.stdin));
  if (!response.ok || !response.body) fail(`the server answered ${response.status} ${response.statusText}`);
  await pipeline(response.body, counted, process.stdout);
} catch (error) {
  const { message, code } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  fail(message || String(code));
}
