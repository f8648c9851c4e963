import { instanceOf } from "../../../components/addon/instance.ts";
import type { Surveyed } from "../../../components/addon/kind.ts";
import { textsWithHashes } from "../../../components/base/secret-paths.ts";
import { type ReleaseRef, readRelease, readWritten } from "../../../components/helm/records.ts";
import { pathHashesIn } from "../../../components/helm/rules/secrets.ts";
import { NAMESPACE } from "../../../components/kube/kinds.ts";
import type { Reader } from "../../../components/kube/types.ts";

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
