/** A problem that the user can act on. It prints as its message alone: a stack trace would only bury the cure. */
export class KeelsonError extends Error {
  /** Pulumi's mark for errors that it prints without a trace. */
  readonly __pulumiRunError: boolean = true;

  constructor(message: string) {
    super(message);
    this.stack = "";
  }

  override toString(): string {
    return this.message;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export class DeadlineError extends Error {}

/** Rejects with a DeadlineError when `work` has not settled in time. The work itself goes on. */
export async function withDeadline<T>(work: Promise<T>, ms: number, message: string): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new DeadlineError(message)), ms);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}
