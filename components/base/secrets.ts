/** Text that holds a secret. It prints as `[secret]` everywhere, and becomes a Pulumi secret inside a resource. */
export class SecretText {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  reveal(): string {
    return this.#text;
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
