import type { Preflight } from "../../addon/cluster.ts";
import { notice, refusal } from "../../base/findings.ts";
import { fromSettings, mergeValues, type Values } from "../../base/values.ts";
import type { ChartObject } from "../../helm/manifest.ts";
import { rendererFor } from "../../helm/preflight/release.ts";
import { type LiveRelease, readRelease } from "../../helm/records.ts";
import { CONFIG_MAP, DEPLOYMENT, NODE, SECRET } from "../../kube/kinds.ts";
import { refText } from "../../kube/types.ts";
import { areKnown, configMapIn, effectiveValues, type PluginInstall, type Rendered, renderPlugin } from "../install.ts";
import { inspectNetwork } from "../preflight/network.ts";
import { inspectAgents, readAgents, readPlaced } from "../preflight/placement.ts";
import { isUnprovenInstall } from "../preflight/upgrade.ts";
import { homelessFindings } from "../rules/placement.ts";
import { chainingChanges, chainingOf, chainsTo, exclusiveFindings } from "./chaining.ts";
import {
  apiServerDefaults,
  type ClusterDefaults,
  chainedDefaults,
  formerReplicas,
  hubbleDefaults,
  joinDefaults,
  operatorInValues,
  operatorReplicaDefaults,
  restartDefaults,
} from "./defaults.ts";
import { chartMakesSecret, expiryFindings, HUBBLE_SECRET, repairReason } from "./hubble.ts";
import type { CiliumSpec } from "./plugin.ts";
import { unusedCiliumPools } from "./pools.ts";
import {
  CILIUM_AGENT,
  CILIUM_CONFIG,
  changedByAdoption,
  ciliumAddressing,
  ciliumChanges,
  liveCiliumAddressing,
  sameSettings,
  withPodCidr,
} from "./rules.ts";
import { type LiveCilium, readCilium } from "./survey.ts";
import { CILIUM_DEFAULTS, ciliumDefaults, ciliumSettings } from "./values.ts";

export interface CiliumFindings {
  defaults: Values;
  /** What the stated values need in order to take effect. */
  implied: Values;
  repairsSecret: boolean;
  upgradeBecause: string | undefined;
}

const hasHubbleSecret = (objects: ChartObject[] = []): boolean =>
  objects.some(({ kind, metadata }) => kind === "Secret" && metadata.name === HUBBLE_SECRET);

async function readClusterDefaults(
  preflight: Preflight,
  { spec, args }: PluginInstall<CiliumSpec>,
  live: Values | undefined,
  liveIpam: string | undefined,
): Promise<ClusterDefaults> {
  const nodes = await preflight.list(NODE);
  const parts = [chainedDefaults(args.values, liveIpam, nodes), hubbleDefaults(args.values, live, nodes)];
  if (spec.preset === "kubeadm") {
    const clusterInfo = await preflight.get(CONFIG_MAP, { namespace: "kube-public", name: "cluster-info" });
    parts.push(apiServerDefaults(args.values, clusterInfo?.data?.kubeconfig));
  }
  return joinDefaults({ defaults: ciliumDefaults(spec), findings: [] }, ...parts);
}

/** Whether this run deletes the Secret, or finds it gone. */
async function inspectHubble(
  preflight: Preflight,
  install: PluginInstall<CiliumSpec>,
  defaults: Values,
  release: LiveRelease | undefined,
): Promise<"fine" | "repaired" | "missing"> {
  const { scope, spec, args, source } = install;
  const ref = { namespace: args.namespace, name: HUBBLE_SECRET };
  const title = `Secret ${refText(ref)}`;
  if (!chartMakesSecret(effectiveValues(install, defaults))) return "fine";
  const secret = await preflight.get(SECRET, ref);
  if (secret === undefined) return hasHubbleSecret(release?.objects) ? "missing" : "fine";
  const mode = spec.hubbleSecretRepair ?? CILIUM_DEFAULTS.hubbleSecretRepair;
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

const NO_OPERATOR =
  "The chart renders no cilium-operator, without which no agent starts on a new node. Set values.operator.enabled to true.";

interface LiveAndRendered {
  release: LiveRelease | undefined;
  live: LiveCilium;
  rendered: Rendered | undefined;
}

/** Gives the default for the operator's replicas, which follows from where they can run. */
async function inspectPlacement(
  preflight: Preflight,
  { args: { namespace, values } }: PluginInstall<CiliumSpec>,
  { release, live, rendered }: LiveAndRendered,
  liveValues: Values | undefined,
): Promise<Values> {
  const deployment = { kind: DEPLOYMENT, ref: { namespace, name: "cilium-operator" }, prefix: "values.operator" };
  const [nodes, found] = await Promise.all([
    preflight.list(NODE),
    readPlaced(preflight, deployment, rendered ?? { objects: [], changed: true }, release),
  ]);
  const operator = rendered ? found : { ...found, wanted: operatorInValues(values) };
  const { defaults, findings } = operatorReplicaDefaults(values, liveValues, operator, nodes);
  preflight.report(...findings, ...homelessFindings(operator, nodes));
  if (rendered) {
    if (!found.wanted && (found.restarts || !(live.agents ?? found.live)))
      preflight.report(refusal(NO_OPERATOR, "placement"));
    const agents = await readAgents(preflight, { namespace, name: CILIUM_AGENT }, "values", rendered, release);
    await inspectAgents(preflight, agents, "Remove values.agent: false and values.preflight.enabled: true.");
  }
  return defaults;
}

async function inspectAddressing(
  preflight: Preflight,
  install: PluginInstall<CiliumSpec>,
  { release, live, rendered }: LiveAndRendered,
  defaults: Values,
): Promise<void> {
  const { spec, args } = install;
  const config = configMapIn(rendered?.objects, CILIUM_CONFIG);
  const wanted = config
    ? withPodCidr(liveCiliumAddressing(config), spec.podCidr)
    : ciliumAddressing(effectiveValues(install, defaults), spec.podCidr);
  const liveAddressing = live.config && liveCiliumAddressing(live.config);
  if (areKnown(preflight, "ipam", args.values.ipam) && liveAddressing)
    preflight.report(...ciliumChanges(liveAddressing, wanted));
  const stated = mergeValues(fromSettings(ciliumSettings(spec)), spec.values);
  if (config) preflight.report(...unusedCiliumPools(stated, config, release && { ...live, values: release.values }));

  const chaining = chainingOf(config, args.values);
  const rechained = live.config && config ? chainingChanges(chainingOf(live.config, release?.values), chaining) : [];
  if (rechained.length > 0 && !(await isUnprovenInstall(preflight, install))) preflight.report(...rechained);
  preflight.report(...exclusiveFindings(chaining, config));
  await inspectNetwork(preflight, install, {
    // No pod gets an address from the pool of a chained Cilium.
    addressing: chaining ? { ...wanted, pools: [] } : wanted,
    liveAddressing,
    release,
    runningVersion: live.version,
    runsOn: (cni) => chainsTo(chaining, cni),
  });
}

export async function inspectCilium(preflight: Preflight, install: PluginInstall<CiliumSpec>): Promise<CiliumFindings> {
  const { args } = install;
  const [release, live] = await Promise.all([
    readRelease(preflight, install.release),
    readCilium(preflight, args.namespace),
  ]);
  const liveValues = release?.values ?? (live.agents && {});
  const cluster = await readClusterDefaults(preflight, install, liveValues, live.config?.ipam);
  preflight.report(...cluster.findings);

  const switches = restartDefaults(args.values, liveValues, () => false).defaults;
  const asLive = mergeValues(cluster.defaults, formerReplicas(liveValues), switches);
  const found = { release, live, rendered: await renderPlugin(preflight, install, asLive, release) };
  const defaults = mergeValues(cluster.defaults, await inspectPlacement(preflight, install, found, liveValues));
  await inspectAddressing(preflight, install, found, defaults);

  const rendered = liveValues && found.rendered?.changed ? found.rendered.objects : undefined;
  const wantedConfig = configMapIn(rendered, CILIUM_CONFIG);
  const adoption = release ? [] : changedByAdoption(live.config ?? {}, wantedConfig ?? {});
  const changes = (name: string) =>
    release
      ? rendered !== undefined && !sameSettings(configMapIn(rendered, name), configMapIn(release.objects, name))
      : adoption.length > 0;
  const restarts = restartDefaults(args.values, liveValues, changes);
  preflight.report(...adoption, ...restarts.findings);

  const hubble = await inspectHubble(preflight, install, defaults, release);
  return {
    defaults,
    implied: restarts.defaults,
    repairsSecret: hubble === "repaired",
    upgradeBecause: hubble === "fine" ? undefined : `${HUBBLE_SECRET} is ${hubble}`,
  };
}
