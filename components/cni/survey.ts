import type { Surveyed } from "../addon/kind.ts";
import { mergeValues, type Values, valueAt } from "../base/values.ts";
import { type LiveRelease, readRelease } from "../helm/records.ts";
import { valuesToKeep } from "../helm/rules/takeover.ts";
import { releaseHealth } from "../helm/survey.ts";
import type { Reader, Ref } from "../kube/types.ts";
import { ready, type Verdict } from "../wait/verdict.ts";
import { CALICO_AGENT } from "./calico/kinds.ts";
import { absentComponents, judgeLiveCalico, readCalico } from "./calico/live.ts";
import { keysForPools } from "./calico/pools.ts";
import { versionOfImage } from "./change-rules.ts";
import { readCilium } from "./cilium/live.ts";
import { CILIUM_AGENT, liveCiliumPlan } from "./cilium/rules.ts";
import { readFlannel } from "./flannel/live.ts";
import { FLANNEL_AGENT, FLANNEL_DEFAULTS, liveFlannelValues } from "./flannel/rules.ts";
import { isPlugin } from "./installed.ts";
import { judgeNetwork } from "./network-wait.ts";
import { readInstalled } from "./observe.ts";
import { PLUGIN_DEFAULTS, type Plugin } from "./schema.ts";
import { CALICO_POOLS } from "./typed-keys.ts";

/** What one plugin has to say about itself. */
interface Running {
  keys: Values;
  agents: Ref;
  version: string | undefined;
  verdict?: Verdict;
  notes?: string[];
}

type Surveyor = (read: Reader, namespace: string, release: LiveRelease | undefined) => Promise<Running>;

const cilium: Surveyor = async (read, namespace, release) => {
  const { config = {}, version } = await readCilium(read, namespace);
  const { ipam, pools } = liveCiliumPlan(config);
  const typed = ipam === "kubernetes" || ipam === "cluster-pool" ? { ipam } : { values: { ipam: { mode: ipam } } };
  const podCidr = pools.map(({ range }) => range.text);
  return {
    keys: mergeValues(typed, { podCidr: podCidr.length > 1 ? podCidr : podCidr[0], values: release?.values }),
    agents: { namespace, name: CILIUM_AGENT },
    version,
    notes: release ? [] : ["Helm has no record of this Cilium: add the values that it was rendered with."],
  };
};

const flannel: Surveyor = async (read, namespace, release) => {
  const live = await readFlannel(read, namespace);
  const values = release
    ? mergeValues(valuesToKeep(release, FLANNEL_DEFAULTS, {}), release.values)
    : liveFlannelValues(live?.config ?? {}, live?.container);
  return {
    keys: { values },
    agents: { namespace, name: FLANNEL_AGENT },
    version: versionOfImage(live?.container?.image),
    notes: release
      ? []
      : ["The chart's pods differ from the manifest's, so adopting flannel restarts them, one at a time."],
  };
};

const calico: Surveyor = async (read, _namespace, release) => {
  const live = await readCalico(read);
  const version = live.installation?.status?.calicoVersion;
  const absent = release ? [] : absentComponents(live, version);
  const values = release?.values ?? Object.fromEntries(absent.map(({ valuesKey }) => [valuesKey, { enabled: false }]));
  const pools = valueAt(values, CALICO_POOLS) === undefined ? keysForPools(live.listed) : {};
  return { keys: mergeValues(pools, { values }), agents: CALICO_AGENT, version, verdict: await judgeLiveCalico(read) };
};

async function healthOf(read: Reader, running: Running, release?: LiveRelease): Promise<Surveyed["health"]> {
  const helm = release && (await releaseHealth(read, release));
  if (helm?.ready === false) return helm;
  const verdicts = [running.verdict ?? ready(), await judgeNetwork(read, running.agents)];
  const behind = verdicts.find((verdict) => verdict.state !== "ready");
  return behind ? { ready: false, message: behind.message } : { ready: true, message: "rolled out" };
}

async function survey(read: Reader, plugin: Plugin, namespace: string, name: string): Promise<Surveyed> {
  const usual = PLUGIN_DEFAULTS[plugin];
  const release = await readRelease(read, { namespace, name });
  const running = await { cilium, flannel, calico }[plugin](read, namespace, release);
  const version = release?.chartVersion ?? running.version;
  const { values = {}, ...keys } = running.keys;
  const config = mergeValues({
    plugin,
    release: name === usual.release ? undefined : name,
    namespace: namespace === usual.namespace ? undefined : namespace,
    chart: version && { version },
    ...keys,
    values: Object.keys(values as Values).length > 0 ? values : undefined,
    allow: release ? undefined : ["adopt-objects"],
  });
  return {
    section: "cni",
    name: "cni",
    config,
    health: await healthOf(read, running, release),
    version,
    release: release && { namespace, name },
    notes: running.notes ?? [],
  };
}

/** The cluster's pod network, if it is one that Keelson can manage. */
export async function surveyCni(read: Reader): Promise<Surveyed[]> {
  const installed = await readInstalled(read);
  const found = installed.find(({ cni, home }) => home && isPlugin(cni));
  if (!found?.home || !isPlugin(found.cni)) return [];
  const { namespace, release = PLUGIN_DEFAULTS[found.cni].release } = found.home;
  const surveyed = await survey(read, found.cni, namespace, release);
  const others = installed
    .filter((each) => each !== found)
    .map(({ cni, evidence }) => `The cluster also runs ${cni} (${evidence}).`);
  return [{ ...surveyed, notes: [...(surveyed.notes ?? []), ...others] }];
}
