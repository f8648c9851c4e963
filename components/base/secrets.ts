/** Text that holds a secret. It prints as `[secret]` everywhere, and becomes a Pulumi secret inside a resource. */
export class SecretText {
  readonly #value: string | number;

  constructor(value: string | number) {
    this.#value = value;
  }

  reveal(): string {
    return String(this.#value);
  }

  /** Like `reveal`, but a number that SOPS encrypted stays one. */
  revealTyped(): string | number {
    return this.#value;
  }

  toString(): string {
    return "[secret]";
  }

  toJSON(): string {
    return "[secret]";
  }
}

/** Whether a value is a Pulumi Output or a promise: something that is not known until resources exist. */
export function isDeferred(value: unknown): boolean {
  return value instanceof Promise || (typeof value === "object" && value !== null && "__pulumiOutput" in value);
}
