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
