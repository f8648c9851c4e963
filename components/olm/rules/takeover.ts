import { type Finding, refusal, warning } from "../../base/findings.ts";
import { fromSettings, mapLeaves, type Values, valueAt } from "../../base/values.ts";
import { asKeys } from "../../config/yaml/print.ts";
import { refText } from "../../kube/types.ts";
import type { Scene, Subscription } from "../kinds.ts";
import { approvalOf } from "../schema.ts";
import { type Intent, statedRelease, statedSettings } from "./intent.ts";
import { marksOf } from "./marks.ts";
import { manifestOf } from "./offers.ts";
import { abandonedIn, isGenerated, isManual, isOwnedBy, subscriptionsTo } from "./standing.ts";
import { subscriptionName } from "./subscription-name.ts";

export function keysToAdd(title: string, keys: Values): Finding {
  return refusal(
    `${title} is taken over, and a default would change it. Add these keys, or other values for them:${asKeys(keys)}`,
  );
}

/** Live settings that the stack does not state. A variable's or an annotation's value may be a credential. */
function unstatedConfig({ wish }: Intent, live: Subscription): Values | undefined {
  const unstated = statedSettings(live.spec.config).filter(({ path }) => valueAt(wish.spec.config, path) === undefined);
  const hide = (leaf: unknown, path: readonly (string | number)[]) =>
    (path[0] === "env" && path.at(-1) === "value") || path[0] === "annotations" ? "<its live value>" : leaf;
  return unstated.length > 0 ? (mapLeaves(fromSettings(unstated), hide) as Values) : undefined;
}

function unstatedKeys(intent: Intent, live: Subscription): Values {
  const { wish, source } = intent;
  const usual = manifestOf(source, wish.package)?.status.defaultChannel;
  const approval = isManual(live) ? "Manual" : "Automatic";
  // OLM takes `manual` for Automatic, which is hardly what its author meant.
  const misspelt = (live.spec.installPlanApproval || approval) !== approval;
  const differing = {
    channel: usual && live.spec.channel !== usual && live.spec.channel,
    approval: (misspelt || approval !== approvalOf(wish.spec)) && approval,
    catalog: live.spec.source !== source.catalog && live.spec.source,
    catalogNamespace: live.spec.sourceNamespace !== source.catalogNamespace && live.spec.sourceNamespace,
  };
  const unstated = Object.entries(differing).filter(([key, value]) => value && valueAt(wish.spec, [key]) === undefined);
  const config = unstatedConfig(intent, live);
  return { ...Object.fromEntries(unstated), ...(config && { config }) };
}

/** What the config states is applied, but a default never changes what it adopts. */
export function checkTakeover(intent: Intent): Finding[] {
  const { wish, live, csv, target, marks } = intent;
  if (!live && csv && target && wish.spec.approval === undefined && !statedRelease(wish.spec)) {
    return [keysToAdd(`${csv.metadata.name}, which has no Subscription,`, { approval: "Manual" })];
  }
  if (!live) return [];
  const findings: Finding[] = [];
  const keys = isOwnedBy(wish.owner, live) ? {} : unstatedKeys(intent, live);
  if (Object.keys(keys).length > 0) findings.push(keysToAdd(`Subscription ${refText(live.metadata)}`, keys));
  if (wish.spec.subscription !== undefined && wish.spec.subscription !== live.metadata.name) {
    findings.push(warning(`Its Subscription keeps the name ${live.metadata.name}: subscription only names a new one.`));
  }
  if (
    csv &&
    marks.leftWaiting !== undefined &&
    marks.leftWaiting === live.status?.currentCSV &&
    marks.leftWaiting !== csv.metadata.name
  ) {
    findings.push(
      warning(
        `The upgrade to ${marks.leftWaiting} was waiting when the operator was taken over, and still does. Approve it by hand, or pin it with csv.`,
      ),
    );
  }
  return findings;
}

/** `stack` holds the stack's packages by namespace; `ours` is this stack's Subscriptions to the package, anywhere. */
export function checkIdentity(
  { wish, live, csv }: Intent,
  scene: Scene,
  stack: (namespace: string) => string[],
  ours: Subscription[],
): Finding[] {
  const findings: Finding[] = [];
  const rivals = subscriptionsTo(scene, wish.package).filter((each) => each !== live && !isGenerated(each));
  if (live && rivals.length > 0) {
    const names = [live, ...rivals].map(({ metadata }) => metadata.name).join(" and ");
    findings.push(
      refusal(`Subscriptions ${names} in ${scene.namespace} are all to ${wish.package}. Delete all but one.`),
    );
  }
  if (live) return findings;

  const name = subscriptionName(wish);
  const namesake = scene.subscriptions.find(({ metadata }) => metadata.name === name);
  // One that never resolved has no status that its successor could trip over.
  const reusable = abandonedIn(scene, wish.owner, stack(scene.namespace)).filter(
    ({ status }) => !status?.currentCSV && !status?.installedCSV,
  );
  if (namesake && !reusable.includes(namesake)) {
    findings.push(
      refusal(
        `Subscription ${scene.namespace}/${name} exists, and is to ${namesake.spec.name}. Set subscription to another name.`,
      ),
    );
  }
  const former = ours.find(
    (each) =>
      each.status?.installedCSV && !marksOf(each).kept && !stack(each.metadata.namespace ?? "").includes(wish.package),
  );
  if (former && !csv) {
    findings.push(
      refusal(
        `${wish.package} is installed in ${former.metadata.namespace}, and cannot move to ${scene.namespace} in one run: both would run at once. First remove it (enabled: false) and run pulumi up; then add it in the new namespace.`,
      ),
    );
  }
  return findings;
}
