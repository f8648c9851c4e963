import { resolve } from "node:path";
import { instanceOf } from "../../../components/addon/instance.ts";
import type { Surveyed } from "../../../components/addon/kind.ts";
import { textsWithHashes } from "../../../components/base/secret-paths.ts";
import { mergeValues, type Values } from "../../../components/base/values.ts";
import { suggest } from "../../../components/config/suggest.ts";
import { inspectUnfinished } from "../../../components/helm/preflight/unfinished.ts";
import { type ReleaseRef, readRelease, readWritten } from "../../../components/helm/records.ts";
import { knownRepositories } from "../../../components/helm/repositories/settings.ts";
import { pathHashesIn } from "../../../components/helm/rules/secrets.ts";
import { NAMESPACE } from "../../../components/kube/kinds.ts";
import { isInline, resolveContext } from "../../../components/kube/kubeconfig.ts";
import type { Connection, Reader } from "../../../components/kube/types.ts";
import { CLUSTER_OPTIONS, chooseCluster, openCluster } from "../../cluster.ts";
import { defineCommand, EXIT, JSON_OPTION, UsageError } from "../../command.ts";
import { distinct, survey } from "../../running.ts";
import { printImported } from "../output.ts";
import { importSurveyed, sourceNames, statedSources } from "./convert.ts";

async function secretsOf(read: Reader, ref: ReleaseRef): Promise<Surveyed["secrets"]> {
  const [live, written] = await Promise.all([readRelease(read, ref), readWritten(read, ref)]);
  if (!live) return undefined;
  if (live.status === "deployed") return written && textsWithHashes(live.values, pathHashesIn(written));
  // Helm describes a failed or pending revision itself, so only the namespace may tell that Keelson was here.
  const mayBeOurs = written ?? instanceOf(await read.get(NAMESPACE, { name: ref.namespace })).marked;
  return mayBeOurs ? textsWithHashes(live.values, undefined) : undefined;
}

/** The add-ons, with what Keelson was given as secrets when it installed their releases. */
export function withGivenSecrets(read: Reader, surveyed: Surveyed[]): Promise<Surveyed[]> {
  return Promise.all(
    surveyed.map(async (addon) =>
      addon.release ? { ...addon, secrets: await secretsOf(read, addon.release) } : addon,
    ),
  );
}

async function withHistory(read: Reader, addon: Surveyed): Promise<Surveyed> {
  if (!addon.release) return addon;
  const [live, written] = await Promise.all([readRelease(read, addon.release), readWritten(read, addon.release)]);
  const refused = (await inspectUnfinished(read, live)).find(({ level }) => level === "refuse");
  return { ...addon, owner: written?.owner, refusal: addon.refusal ?? refused?.message };
}

/** The context is always spelled out, so that the stack does not follow whichever is current. */
function connectionSettings(connection: Connection): Values {
  const { kubeconfig = "", cluster } = connection;
  const { context } = resolveContext(connection);
  const path = kubeconfig.startsWith("~/") ? kubeconfig : resolve(kubeconfig);
  return {
    "kubernetes:kubeconfig": kubeconfig === "" || isInline(kubeconfig) ? undefined : path,
    "kubernetes:context": context === "in-cluster" ? connection.context : context,
    "kubernetes:cluster": cluster,
  };
}

export const command = defineCommand({
  operands: "[STACK]",
  description: `Prints the stack file for what runs on a cluster now. It only reads, and leaves out secrets and what looks like a credential.
Taking the cluster over with that file changes nothing.`,
  options: {
    ...CLUSTER_OPTIONS,
    chart: {
      type: "string",
      multiple: true,
      placeholder: "NAME=SOURCE",
      help: "Where an add-on's chart came from: a repository, an oci:// address or a path. May be repeated.",
    },
    ...JSON_OPTION,
  },
  async run(flags, operands) {
    const stated = statedSources(flags.chart);
    const { connection } = chooseCluster(flags, operands);
    const { read } = await openCluster(connection);
    const surveyed = await withGivenSecrets(
      read,
      await Promise.all((await survey(read)).map((each) => withHistory(read, each))),
    );
    const names = distinct(surveyed).flatMap(sourceNames);
    const stray = [...stated.keys()].find((name) => !names.includes(name));
    if (stray)
      throw new UsageError(
        `--chart names ${stray}, which does not run here. ${suggest(stray, [...new Set(names)], "charts")}`,
      );
    const { settings, notes } = importSurveyed(surveyed, { stated, repositoriesOf: knownRepositories() });
    printImported({ settings: mergeValues(connectionSettings(connection), settings), notes }, flags.json);
    return EXIT.ok;
  },
});
