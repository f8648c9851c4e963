// How fast the simulator writes.

/**
 * Real OLM is as slow as its client's rate limit. These figures are not its own: with the simulator's fewer writes
 * they give its times, about 2 s for a lone operator and 70 s for 20 at once, until each Subscription names its CSV.
 */
const WRITE_EVERY_MS = 410;
const BURST = 3;

/** A token bucket. Each call books one write, and gives how long that must wait. */
export function pacer(): (now: number) => number {
  let next = Number.NEGATIVE_INFINITY;
  return (now) => {
    const slot = Math.max(next, now - (BURST - 1) * WRITE_EVERY_MS);
    next = slot + WRITE_EVERY_MS;
    return Math.max(0, slot - now);
  };
}

/** Runs at most `width` tasks at once, so that 200 busy namespaces do not open 200 connections. */
export function limiter(width: number): <T>(task: () => Promise<T>) => Promise<T> {
  const waiting: (() => void)[] = [];
  let free = width;
  return async (task) => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}
