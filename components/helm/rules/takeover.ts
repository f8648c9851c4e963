import { isDeepStrictEqual } from "node:util";
import { type Finding, notice, refusal } from "../../base/findings.ts";
import { pathsWithHashes } from "../../base/secret-paths.ts";
import { fromSettings, isMap, mapLeaves, settingsOf, type Values, valueAt } from "../../base/values.ts";
import { asKeys } from "../../config/yaml/print.ts";
import { refText } from "../../kube/types.ts";
import { type LiveRelease, parseDescription } from "../records.ts";
import { credentialPaths } from "./credentials.ts";
import { pathHashesIn } from "./secrets.ts";

/** Whether the values say anything about this path: it, something below it, or a leaf above it is set. */
function covers(values: Values, path: string[]): boolean {
  return path.some((_, index) => {
    const value = valueAt(values, path.slice(0, index + 1));
    return value !== undefined && (index === path.length - 1 || !isMap(value));
  });
}

/** What a stack file must add to `stated`, so that neither Keelson's defaults nor silence change a live release. */
export function valuesToKeep(
  live: Pick<LiveRelease, "values" | "chartValues">,
  defaults: Values,
  stated: Values,
): Values {
  const dropped = settingsOf(live.values).filter(({ path, value }) => {
    const without = valueAt(defaults, path) ?? (value === null ? valueAt(live.chartValues, path) : undefined);
    return !isDeepStrictEqual(value, without ?? null);
  });
  const overridden = settingsOf(defaults)
    .filter(({ path }) => !covers(live.values, path))
    .map(({ path, value }) => ({ path, ours: value, value: valueAt(live.chartValues, path) ?? null }))
    .filter(({ ours, value }) => !isDeepStrictEqual(ours, value));
  return fromSettings([...overridden, ...dropped].filter(({ path }) => !covers(stated, path)));
}

function withSecretReferences(values: Values, live: LiveRelease): unknown {
  const written = parseDescription(live.description);
  const given = written ? pathsWithHashes(live.values, pathHashesIn(written)) : [];
  const hidden = new Set([...credentialPaths(values), ...given].map(String));
  return mapLeaves(values, (leaf, path) =>
    hidden.has(String(path)) ? `\${secrets.${path.join("_").replace(/\W/g, "_")}}` : leaf,
  );
}

export interface Wanted {
  chartName: string;
  version: string;
  /** Whether the user chose the version, rather than Keelson's default. */
  versionStated: boolean;
  defaults: Values;
  stated: Values;
}

export function sameVersion(a: string | undefined, b: string | undefined): boolean {
  return a?.replace(/^v/, "") === b?.replace(/^v/, "");
}

/** What the config states is applied to an adopted release, but nothing that it leaves unsaid may change. */
export function judgeTakeover(live: LiveRelease, wanted: Wanted): Finding[] {
  const title = `Helm release ${refText(live)} (${live.chartName} ${live.chartVersion})`;
  const findings = [notice("adopt", `${title} exists and is adopted.`, { about: [`Helm release ${refText(live)}`] })];
  if (live.chartName !== wanted.chartName) {
    findings.push(
      refusal(
        `${title} is of another chart than ${wanted.chartName}. Correct chart, or the release's name.`,
        "adopt-changes",
      ),
    );
  }
  const differs = !sameVersion(wanted.version, live.chartVersion);
  const moves = differs && !wanted.versionStated;
  // In a stated upgrade, a default for a key that the old chart did not have overrides nothing that is live.
  const existed = ({ path }: { path: string[] }): boolean =>
    [live.values, live.chartValues].some((values) => valueAt(values, path) !== undefined);
  const defaults = differs && !moves ? fromSettings(settingsOf(wanted.defaults).filter(existed)) : wanted.defaults;
  const values = valuesToKeep(live, defaults, wanted.stated);
  const toAdd = {
    ...(moves && { chart: { version: live.chartVersion } }),
    ...(Object.keys(values).length > 0 && { values: withSecretReferences(values, live) }),
  };
  if (Object.keys(toAdd).length > 0) {
    findings.push(
      refusal(
        `Adopting ${title} would change it through keys that are unset here. To keep it as it is, add:${asKeys(toAdd)}`,
        "adopt-changes",
      ),
    );
  }
  return findings;
}

/** `helm install --wait` records a failure when it stops waiting, although the release may have run well ever since. */
export function onlyTimedOut({ status, description }: Pick<LiveRelease, "status" | "description">): boolean {
  return status === "failed" && /timed out|deadline exceeded|context canceled|not ready/.test(description);
}
