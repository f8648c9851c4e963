// Whether Calico is ready. The chart holds only the operator, so Helm's view says nothing about the network.

import { sameVersion } from "../../helm/rules/takeover.ts";
import type { Condition } from "../../kube/types.ts";
import { failed, ready, type Verdict, waiting } from "../../wait/verdict.ts";
import type { TigeraObject } from "./kinds.ts";

/** The operator reports faults that it gets over while it starts. */
const INVALID_GRACE_MS = 20_000;

export interface Report {
  /** Such as "TigeraStatus ippools". */
  subject: string;
  object: TigeraObject | undefined;
  /** The generation of the resource that it reports on. */
  generation: number | undefined;
}

const said = ({ reason, message }: Condition): string => message?.trim() || reason || "no reason given";

function judgeReport({ subject, object, generation = 0 }: Report): Verdict {
  const conditions = object?.status?.conditions ?? [];
  const find = (...types: string[]) => conditions.find(({ type }) => types.includes(type));
  const [available, progressing, degraded] = [find("Available", "Ready"), find("Progressing"), find("Degraded")];
  const isCurrent = (condition: Condition) => (condition.observedGeneration ?? 0) >= generation;
  if (degraded?.status === "True") {
    const message = `${subject} is degraded: ${said(degraded)}`;
    return degraded.reason === "InvalidConfigurationError" && isCurrent(degraded)
      ? failed(`${message}. Correct podCidr or values.installation.`, INVALID_GRACE_MS)
      : waiting(message);
  }
  if (progressing?.status === "True") return waiting(`${subject} is progressing: ${said(progressing)}`);
  if (available === undefined) return waiting(`the Tigera operator has not reported on ${subject} yet`);
  if (!isCurrent(available)) return waiting(`${subject} does not reflect generation ${generation} yet`);
  return available.status === "True" ? ready() : waiting(`${subject} is not available: ${said(available)}`);
}

/** An upgrade leaves the Installation's generation alone, so only its version tells a fresh Ready from the old one. */
export function judgeCalico(installation: TigeraObject, statuses: Report[], version: string | undefined): Verdict {
  const own = { subject: "Installation default", object: installation, generation: installation.metadata.generation };
  const verdicts = [...statuses, own].map(judgeReport);
  const unready = verdicts.find(({ state }) => state === "failed") ?? verdicts.find(({ state }) => state !== "ready");
  if (unready) return unready;
  const running = installation.status?.calicoVersion;
  return version === undefined || sameVersion(running ?? "", version)
    ? ready()
    : waiting(`Installation default reports Calico ${running ?? "of no version yet"}, not ${version}`);
}
