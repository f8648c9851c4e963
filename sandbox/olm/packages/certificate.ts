// A throwaway self-signed certificate. The API server speaks only TLS to an aggregated API, and Node cannot issue one.
import { generateKeyPairSync, sign, X509Certificate } from "node:crypto";

function der(tag: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  const { length } = body;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...size]), body]);
}

const sequence = (...parts: Buffer[]) => der(0x30, ...parts);
const objectId = (hex: string) => der(0x06, Buffer.from(hex, "hex"));
const time = (text: string) => der(0x18, Buffer.from(text));

const ECDSA_WITH_SHA256 = sequence(objectId("2a8648ce3d040302"));
const COMMON_NAME = objectId("550403");

export function selfSigned(name: string): { key: string; cert: string } {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const subject = sequence(der(0x31, sequence(COMMON_NAME, der(0x0c, Buffer.from(name)))));
  const serial = der(0x02, Buffer.from([1]));
  const validity = sequence(time("20000101000000Z"), time("99991231235959Z"));
  const key = publicKey.export({ type: "spki", format: "der" });
  const claims = sequence(serial, ECDSA_WITH_SHA256, subject, validity, subject, key);
  const signature = der(0x03, Buffer.from([0]), sign("sha256", claims, privateKey));
  return {
    key: privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
    cert: new X509Certificate(sequence(claims, ECDSA_WITH_SHA256, signature)).toString(),
  };
}
