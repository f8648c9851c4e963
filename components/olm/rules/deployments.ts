import { isMap, type Values, valueAt } from "../../base/values.ts";
import type { Workload } from "../../kube/kinds.ts";
import { judgeRollout } from "../../wait/rollout.ts";
import type { Csv } from "../kinds.ts";
import { isSameSet } from "./groups.ts";
import { isSucceeded, TARGETS } from "./health.ts";
import type { Change } from "./marks.ts";
import { act, type History, PATIENCE_MS, SILENCE_MS, type Step, wait } from "./steps.ts";

/** The API server drops these, so they read back as absent. */
export function isBlank(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isMap(value) ? Object.values(value).every(isBlank) : !value;
}

/** Whether `whole` has all that `part` states. Defaults may have been added to it. */
export function holds(whole: unknown, part: unknown): boolean {
  if (isBlank(part)) return isMap(part) || Array.isArray(part) || isBlank(whole);
  if (Array.isArray(part)) return Array.isArray(whole) && part.every((item) => whole.some((one) => holds(one, item)));
  if (isMap(part)) return Object.entries(part).every(([key, value]) => holds(valueAt(whole, [key]), value));
  return whole === part;
}

function listAt(config: Values, key: string): Values[] {
  return Array.isArray(config[key]) ? config[key].filter(isMap) : [];
}

/**
 * Whether OLM has put a Subscription's `config` into a Deployment. Where OLM or the API server may
 * rewrite a value, as with quantities, or lets the bundle win, only its presence is asked for.
 */
function carries({ spec: { template } }: Workload, config: Values): boolean {
  const names = (key: string) => listAt(config, key).map(({ name }) => ({ name }));
  const lastOfName = new Map(listAt(config, "env").map(({ name, value }) => [name, { name, value }]));
  const container = { env: [...lastOfName.values()], envFrom: config.envFrom, volumeMounts: names("volumeMounts") };
  const { nodeSelector, tolerations, affinity } = config;
  const present = (whole: unknown, part: unknown) =>
    Object.keys(isMap(part) ? part : {}).every((key) => valueAt(whole, [key]) !== undefined);
  return (
    holds(template.spec, { nodeSelector, tolerations, volumes: names("volumes") }) &&
    (isBlank(affinity) || valueAt(template.spec, ["affinity"]) !== undefined) &&
    present(template.metadata?.annotations, config.annotations) &&
    template.spec.containers.some(
      (each) =>
        holds(each, container) &&
        ["limits", "requests"].every((key) =>
          present(valueAt(each, ["resources", key]), valueAt(config, ["resources", key])),
        ),
    )
  );
}

function deploymentNames(csv: Csv): string[] {
  return (csv.spec.install?.spec?.deployments ?? []).map(({ name }) => name);
}

export function deploymentsOf(csv: Csv, all: Workload[]): Workload[] {
  const names = deploymentNames(csv);
  return all.filter(({ metadata }) => names.includes(metadata.name));
}

interface Rollout {
  csv: Csv;
  deployments: Workload[];
  config: Values | undefined;
  change: Change | undefined;
  history: History;
}

/** A CSV stays Succeeded for a while after an edit of `config`, so its Deployments are asked themselves. */
export function judgeDeployments({ csv, deployments, config = {}, change, history }: Rollout): Step | undefined {
  const own = deploymentsOf(csv, deployments);
  const lacking = own.find((each) => !carries(each, config));
  const untouched = own.find(({ metadata }) => change?.deployments?.[metadata.name] === metadata.generation);
  const behind = lacking ?? untouched;
  if (!isSucceeded(csv)) {
    // OLM applies no edit to a Deployment that is not ready, not even the edit that would cure it.
    const stuck = csv.status?.reason === "InstallWaiting" || csv.status?.reason === "InstallCheckFailed";
    if (!behind || !stuck || history.quietMs < 2 * PATIENCE_MS || Number.isFinite(history.sinceRedeployMs))
      return undefined;
    return act(`making OLM apply config to the unready Deployment ${behind.metadata.name}`, { do: "redeploy", csv });
  }
  const missing = deploymentNames(csv).find((name) => !own.some(({ metadata }) => metadata.name === name));
  if (missing) return wait(`Deployment ${missing} of ${csv.metadata.name} does not exist`);
  // An edit may turn out to change nothing, such as the removal of a setting that the bundle has too.
  if (behind && (lacking || history.idleMs < SILENCE_MS)) {
    return wait(`OLM has not yet applied config to Deployment ${behind.metadata.name}`);
  }
  for (const deployment of own) {
    const served = deployment.spec.template.metadata?.annotations?.[TARGETS];
    if (served !== undefined && !isSameSet(served.split(","), csv.metadata.annotations?.[TARGETS]?.split(","))) {
      return wait(`Deployment ${deployment.metadata.name} does not serve the OperatorGroup's targets yet`);
    }
    const rollout = judgeRollout(deployment);
    if (rollout.state !== "ready") return wait(rollout.message);
  }
  return undefined;
}
