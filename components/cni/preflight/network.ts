// The part of the preview that all plugins share.

import type { Preflight } from "../../addon/cluster.ts";
import { refusal, warning } from "../../base/findings.ts";
import { asKeys } from "../../config/yaml/print.ts";
import { type LiveRelease, readOwner } from "../../helm/records.ts";
import { sameVersion } from "../../helm/rules/takeover.ts";
import type { Reader } from "../../kube/types.ts";
import type { PluginInstall } from "../install.ts";
import { agentsRef, findPlugin } from "../plugin.ts";
import { type Addressing, addressFindings, type ClusterAddresses } from "../rules/addresses.ts";
import { strandedFindings, versionFindings } from "../rules/changes.ts";
import { type Installed, rivalFindings } from "../rules/installed.ts";
import { readAddresses, readDns, readInstalled } from "./cluster.ts";
import { readStrandedVersions, readUnfinishedFrom } from "./upgrade.ts";

interface Observed {
  addressing: Addressing;
  liveAddressing: Addressing | undefined;
  release: LiveRelease | undefined;
  /** The version that runs, for an installation that Helm knows nothing of. */
  runningVersion: string | undefined;
  taken?: ClusterAddresses["taken"];
  /** Whether the plugin is set up to run on top of this other network. */
  runsOn?(cni: string): boolean;
}

async function isChainedTo(read: Reader, { cni, home }: Installed, plugin: string): Promise<boolean> {
  return (home && (await findPlugin(cni)?.isChainedTo?.(read, home.namespace, plugin))) ?? false;
}

async function inspectRivals(
  preflight: Preflight,
  { plugin, scope, release }: PluginInstall,
  { runsOn }: Observed,
): Promise<void> {
  const installed = await readInstalled(preflight);
  const owners = await Promise.all(
    installed.map(({ cni, home }) =>
      findPlugin(cni) && home?.release
        ? readOwner(preflight, { name: home.release, namespace: home.namespace })
        : undefined,
    ),
  );
  const previous = installed.find(({ cni }, index) => cni !== plugin.name && owners[index] === scope.owner);
  const isPartner = await Promise.all(
    installed.map(
      async (each) => each !== previous && (runsOn?.(each.cni) || (await isChainedTo(preflight, each, plugin.name))),
    ),
  );
  preflight.report(
    ...rivalFindings(
      installed.filter((_, index) => !isPartner[index]),
      plugin.name,
      release,
      previous,
    ),
  );
}

async function inspectVersion(
  preflight: Preflight,
  { plugin, spec, source }: PluginInstall,
  { release, runningVersion }: Observed,
) {
  const live = release?.chartVersion ?? runningVersion;
  if (live === undefined || sameVersion(live, source.version)) return;
  if (release === undefined && (spec.chart.version ?? spec.chart.path) === undefined) {
    const message = `${plugin.name} ${live} is running, and the default chart is ${source.version}. To keep it, add:`;
    preflight.report(refusal(message + asKeys({ chart: { version: live } }), "adopt-changes"));
  }
  const unfinishedFrom =
    release && (await readUnfinishedFrom(preflight, release, agentsRef(plugin, release.namespace), source.version));
  preflight.report(...versionFindings({ plugin, wanted: source.version, live, unfinishedFrom }));
  if (release && plugin.oneMinorAtATime) {
    const stranded = await readStrandedVersions(preflight, agentsRef(plugin, release.namespace));
    preflight.report(...strandedFindings(plugin, { wanted: source.version, live }, stranded));
  }
}

/** Runs the guards that all plugins share. */
export async function inspectNetwork(preflight: Preflight, install: PluginInstall, found: Observed): Promise<void> {
  const [cluster, dns] = await Promise.all([readAddresses(preflight), readDns(preflight)]);
  await inspectRivals(preflight, install, found);
  const taken = [...cluster.taken, ...(found.taken ?? [])];
  preflight.report(...addressFindings(found.addressing, { ...cluster, taken }, found.liveAddressing));
  await inspectVersion(preflight, install, found);
  if (dns.length === 0)
    preflight.report(
      warning("No workload in kube-system is labelled k8s-app=kube-dns, so there is no cluster DNS to wait for."),
    );
}
