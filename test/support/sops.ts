import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { generateIdentity, identityToRecipient } from "age-encryption";
import { provide } from "../../sandbox/tools/provide.mjs";
import { directoryWith } from "./cli.ts";

/** The real sops with a new age key. `env` lets it decrypt what `encrypt` gives. */
export async function withSops() {
  await provide(["sops"]);
  const key = await generateIdentity();
  const recipient = await identityToRecipient(key);
  return {
    env: { SOPS_AGE_KEY: key },
    encrypt(name: string, text: string, ...flags: string[]) {
      const file = join(directoryWith({ [name]: text }), name);
      return execFileSync("sops", ["encrypt", "--age", recipient, ...flags, file], { encoding: "utf8" });
    },
  };
}
