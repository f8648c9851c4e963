// The part of the preview that all plugins share.
import { refusal, warning } from "../common/findings.ts";
import { type LiveRelease, readOwner } from "../helm/records.ts";
import { sameVersion } from "../helm/takeover.ts";
import type { Look } from "../kube/cluster.ts";
import type { Ref } from "../kube/types.ts";
import { type AddressPlan, addressFindings, type ClusterAddresses } from "./address-rules.ts";
import { asKeys } from "./as-keys.ts";
import { versionFindings } from "./change-rules.ts";
import { isPlugin, rivalFindings } from "./installed.ts";
import { readDns } from "./network-wait.ts";
import { readAddresses, readInstalled } from "./observe.ts";
import type { Target } from "./target.ts";
import { readUnfinishedFrom } from "./upgrade.ts";

interface Observed {
  plan: AddressPlan;
  livePlan: AddressPlan | undefined;
  release: LiveRelease | undefined;
  /** The version that runs, for an installation that Helm knows nothing of. */
  runningVersion: string | undefined;
  agents: Ref;
  taken?: ClusterAddresses["taken"];
}

async function inspectRivals(look: Look, { scope, spec, release }: Target): Promise<void> {
  const installed = await readInstalled(look);
  const owners = await Promise.all(
    installed.map(({ cni, home }) =>
      isPlugin(cni) && home?.release ? readOwner(look, { name: home.release, namespace: home.namespace }) : undefined,
    ),
  );
  const previous = installed.find(({ cni }, index) => cni !== spec.plugin && owners[index] === scope.owner);
  look.report(...rivalFindings(installed, spec.plugin, release, previous));
}

async function inspectVersion(look: Look, { spec, source }: Target, { release, runningVersion, agents }: Observed) {
  const live = release?.chartVersion ?? runningVersion;
  if (live === undefined || sameVersion(live, source.version)) return;
  if (release === undefined && (spec.chart.version ?? spec.chart.path) === undefined) {
    const message = `${spec.plugin} ${live} is running, and the default chart is ${source.version}. To keep it, add:`;
    look.report(refusal(message + asKeys({ chart: { version: live } }), "adopt-changes"));
  }
  const unfinishedFrom = release && (await readUnfinishedFrom(look, release, agents, source.version));
  look.report(...versionFindings({ plugin: spec.plugin, wanted: source.version, live, unfinishedFrom }));
}

/** Runs the guards that all plugins share. */
export async function inspectNetwork(look: Look, target: Target, found: Observed): Promise<void> {
  const [cluster, dns] = await Promise.all([readAddresses(look), readDns(look)]);
  await inspectRivals(look, target);
  const taken = [...cluster.taken, ...(found.taken ?? [])];
  look.report(...addressFindings(found.plan, { ...cluster, taken }, found.livePlan));
  await inspectVersion(look, target, found);
  if (dns.length === 0)
    look.report(warning("No workload is labelled k8s-app=kube-dns, so there is no cluster DNS to wait for."));
}
