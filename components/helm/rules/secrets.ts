import { type Finding, refusal } from "../../base/findings.ts";
import { parsePathHashes, pathsWithHashes, secretPathHashes } from "../../base/secret-paths.ts";
import { isDeferred, SecretText } from "../../base/secrets.ts";
import { masked, type Path, someLeaf, type Values, valueAt } from "../../base/values.ts";
import { refText } from "../../kube/types.ts";
import { type LiveRelease, parseDescription } from "../records.ts";
import { credentialPaths } from "./credentials.ts";

// Which values of a release are secret. Their marks end a revision's description, after a colon.

/** Undefined for a revision of a Keelson that wrote no marks yet. */
export function pathHashesIn({ mark }: { mark: string }): string[] | undefined {
  return parsePathHashes(mark.split(":")[1]);
}

/** The description, with the marks of these values. Missing marks alone are no reason to upgrade a release. */
export function withPathHashes(
  description: string,
  inspected: { live: Pick<LiveRelease, "description"> | undefined; values: Values; atRest?: boolean } | undefined,
): string {
  const written = parseDescription(description);
  if (!inspected || !written) return description;
  const [hashes, noted] = [secretPathHashes(inspected.values), pathHashesIn(written)];
  const mayRest =
    description === inspected.live?.description && (inspected.atRest || someLeaf(inspected.values, isDeferred));
  if (mayRest && hashes.every((mark) => noted?.includes(mark) ?? true)) return description;
  return `${description.replace(/:[\w,]*$/, "")}:${hashes.join(",")}`;
}

/** The live values that look like credentials, that `stated` gives as secrets, or that Keelson noted as such. */
export function secretPaths(live: Pick<LiveRelease, "values" | "description">, stated: Values): Path[] {
  const written = parseDescription(live.description);
  const hashes = [...secretPathHashes(stated), ...((written && pathHashesIn(written)) ?? [])];
  const paths = [...credentialPaths(live.values), ...pathsWithHashes(live.values, hashes)];
  return [...new Map(paths.map((path) => [JSON.stringify(path), path])).values()];
}

/** For text from the cluster, such as a pod's log. */
export function withoutSecretsOf(live: LiveRelease, text: string): string {
  return masked(
    text,
    secretPaths(live, {}).map((path) => new SecretText(String(valueAt(live.values, path)))),
  );
}

/** Pulumi's import copies a release's values into the state as they are. */
export function judgeImport(live: LiveRelease, stated: Values): Finding[] {
  const paths = secretPaths(live, stated).map((path) => path.join("."));
  if (paths.length === 0) return [];
  const message =
    `Helm release ${refText(live)} has values that are secret or look like credentials: ${paths.join(", ")}. ` +
    "It is not in Pulumi's state, and importing it writes them there in clear, until the same run replaces them with what the config holds. " +
    "Give them as ${secrets.<name>}, and rotate them afterwards if the state backend keeps old versions.";
  return [refusal(message, "adopt-credentials")];
}
