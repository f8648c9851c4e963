import { setTimeout as sleep } from "node:timers/promises";

/** Polls until `check` gives something truthy. An error counts as "not yet", and is reported at the deadline. */
export async function until<T>(
  what: string,
  check: () => T | Promise<T>,
  timeoutMs = 180_000,
): Promise<NonNullable<T>> {
  const deadline = Date.now() + timeoutMs;
  let last = "";
  while (Date.now() < deadline) {
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      last = ` Last error: ${(error as Error).message}`;
    }
    await sleep(100);
  }
  throw new Error(`Gave up waiting for ${what} after ${timeoutMs / 1000} s.${last}`);
}
