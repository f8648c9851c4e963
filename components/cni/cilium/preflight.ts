import type { Preflight } from "../../addon/cluster.ts";
import { notice, refusal } from "../../base/findings.ts";
import { mergeValues, type Values } from "../../base/values.ts";
import { rendererFor } from "../../helm/preflight/release.ts";
import { type ChartObject, type LiveRelease, readRelease } from "../../helm/records.ts";
import { CONFIG_MAP, NODE, SECRET } from "../../kube/kinds.ts";
import { refText } from "../../kube/types.ts";
import { areKnown, configMapIn, effectiveValues, type PluginInstall, renderIfChanged } from "../install.ts";
import { inspectNetwork } from "../preflight/network.ts";
import {
  apiServerDefaults,
  type ClusterDefaults,
  hubbleDefaults,
  joinDefaults,
  operatorReplicaDefaults,
  restartDefaults,
} from "./defaults.ts";
import { chartMakesSecret, expiryFindings, HUBBLE_SECRET, repairReason } from "./hubble.ts";
import type { CiliumSpec } from "./plugin.ts";
import {
  CILIUM_CONFIG,
  changedByAdoption,
  ciliumAddressing,
  ciliumChanges,
  liveCiliumAddressing,
  sameSettings,
} from "./rules.ts";
import { readCilium } from "./survey.ts";
import { CILIUM_DEFAULTS, ciliumDefaults } from "./values.ts";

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
): Promise<ClusterDefaults> {
  const nodes = await preflight.list(NODE);
  const parts = [operatorReplicaDefaults(args.values, live, nodes), hubbleDefaults(args.values, live, nodes)];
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

export async function inspectCilium(preflight: Preflight, install: PluginInstall<CiliumSpec>): Promise<CiliumFindings> {
  const { spec, args } = install;
  const [release, live] = await Promise.all([
    readRelease(preflight, install.release),
    readCilium(preflight, args.namespace),
  ]);
  const liveValues = release?.values ?? (live.agents && {});
  const { defaults, findings } = await readClusterDefaults(preflight, install, liveValues);
  preflight.report(...findings);

  const addressing = ciliumAddressing(effectiveValues(install, defaults), spec.podCidr);
  const liveAddressing = live.config && liveCiliumAddressing(live.config);
  if (areKnown(preflight, "ipam", args.values.ipam) && liveAddressing)
    preflight.report(...ciliumChanges(liveAddressing, addressing));
  await inspectNetwork(preflight, install, { addressing, liveAddressing, release, runningVersion: live.version });

  const asLive = mergeValues(defaults, restartDefaults(args.values, liveValues, () => false).defaults);
  const rendered = liveValues && (await renderIfChanged(preflight, install, asLive, release));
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
