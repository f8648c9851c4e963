// When the Secret with Hubble's server certificate has to be made anew. No message here holds any of its data.

import { X509Certificate } from "node:crypto";
import { type Finding, warning } from "../../base/findings.ts";
import { type Values, valueAt } from "../../base/values.ts";
import { counted } from "../../base/words.ts";
import type { DataObject } from "../../kube/kinds.ts";
import { type KubeObject, refText } from "../../kube/types.ts";
import type { CiliumSpec } from "./plugin.ts";
import { isOff } from "./values.ts";

export const HUBBLE_SECRET = "hubble-server-certs";

/** Holds the Secret's own UID, so that a copy of a repaired Secret does not pass for one. */
export const REPAIRED_ANNOTATION = "keelson/repaired";

export type RepairMode = NonNullable<CiliumSpec["hubbleSecretRepair"]>;

const ARGO_MANAGER = "argocd-controller";
const DAY_MS = 86_400_000;
const WARN_DAYS = 30;

/** With other settings cert-manager, a Job or the user makes the Secret, and an upgrade would not bring it back. */
export function chartMakesSecret(values: Values): boolean {
  const switches = ["agent", "hubble.enabled", "hubble.tls.enabled", "hubble.tls.auto.enabled"];
  const method = valueAt(values, ["hubble", "tls", "auto", "method"]) ?? "helm";
  return method === "helm" && !switches.some((path) => isOff(values, ...path.split(".")));
}

export function isAnnotatedRepaired({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[REPAIRED_ANNOTATION] === metadata.uid;
}

/** Why the Secret has to go, if it does. */
export function repairReason(secret: KubeObject | undefined, mode: RepairMode): string | undefined {
  if (secret === undefined || mode === "off") return undefined;
  if (secret.metadata.managedFields?.some(({ manager }) => manager === ARGO_MANAGER))
    return `${ARGO_MANAGER} is one of its field managers`;
  return mode === "always" && !isAnnotatedRepaired(secret) ? "hubbleSecretRepair is always" : undefined;
}

function expiryOf(base64Pem: string | undefined): number {
  try {
    return Date.parse(new X509Certificate(Buffer.from(base64Pem ?? "", "base64")).validTo);
  } catch {
    return Number.NaN;
  }
}

/** Upgrades keep the certificate, so nothing renews it unasked. */
export function expiryFindings(secret: DataObject, now: number): Finding[] {
  const expiry = expiryOf(secret.data?.["tls.crt"]);
  if (expiry - now > WARN_DAYS * DAY_MS) return [];
  const date = () => new Date(expiry).toISOString().slice(0, 10);
  const left = () => counted(Math.ceil((expiry - now) / DAY_MS), "day");
  const state = Number.isNaN(expiry)
    ? "cannot be read"
    : expiry <= now
      ? `expired on ${date()}`
      : `expires on ${date()}, in ${left()}`;
  return [
    warning(
      `The Hubble certificate in Secret ${refText(secret.metadata)} ${state}. To renew it, run ` +
        `"kubectl --namespace ${secret.metadata.namespace} delete secret ${HUBBLE_SECRET}" and then "pulumi up".`,
    ),
  ];
}
