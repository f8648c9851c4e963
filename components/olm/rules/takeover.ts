import { type Finding, refusal, warning } from "../../base/findings.ts";
import { fromSettings, mapLeaves, type Values, valueAt } from "../../base/values.ts";
import { asKeys } from "../../config/yaml/print.ts";
import { refText } from "../../kube/types.ts";
import type { NamespaceState, Subscription } from "../kinds.ts";
import { approvalOf, subscriptionName } from "../schema.ts";
import { annotationOf } from "./annotations.ts";
import { type Intent, statedRelease, statedSettings } from "./intent.ts";
import { manifestOf } from "./package-manifests.ts";
import { abandonedIn, isGenerated, isManual, isOwnedBy, subscriptionsTo } from "./status.ts";

export function keysToAdd(title: string, keys: Values): Finding {
  return refusal(
    `${title} is taken over, and a default would change it. Add these keys, or other values for them:${asKeys(keys)}`,
  );
}

/** Live settings that the stack does not state. A variable's or an annotation's value may be a credential. */
function unstatedConfig({ entry }: Intent, live: Subscription): Values | undefined {
  const unstated = statedSettings(live.spec.config).filter(
    ({ path }) => valueAt(entry.spec.config, path) === undefined,
  );
  const hide = (leaf: unknown, path: readonly (string | number)[]) =>
    (path[0] === "env" && path.at(-1) === "value") || path[0] === "annotations" ? "<its live value>" : leaf;
  return unstated.length > 0 ? (mapLeaves(fromSettings(unstated), hide) as Values) : undefined;
}

function unstatedKeys(intent: Intent, live: Subscription): Values {
  const { entry, source } = intent;
  const usual = manifestOf(source, entry.package)?.status.defaultChannel;
  const approval = isManual(live) ? "Manual" : "Automatic";
  // OLM takes `manual` for Automatic, which is hardly what its author meant.
  const misspelt = (live.spec.installPlanApproval || approval) !== approval;
  const differing = {
    channel: usual && live.spec.channel !== usual && live.spec.channel,
    approval: (misspelt || approval !== approvalOf(entry.spec)) && approval,
    catalog: live.spec.source !== source.catalog && live.spec.source,
    catalogNamespace: live.spec.sourceNamespace !== source.catalogNamespace && live.spec.sourceNamespace,
  };
  const unstated = Object.entries(differing).filter(
    ([key, value]) => value && valueAt(entry.spec, [key]) === undefined,
  );
  const config = unstatedConfig(intent, live);
  return { ...Object.fromEntries(unstated), ...(config && { config }) };
}

/** What the config states is applied, but a default never changes what it adopts. */
export function checkTakeover(intent: Intent): Finding[] {
  const { entry, live, csv, target, annotation } = intent;
  if (!live && csv && target && entry.spec.approval === undefined && !statedRelease(entry.spec)) {
    return [keysToAdd(`${csv.metadata.name}, which has no Subscription,`, { approval: "Manual" })];
  }
  if (!live) return [];
  const findings: Finding[] = [];
  const keys = isOwnedBy(entry.owner, live) ? {} : unstatedKeys(intent, live);
  if (Object.keys(keys).length > 0) findings.push(keysToAdd(`Subscription ${refText(live.metadata)}`, keys));
  if (entry.spec.subscription !== undefined && entry.spec.subscription !== live.metadata.name) {
    findings.push(warning(`Its Subscription keeps the name ${live.metadata.name}: subscription only names a new one.`));
  }
  if (
    csv &&
    annotation.leftWaiting !== undefined &&
    annotation.leftWaiting === live.status?.currentCSV &&
    annotation.leftWaiting !== csv.metadata.name
  ) {
    findings.push(
      warning(
        `The upgrade to ${annotation.leftWaiting} was waiting when the operator was taken over, and still does. Approve it by hand, or pin it with csv.`,
      ),
    );
  }
  return findings;
}

/** `stack` holds the stack's packages by namespace; `ours` is this stack's Subscriptions to the package, anywhere. */
export function checkIdentity(
  { entry, live, csv }: Intent,
  ns: NamespaceState,
  stack: (namespace: string) => string[],
  ours: Subscription[],
): Finding[] {
  const findings: Finding[] = [];
  const rivals = subscriptionsTo(ns, entry.package).filter((each) => each !== live && !isGenerated(each));
  if (live && rivals.length > 0) {
    const names = [live, ...rivals].map(({ metadata }) => metadata.name).join(" and ");
    findings.push(
      refusal(`Subscriptions ${names} in ${ns.namespace} are all to ${entry.package}. Delete all but one.`),
    );
  }
  if (live) return findings;

  const name = subscriptionName(entry);
  const namesake = ns.subscriptions.find(({ metadata }) => metadata.name === name);
  // One that never resolved has no status that its successor could trip over.
  const reusable = abandonedIn(ns, entry.owner, stack(ns.namespace)).filter(
    ({ status }) => !status?.currentCSV && !status?.installedCSV,
  );
  if (namesake && !reusable.includes(namesake)) {
    findings.push(
      refusal(
        `Subscription ${ns.namespace}/${name} exists, and is to ${namesake.spec.name}. Set subscription to another name.`,
      ),
    );
  }
  const former = ours.find(
    (each) =>
      each.status?.installedCSV &&
      !annotationOf(each).kept &&
      !stack(each.metadata.namespace ?? "").includes(entry.package),
  );
  if (former && !csv) {
    findings.push(
      refusal(
        `${entry.package} is installed in ${former.metadata.namespace}, and cannot move to ${ns.namespace} in one run: both would run at once. First remove it (enabled: false) and run pulumi up; then add it in the new namespace.`,
      ),
    );
  }
  return findings;
}
