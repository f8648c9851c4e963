// The part of the preview that all plugins share.

import type { Preflight } from "../addon/cluster.ts";
import { refusal, warning } from "../base/findings.ts";
import { asKeys } from "../config/yaml/print.ts";
import { type LiveRelease, readOwner } from "../helm/records.ts";
import { sameVersion } from "../helm/rules/takeover.ts";
import type { Ref } from "../kube/types.ts";
import { type AddressPlan, addressFindings, type ClusterAddresses } from "./address-rules.ts";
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

async function inspectRivals(preflight: Preflight, { scope, spec, release }: Target): Promise<void> {
  const installed = await readInstalled(preflight);
  const owners = await Promise.all(
    installed.map(({ cni, home }) =>
      isPlugin(cni) && home?.release
        ? readOwner(preflight, { name: home.release, namespace: home.namespace })
        : undefined,
    ),
  );
  const previous = installed.find(({ cni }, index) => cni !== spec.plugin && owners[index] === scope.owner);
  preflight.report(...rivalFindings(installed, spec.plugin, release, previous));
}

async function inspectVersion(
  preflight: Preflight,
  { spec, source }: Target,
  { release, runningVersion, agents }: Observed,
) {
  const live = release?.chartVersion ?? runningVersion;
  if (live === undefined || sameVersion(live, source.version)) return;
  if (release === undefined && (spec.chart.version ?? spec.chart.path) === undefined) {
    const message = `${spec.plugin} ${live} is running, and the default chart is ${source.version}. To keep it, add:`;
    preflight.report(refusal(message + asKeys({ chart: { version: live } }), "adopt-changes"));
  }
  const unfinishedFrom = release && (await readUnfinishedFrom(preflight, release, agents, source.version));
  preflight.report(...versionFindings({ plugin: spec.plugin, wanted: source.version, live, unfinishedFrom }));
}

/** Runs the guards that all plugins share. */
export async function inspectNetwork(preflight: Preflight, target: Target, found: Observed): Promise<void> {
  const [cluster, dns] = await Promise.all([readAddresses(preflight), readDns(preflight)]);
  await inspectRivals(preflight, target);
  const taken = [...cluster.taken, ...(found.taken ?? [])];
  preflight.report(...addressFindings(found.plan, { ...cluster, taken }, found.livePlan));
  await inspectVersion(preflight, target, found);
  if (dns.length === 0)
    preflight.report(warning("No workload is labelled k8s-app=kube-dns, so there is no cluster DNS to wait for."));
}
