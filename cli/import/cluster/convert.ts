import type { Surveyed } from "../../../components/addon/kind.ts";
import { OTHER_STACK } from "../../../components/base/findings.ts";
import { fromSettings, isMap, mapLeaves, type Path, type Values, valueAt } from "../../../components/base/values.ts";
import { keyText } from "../../../components/config/faults.ts";
import { credentialPaths } from "../../../components/helm/rules/credentials.ts";
import { requiredChart } from "../../../components/helm/schema.ts";
import { kindOf } from "../../../components/stack/kinds.ts";
import { mapEncrypted } from "../../../components/stack/raw.ts";
import { pathOf, prefixed } from "../../../components/stack/schema.ts";
import { UsageError } from "../../command.ts";
import { distinct } from "../../running.ts";
import { type Imported, literal, literally, type Note, uniqueName } from "../output.ts";

export interface ChartSources {
  /** By the name of an add-on or of a chart. */
  stated: Map<string, string>;
  repositoriesOf(chart: string): string[];
}

interface Draft {
  config: Values;
  notes: string[];
  /** A preview would refuse it until the user has followed the notes. */
  incomplete?: boolean;
}

// Helm does not record where a chart came from, so the user tells, or the repositories that Helm knows here do.

/** The sources given as `NAME=SOURCE`, by name. */
export function statedSources(options: string[] = []): Map<string, string> {
  return new Map(
    options.map((option) => {
      const [, name, source] = /^([\w.-]+)=(.+)$/.exec(option) ?? [];
      if (name && source) return [name, source];
      throw new UsageError("--chart takes NAME=SOURCE, such as ingress=https://charts.example.com or ovn=charts/ovn.");
    }),
  );
}

/** `chart` as it comes from a repository, a registry or a path. */
function chartFrom(source: string, chart: Values): Values {
  if (source.startsWith("oci://")) return { name: source, version: chart.version };
  return /^https?:\/\//.test(source) ? { ...chart, repo: source } : { path: source };
}

/** The names by which `--chart` can mean an add-on: its own, and its chart's. */
export function sourceNames({ section, name, config }: Surveyed): string[] {
  const { chartKeys, chartNameKey = "" } = kindOf({ section });
  return chartKeys.length > 0 ? [name, String(valueAt(config, ["chart", "name"]) ?? config[chartNameKey] ?? name)] : [];
}

/** A release whose chart cannot be found is switched off, so that the file can be used as it is. */
function withChart(addon: Surveyed, sources: ChartSources): Draft {
  const { section, name, config, notes = [], chartNote } = addon;
  const { chartKeys, schema } = kindOf({ section });
  if (chartKeys.length === 0) return { config, notes };
  const chart = isMap(config.chart) ? config.chart : {};
  const [stated] = sourceNames(addon).flatMap((each) => sources.stated.get(each) ?? []);
  if (stated !== undefined) return { config: { ...config, chart: chartFrom(stated, chart) }, notes };
  if (schema.shape.chart !== requiredChart) return { config, notes: chartNote ? [...notes, chartNote] : notes };
  const [repo, ...rivals] = sources.repositoriesOf(String(chart.name));
  if (repo !== undefined && rivals.length === 0) {
    const note =
      "chart.repo is the one repository known to Helm here that offers the chart; check that it is the right one";
    return { config: { ...config, chart: chartFrom(repo, chart) }, notes: [...notes, note] };
  }
  const note = `is switched off, since Helm does not record where a chart came from. Set chart.repo or chart.path and remove enabled, or pass --chart ${name}=SOURCE`;
  return { config: { enabled: false, ...config }, notes: [...notes, note] };
}

function withoutCredentials(addon: Surveyed, { config, notes }: Draft, taken: Set<string>): Draft {
  const { freeFormKeys } = kindOf(addon);
  const hidden = new Set(
    freeFormKeys.flatMap((key) => credentialPaths(config[key]).map((path) => JSON.stringify([key, ...path]))),
  );
  const given = new Set<unknown>(addon.secrets?.texts.map(literal));
  const wasGiven = addon.secrets?.known
    ? "was given to Keelson as a secret"
    : "may have been given to Keelson as a secret";
  const added: string[] = [];
  const hide = (path: Path, why: string): string => {
    const name = uniqueName([[addon.name, ...path.slice(1)].join("_").replace(/\W+/g, "_")], (free) => taken.has(free));
    taken.add(name);
    added.push(
      `${keyText(path)} ${why} and is left out; run pulumi config set --secret --path keelson:secrets.${name}`,
    );
    return `\${secrets.${name}}`;
  };
  const masked = mapLeaves(config, (leaf, path) => {
    if (hidden.has(JSON.stringify(path))) return hide(path, "looks like a credential");
    return freeFormKeys.includes(String(path[0])) && given.has(leaf) ? hide(path, wasGiven) : leaf;
  }) as Values;
  if (addon.release && added.length > 0) {
    added.push(
      "adopting it passes its credentials through Pulumi's state; to accept that, add adopt-credentials to allow",
    );
  }
  mapEncrypted(masked, (path) =>
    added.push(`Pulumi would take ${keyText(path)} for an encrypted value; move it to a values file`),
  );
  return { config: masked, notes: [...notes, ...added], incomplete: added.length > 0 };
}

/** What a preview would refuse is switched off. Not what Keelson manages, which its own stack would then uninstall. */
function withoutRefusal({ owner, secrets, refusal }: Surveyed, draft: Draft): Draft {
  const notes = [...draft.notes, ...(refusal ? [refusal] : [])];
  if (owner)
    notes.push(
      `belongs to the stack ${owner}. There, enabled: false removes it; any other stack needs ${OTHER_STACK} in allow`,
    );
  if (owner || secrets || !(draft.incomplete || refusal)) return { ...draft, notes };
  const note = "is switched off, since a preview would refuse it as it is. Follow its notes, then remove enabled";
  return { config: { enabled: false, ...draft.config }, notes: [...notes, note] };
}

/** The stack with which a takeover of these add-ons changes nothing. */
export function importSurveyed(surveyed: Surveyed[], sources: ChartSources): Imported {
  const secretNames = new Set<string>();
  const notes: Note[] = [];
  const entries = distinct(surveyed).map((addon) => {
    const path = pathOf(addon);
    const subject = keyText(prefixed(path));
    const escaped = { ...addon, config: literally(addon.config) as Values };
    const draft = withoutRefusal(addon, withoutCredentials(addon, withChart(escaped, sources), secretNames));
    if (!addon.health.ready)
      draft.notes.push(`is not ready, so the first pulumi up would wait for it: ${addon.health.message}`);
    notes.push(...draft.notes.map((message) => ({ subject, message })));
    return { path: path.map(String), value: draft.config };
  });
  return { settings: fromSettings(entries), notes };
}
