import { type Finding, notice, refusal, warning } from "../../base/findings.ts";
import { some } from "../../base/words.ts";
import { type KubeObject, refText } from "../../kube/types.ts";
import { heldByFinalizers } from "../../wait/explain.ts";
import type { Csv, NamespaceState } from "../kinds.ts";
import { bundlesIn, csvsOfPackage, dependenciesOf } from "./bundles.ts";
import { type Action, act, type Decision, fail, GUARD, READY, wait } from "./decisions.ts";
import { isOperatorsOwn, isRunning, isWaiting, subscriptionsTo } from "./status.ts";

/** Objects whose owners have just gone take a moment to follow. */
const COLLECTION_GRACE_MS = 5000;
const MOST_NAMED = 10;

type Removal = { owner: string; package: string };

/** The CSVs that go with the operator. None when its Subscription is someone else's. */
export function csvsToRemove({ owner, package: name }: Removal, ns: NamespaceState): Csv[] {
  const subscriptions = subscriptionsTo(ns, name, owner);
  return subscriptions.every((each) => isOperatorsOwn(owner, each)) ? csvsOfPackage(ns, name, subscriptions[0]) : [];
}

function stayingText(ns: NamespaceState, csv: Csv): string {
  const left = dependenciesOf(ns, csv).map(({ metadata }) => metadata.name);
  return left.length > 0 ? `; its dependencies stay installed: ${left.join(", ")}` : "";
}

function remainingText(name: string, remaining: KubeObject[]): string {
  const titles = remaining.map(({ kind, metadata }) => `${kind} ${refText(metadata)}`);
  return `${name} is not removed, since its custom resources remain: ${some(titles, MOST_NAMED)}. Delete them first. To remove it all the same, put it back with allow: [${GUARD.customResources}], run pulumi up, and remove it again.`;
}

/** `remaining` is without what the run deletes. With `moves`, another install may yet come to serve it. */
export function checkRemoval(
  name: string,
  ns: NamespaceState,
  csv: Csv,
  remaining: KubeObject[],
  moves: boolean,
): Finding[] {
  const lasting = remaining.filter(({ metadata }) => !metadata.deletionTimestamp && !metadata.ownerReferences?.length);
  const guard = moves
    ? warning(`Unless its new install serves them, ${remainingText(name, lasting)}`)
    : refusal(remainingText(name, lasting));
  return [
    notice("delete", `${refText(csv.metadata)} has left the stack and is uninstalled${stayingText(ns, csv)}.`, {
      about: [`Subscription ${ns.namespace}/${name}`],
    }),
    ...(lasting.length > 0 ? [guard] : []),
  ];
}

/** Without their operator, custom resources are never finalized, and hold their namespaces for ever. */
export function judgeCustomResources(name: string, remaining: KubeObject[]): Decision | undefined {
  if (remaining.length === 0) return undefined;
  if (remaining.every(({ metadata }) => metadata.deletionTimestamp))
    return wait(`${name} is still finalizing: ${heldByFinalizers(remaining)}`);
  return fail(remainingText(name, remaining), COLLECTION_GRACE_MS);
}

/** The Subscription goes first, or OLM would install the CSV again. CRDs, dependencies and the namespace stay. */
export function judgeRemoval(removal: Removal, ns: NamespaceState): Decision {
  const { owner, package: name } = removal;
  const subscriptions = subscriptionsTo(ns, name, owner);
  const csvs = csvsToRemove(removal, ns);
  const subscription = subscriptions.find((each) => isOperatorsOwn(owner, each));
  if (subscription) {
    return act(`deleting Subscription ${refText(subscription.metadata)}`, { do: "unsubscribe", subscription });
  }
  if (subscriptions.length > 0) return READY;

  const plans = ns.plans.filter((plan) => bundlesIn(plan).some((bundle) => bundle.package === name));
  // Approved later, a plan that neighbours keep alive would bring the operator back.
  const waiting = plans.filter(isWaiting).map((plan): Action => ({ do: "discard", plan }));
  if (waiting.length > 0) return act(`deleting the plans that wait for ${name}`, ...waiting);
  const coming = plans.find(
    (plan) =>
      isRunning(plan) &&
      plan.status?.plan?.some(
        ({ resource, status }) =>
          resource.kind === "ClusterServiceVersion" && status !== "Created" && status !== "Present",
      ),
  );
  if (coming) return wait(`InstallPlan ${coming.metadata.name} may still install ${name}`);

  const [csv] = csvs.filter(({ metadata }) => !metadata.deletionTimestamp);
  if (!csv) return csvs[0] ? wait(`OLM is cleaning up: ${heldByFinalizers(csvs)}`) : READY;
  return act(`deleting ${csv.metadata.name}${stayingText(ns, csv)}`, { do: "uninstall", csv });
}
