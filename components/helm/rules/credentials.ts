import { mapLeaves, type Path, valueAt } from "../../base/values.ts";

const SECRET_NAME =
  /passw|passphrase|secret|token|credential|apikey|accesskey|privatekey|licensekey|dockerconfig|(^|tls|ssl|client|encryption)key$|^(pass|pwd|auth|dsn|psk)$/;
/** Such keys say where a credential is, or how it is treated. */
const REFERENCE =
  /^existing|(secret|token|password|credentials?)s?(name|names|namespace|ref|file|path|dir|url|type|ttl|mode|store)$|pullsecrets?$/;
const SECRET_TEXT =
  /-----BEGIN [A-Z ]*PRIVATE KEY|LS0tLS1CRUdJTi[A-Za-z0-9+/]{0,16}(UFJJVkFUR|BSSVZBVE|QUklWQVRF)|:\/\/[^\s/:@]*:[^\s/@]+@|\beyJ[\w-]{8,}\.[\w-]{8,}\.|\b(password|passwd|token|secret)\s*[=:]\s*\S/i;
/** In these `key` names a label or a field. */
const SELECTORS = /^(tolerations|matchexpressions|matchfields|items|taints|.*keyref|.*selector)$/;

const plain = (key: unknown): string =>
  String(key)
    .toLowerCase()
    .replace(/[^a-z]/g, "");

function looksSecret(name: string, parent: string, value: unknown): boolean {
  if (typeof value === "string" && SECRET_TEXT.test(value)) return true;
  const isText = typeof value === "string" && !/^(true|false|)$/.test(value);
  if (!isText && !(typeof value === "number" && /passw/.test(name))) return false;
  if (name === "key" && SELECTORS.test(parent)) return false;
  if (REFERENCE.test(name)) return false;
  return SECRET_NAME.test(name) || (/^(secrets|credentials|stringdata)$/.test(parent) && name !== "name");
}

/** Where values hold something that looks like a credential. It is a guess by name and shape, and leans towards yes. */
export function credentialPaths(values: unknown): Path[] {
  const paths: Path[] = [];
  mapLeaves(values, (leaf, path) => {
    const keys = path.filter((step) => typeof step === "string").map(plain);
    // An environment variable's name stands beside its value.
    const variable = path.at(-1) === "value" && valueAt(values, [...path.slice(0, -1), "name"]);
    if (looksSecret(variable ? plain(variable) : (keys.at(-1) ?? ""), keys.at(-2) ?? "", leaf)) paths.push(path);
  });
  return paths;
}
