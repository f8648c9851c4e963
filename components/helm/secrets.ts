import { type Finding, refusal } from "../common/findings.ts";
import { isDeferred } from "../common/secret.ts";
import { markedPaths, parseMarks, secretMarks } from "../common/secret-marks.ts";
import { type Path, someLeaf, type Values } from "../common/values.ts";
import { refText } from "../kube/types.ts";
import { credentialPaths } from "./credentials.ts";
import { type LiveRelease, parseDescription } from "./records.ts";

// Which values of a release are secret. Their marks end a revision's description, after a colon.

/** Undefined for a revision of a Keelson that wrote no marks yet. */
export function marksIn({ mark }: { mark: string }): string[] | undefined {
  return parseMarks(mark.split(":")[1]);
}

/** The description, with the marks of these values. Missing marks alone are no reason to upgrade a release. */
export function withSecretMarks(
  description: string,
  plan: { live: Pick<LiveRelease, "description"> | undefined; values: Values; atRest?: boolean } | undefined,
): string {
  const written = parseDescription(description);
  if (!plan || !written) return description;
  const [marks, noted] = [secretMarks(plan.values), marksIn(written)];
  const mayRest = description === plan.live?.description && (plan.atRest || someLeaf(plan.values, isDeferred));
  if (mayRest && marks.every((mark) => noted?.includes(mark) ?? true)) return description;
  return `${description.replace(/:[\w,]*$/, "")}:${marks.join(",")}`;
}

/** The live values that look like credentials, that `stated` gives as secrets, or that Keelson noted as such. */
export function secretPaths(live: Pick<LiveRelease, "values" | "description">, stated: Values): Path[] {
  const written = parseDescription(live.description);
  const marks = [...secretMarks(stated), ...((written && marksIn(written)) ?? [])];
  const paths = [...credentialPaths(live.values), ...markedPaths(live.values, marks)];
  return [...new Map(paths.map((path) => [JSON.stringify(path), path])).values()];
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
