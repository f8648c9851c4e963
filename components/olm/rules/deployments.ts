import { contains, isMap, mapLeaves, type Values, valueAt } from "../../base/values.ts";
import type { Workload } from "../../kube/kinds.ts";
import { judgeRollout } from "../../wait/rollout.ts";
import type { Csv } from "../kinds.ts";
import type { Change } from "./annotations.ts";
import { act, type Decision, type History, PATIENCE_MS, SILENCE_MS, wait } from "./decisions.ts";
import { isSameSet } from "./groups.ts";
import { isSucceeded, TARGETS } from "./health.ts";

/** The API server drops these, so they read back as absent. */
export function isBlank(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isMap(value) ? Object.values(value).every(isBlank) : !value;
}

/** For `contains`, which takes a null and an absent key for the same. */
export function blanksAsNull(value: unknown): unknown {
  return mapLeaves(value, (leaf) => leaf || null);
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
  const container = {
    env: [...lastOfName.values()],
    envFrom: listAt(config, "envFrom"),
    volumeMounts: names("volumeMounts"),
  };
  const pod = {
    nodeSelector: config.nodeSelector ?? {},
    tolerations: listAt(config, "tolerations"),
    volumes: names("volumes"),
  };
  const present = (whole: unknown, part: unknown) =>
    Object.keys(isMap(part) ? part : {}).every((key) => valueAt(whole, [key]) !== undefined);
  return (
    contains(blanksAsNull(template.spec), blanksAsNull(pod)) &&
    (isBlank(config.affinity) || valueAt(template.spec, ["affinity"]) !== undefined) &&
    present(template.metadata?.annotations, config.annotations) &&
    template.spec.containers.some(
      (each) =>
        contains(blanksAsNull(each), blanksAsNull(container)) &&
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
export function judgeDeployments({ csv, deployments, config = {}, change, history }: Rollout): Decision | undefined {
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
