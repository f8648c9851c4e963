import type { z } from "zod";
import type { Claim } from "../addon/claims.ts";
import type { Path } from "../base/values.ts";
import { keyText } from "../config/faults.ts";
import { kindOf } from "./kinds.ts";
import type { Blame } from "./order.ts";
import { type Addon, pathOf, prefixed } from "./schema.ts";

/** An add-on's name stands in for a key, so it must then be fit for that. */
function checkBorrowedName(addon: Addon, blame: Blame): void {
  const { nameKey, schema } = kindOf(addon);
  if (nameKey === undefined || addon.spec[nameKey] !== undefined) return;
  const problem = (schema.shape[nameKey] as z.ZodType).safeParse(addon.name).error?.issues[0]?.message;
  if (problem)
    blame(pathOf(addon), `the add-on's name is used on the cluster, where it ${problem}; rename it, or set ${nameKey}`);
}

type Holders = Map<string, { addon: Addon; claim: Claim }>;

function checkAgainst(holders: Holders, addon: Addon, blame: Blame): void {
  let blamed: Path | undefined;
  for (const claim of kindOf(addon).claims(addon.name, addon.spec)) {
    const identities = claim.subjects.map(({ type, namespace, name }) => JSON.stringify([type, namespace, name]));
    const holder = identities.map((identity) => holders.get(identity)).find(Boolean);
    if (!holder) for (const identity of identities) holders.set(identity, { addon, claim });
    if (!holder || (claim.choice !== undefined && claim.choice === holder.claim.choice)) continue;
    // One fault will do for an object that clashes both by name and by package.
    if (claim.at === blamed) continue;
    blamed = claim.at;
    const other = keyText(prefixed([...pathOf(holder.addon), ...(holder.addon === addon ? holder.claim.at : [])]));
    blame([...pathOf(addon), ...claim.at], `${claim.title} is also set by ${other}. ${claim.cure}`);
    // The rest would follow from the clash of the add-ons as wholes.
    if (claim.at.length === 0) return;
  }
}

/** Blames every add-on that wants something which an earlier one has claimed. */
export function checkClaims(addons: Addon[], blame: Blame): void {
  const holders: Holders = new Map();
  for (const addon of addons) {
    checkBorrowedName(addon, blame);
    checkAgainst(holders, addon, blame);
  }
}
