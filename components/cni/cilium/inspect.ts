import type { Preflight } from "../../addon/cluster.ts";
import { notice, refusal } from "../../base/findings.ts";
import { mergeValues, type Values } from "../../base/values.ts";
import { rendererFor } from "../../helm/preflight/release.ts";
import { type ChartObject, type LiveRelease, readRelease } from "../../helm/records.ts";
import { CONFIG_MAP, NODE, SECRET } from "../../kube/kinds.ts";
import { refText } from "../../kube/types.ts";
import { inspectNetwork } from "../inspect.ts";
import { DEFAULTS } from "../schema.ts";
import { areKnown, configMapIn, effectiveValues, renderIfChanged, type Target } from "../target.ts";
import { type Fit, fitApiServer, fitHubble, fitOperator, fitRestarts, joinFits } from "./fit.ts";
import { chartMakesSecret, expiryFindings, HUBBLE_SECRET, repairReason } from "./hubble-rules.ts";
import { readCilium } from "./live.ts";
import {
  CILIUM_AGENT,
  CILIUM_CONFIG,
  changedByAdoption,
  ciliumChanges,
  ciliumPlan,
  liveCiliumPlan,
  sameSettings,
} from "./rules.ts";
import { ciliumDefaults } from "./values.ts";

export interface CiliumFindings {
  defaults: Values;
  /** What the stated values need in order to take effect. */
  implied: Values;
  repairsSecret: boolean;
  upgradeBecause: string | undefined;
}

const hasHubbleSecret = (objects: ChartObject[] = []): boolean =>
  objects.some(({ kind, metadata }) => kind === "Secret" && metadata.name === HUBBLE_SECRET);

async function fitToCluster(preflight: Preflight, { spec, args }: Target, live: Values | undefined): Promise<Fit> {
  const nodes = await preflight.list(NODE);
  const fits = [fitOperator(args.values, live, nodes), fitHubble(args.values, live, nodes)];
  if (spec.preset === "kubeadm") {
    const clusterInfo = await preflight.get(CONFIG_MAP, { namespace: "kube-public", name: "cluster-info" });
    fits.push(fitApiServer(args.values, clusterInfo?.data?.kubeconfig));
  }
  return joinFits({ defaults: ciliumDefaults(spec), findings: [] }, ...fits);
}

/** Whether this run deletes the Secret, or finds it gone. */
async function inspectHubble(
  preflight: Preflight,
  target: Target,
  defaults: Values,
  release: LiveRelease | undefined,
): Promise<"fine" | "repaired" | "missing"> {
  const { scope, spec, args, source } = target;
  const ref = { namespace: args.namespace, name: HUBBLE_SECRET };
  const title = `Secret ${refText(ref)}`;
  if (!chartMakesSecret(effectiveValues(target, defaults))) return "fine";
  const secret = await preflight.get(SECRET, ref);
  if (secret === undefined) return hasHubbleSecret(release?.objects) ? "missing" : "fine";
  const mode = spec.hubbleSecretRepair ?? DEFAULTS.hubbleSecretRepair;
  const dying = mode !== "off" && secret.metadata.deletionTimestamp !== undefined;
  const reason = dying ? "its deletion has begun" : repairReason(secret, mode);
  if (reason === undefined) {
    preflight.report(...expiryFindings(secret, Date.now()));
    return "fine";
  }
  // Rendering now shows that the upgrade can run, and that it will bring the Secret back.
  const objects = await rendererFor(preflight, scope, args, source)(mergeValues(defaults, args.values));
  const cure = "Correct chart or values, or set hubbleSecretRepair to off.";
  if (objects === undefined ? !hasHubbleSecret(release?.objects) : !hasHubbleSecret(objects))
    preflight.report(refusal(`${title} needs a repair, since ${reason}, but the chart may not recreate it. ${cure}`));
  else preflight.report(notice("repair", `${title} will be deleted, since ${reason}, and recreated by the same run.`));
  return "repaired";
}

export async function inspectCilium(preflight: Preflight, target: Target): Promise<CiliumFindings> {
  const { spec, args } = target;
  const [release, live] = await Promise.all([
    readRelease(preflight, target.release),
    readCilium(preflight, args.namespace),
  ]);
  const liveValues = release?.values ?? (live.agents && {});
  const { defaults, findings } = await fitToCluster(preflight, target, liveValues);
  preflight.report(...findings);

  const plan = ciliumPlan(effectiveValues(target, defaults), spec.podCidr);
  const livePlan = live.config && liveCiliumPlan(live.config);
  if (areKnown(preflight, "ipam", args.values.ipam) && livePlan) preflight.report(...ciliumChanges(livePlan, plan));
  const agents = { namespace: args.namespace, name: CILIUM_AGENT };
  await inspectNetwork(preflight, target, { plan, livePlan, release, runningVersion: live.version, agents });

  const asLive = mergeValues(defaults, fitRestarts(args.values, liveValues, () => false).defaults);
  const rendered = liveValues && (await renderIfChanged(preflight, target, asLive, release));
  const wantedConfig = configMapIn(rendered, CILIUM_CONFIG);
  const adoption = release ? [] : changedByAdoption(live.config ?? {}, wantedConfig ?? {});
  const changes = (name: string) =>
    release
      ? rendered !== undefined && !sameSettings(configMapIn(rendered, name), configMapIn(release.objects, name))
      : adoption.length > 0;
  const restarts = fitRestarts(args.values, liveValues, changes);
  preflight.report(...adoption, ...restarts.findings);

  const hubble = await inspectHubble(preflight, target, defaults, release);
  return {
    defaults,
    implied: restarts.defaults,
    repairsSecret: hubble === "repaired",
    upgradeBecause: hubble === "fine" ? undefined : `${HUBBLE_SECRET} is ${hubble}`,
  };
}
