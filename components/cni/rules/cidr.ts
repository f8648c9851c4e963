import ipaddr from "ipaddr.js";

export type Family = 4 | 6;

/** A range of addresses. A single address is a range with the longest prefix. */
export interface Cidr {
  family: Family;
  prefix: number;
  first: bigint;
  last: bigint;
  /** The canonical spelling, without host bits. */
  text: string;
}

export const FAMILIES: readonly Family[] = [4, 6];
const BITS = { 4: 32, 6: 128 } as const;

function toText(value: bigint, family: Family): string {
  const bytes = Buffer.from(value.toString(16).padStart(BITS[family] / 4, "0"), "hex");
  return ipaddr.fromByteArray([...bytes]).toString();
}

function parse(text: string): { cidr: Cidr; hostBits: boolean } | undefined {
  const [, host = "", digits] = /^([\da-f.:]+)\/(0|[1-9]\d{0,2})$/i.exec(text) ?? [];
  // ipaddr.js alone would also take forms that Kubernetes does not, such as 10.1 and 010.0.0.0.
  if (!ipaddr.IPv4.isValidFourPartDecimal(host) && !ipaddr.IPv6.isValid(host)) return undefined;
  const family = host.includes(":") ? 6 : 4;
  const prefix = Number(digits);
  if (prefix > BITS[family]) return undefined;
  const address = BigInt(`0x${Buffer.from(ipaddr.parse(host).toByteArray()).toString("hex")}`);
  const hostMask = (1n << BigInt(BITS[family] - prefix)) - 1n;
  const first = address & ~hostMask;
  const cidr = { family, prefix, first, last: first | hostMask, text: `${toText(first, family)}/${prefix}` } as const;
  return { cidr, hostBits: first !== address };
}

export function parseCidr(text: unknown): Cidr | undefined {
  return typeof text === "string" ? parse(text)?.cidr : undefined;
}

export function parseAddress(text: string): Cidr | undefined {
  return parseCidr(`${text}/${BITS[text.includes(":") ? 6 : 4]}`);
}

/** The ranges in a list, or in text that separates them by spaces or commas. Anything else is left out. */
export function parseCidrs(value: unknown): Cidr[] {
  return [value]
    .flat()
    .flatMap((item) => (typeof item === "string" ? item.split(/[\s,]+/) : []))
    .flatMap((item) => parseCidr(item) ?? []);
}

export function overlaps(a: Cidr, b: Cidr): boolean {
  return a.family === b.family && a.first <= b.last && b.first <= a.last;
}

export function covers(outer: Cidr, inner: Cidr): boolean {
  return outer.family === inner.family && outer.first <= inner.first && inner.last <= outer.last;
}

/** How many blocks with that prefix length fit in the range. */
export function blocksIn(range: Cidr, blockSize: number): bigint {
  return blockSize < range.prefix ? 0n : 1n << BigInt(blockSize - range.prefix);
}

export function ofFamily(ranges: readonly Cidr[], family: Family): Cidr[] {
  return ranges.filter((range) => range.family === family);
}

export function texts(ranges: readonly Cidr[]): string[] {
  return ranges.map(({ text }) => text);
}

const RESERVED = Object.entries({
  loopback: "127.0.0.0/8 ::1/128",
  "link-local": "169.254.0.0/16 fe80::/10",
  multicast: "224.0.0.0/4 ff00::/8",
  "IPv4-mapped": "::ffff:0:0/96",
});

/** Why the text cannot be a pod range, if it cannot. */
export function podRangeFault(text: string): string | undefined {
  const parsed = parse(text);
  if (parsed === undefined) return "must be a CIDR, such as 10.244.0.0/16 or fd00:10:244::/56";
  if (parsed.hostBits) return `must start at the first address of its range, which is ${parsed.cidr.text}`;
  const reserved = RESERVED.find(([, ranges]) => parseCidrs(ranges).some((range) => overlaps(range, parsed.cidr)));
  return reserved && `must not hold ${reserved[0]} addresses; choose a private range, such as 10.244.0.0/16`;
}

export const DEFAULT_POD_CIDR = "10.244.0.0/16";
