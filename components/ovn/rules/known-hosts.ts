// The command provider reads no known_hosts file and checks nothing unless it is handed one key, so Keelson picks it.
import { createHmac } from "node:crypto";

/** Best first. RSA is last: the provider then asks for SHA-1 signatures, which current servers refuse. */
const KEY_TYPES = ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "ssh-rsa"];

const ENTRY = /^(?:(@\S+)\s+)?([^\s#]\S*)\s+(\S+)\s+([A-Za-z0-9+/]+=*)(?:\s|$)/;

function matchesPattern(pattern: string, name: string): boolean {
  const expression = pattern
    .replace(/[^\w*?]/g, "\\$&")
    .replace(/\*+/g, ".*")
    .replaceAll("?", ".");
  return new RegExp(`^${expression}$`, "i").test(name);
}

function namesHost(field: string, name: string): boolean {
  if (field.startsWith("|1|")) {
    const [salt = "", digest] = field.slice(3).split("|");
    return createHmac("sha1", Buffer.from(salt, "base64")).update(name).digest("base64") === digest;
  }
  const matching = field.split(",").filter((pattern) => matchesPattern(pattern.replace(/^!/, ""), name));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}

/** Reads a known_hosts file. The result gives a host's best key that is not revoked, as `type base64`. */
export function knownHosts(text: string): (host: string, port: number) => string | undefined {
  const entries = text.split(/[\r\n]+/).flatMap((line) => {
    const [, marker, hosts = "", type = "", data] = ENTRY.exec(line.trim()) ?? [];
    return KEY_TYPES.includes(type) ? [{ marker, hosts, rank: KEY_TYPES.indexOf(type), key: `${type} ${data}` }] : [];
  });
  const revoked = new Set(entries.filter(({ marker }) => marker === "@revoked").map(({ key }) => key));
  // Of two keys of a type, the later one is likelier to be current.
  const usable = entries.filter(({ marker, key }) => marker === undefined && !revoked.has(key)).reverse();
  usable.sort((a, b) => a.rank - b.rank);
  return (host, port) => {
    const name = (port === 22 ? host : `[${host}]:${port}`).toLowerCase();
    return usable.find(({ hosts }) => namesHost(hosts, name))?.key;
  };
}
