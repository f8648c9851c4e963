// Megabytes of repetitive schemas become tens of kilobytes of state. The settings are part of the state format.
import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";

/** JSON, as Brotli in base64. */
export function pack(value: unknown): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5, [constants.BROTLI_PARAM_LGWIN]: 24 };
  return brotliCompressSync(JSON.stringify(value), { params }).toString("base64");
}

export function unpack<T>(packed: string): T {
  return JSON.parse(brotliDecompressSync(Buffer.from(packed, "base64")).toString());
}
