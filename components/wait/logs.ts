// The end of a container's log, fit to be printed.
import { stripVTControlCharacters } from "node:util";
import { withDeadline } from "../base/errors.ts";
import { SecretText } from "../base/secrets.ts";
import { mapLeaves, masked } from "../base/values.ts";
import { type ContainerStatus, type Pod, SECRET } from "../kube/kinds.ts";
import type { View } from "../kube/view.ts";

const LINES = { read: 100, shown: 10, width: 400 };
/** A kubelet that is down never answers. */
const DEADLINE_MS = 4_000;
/** Shorter values, such as `1` or `yes`, would mask half of every line. */
const SHORTEST_SECRET = 4;

const CREDENTIAL = "(?:passw(?:or)?d|passphrase|secret|token|credentials?|(?:api|access|private|secret)[-_]?key)";
const CREDENTIAL_NAME = new RegExp(`${CREDENTIAL}$`, "i");
/** What looks like a credential, wherever it came from. The first group stays. */
const CREDENTIAL_SHAPES = [
  new RegExp(String.raw`(${CREDENTIAL}(?:=|\\?"?: ?(?=\\?")|(?<=password): ))(?:\\?"[^"]*"|'[^']*'|\S+)`, "gi"),
  /(\b(?:Bearer|Basic) )[\w.~+/=-]{8,}/g,
  /(:\/\/[^\s/:@]*:)[^\s/]+(?=@)/g,
  /()\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*/g,
  /()-----BEGIN [A-Z ]*PRIVATE KEY[\s\S]*?(?:END [A-Z ]*PRIVATE KEY-----|$)/g,
];

export function containerStatuses({ status }: Pod): ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function maskSecrets(text: string, secrets: string[]): string {
  // A log may hold any part of a file, so each line of one counts too.
  const parts = secrets.flatMap((secret) => [secret, ...secret.split("\n")]).map((part) => part.trim());
  const known = parts.filter(({ length }) => length >= SHORTEST_SECRET).map((part) => new SecretText(part));
  return CREDENTIAL_SHAPES.reduce((rest, shape) => rest.replace(shape, "$1[secret]"), masked(text, known));
}

/** The values of every Secret that the pod is given, and of its variables that are named like credentials. */
async function secretsOf(read: View, { metadata, spec }: Pod): Promise<string[]> {
  const names = new Set<string>();
  mapLeaves(spec, (leaf, path) => {
    if (/(\.secretName|\.secret(KeyRef|Ref)?\.name)$/.test(path.join("."))) names.add(String(leaf));
  });
  const secrets = await Promise.all([...names].map((name) => read.client.get(SECRET, { ...metadata, name })));
  const variables = [...(spec.initContainers ?? []), ...spec.containers].flatMap(({ env }) => env ?? []);
  return [
    ...secrets
      .flatMap((secret) => Object.values(secret?.data ?? {}))
      .map((data) => Buffer.from(data, "base64").toString()),
    ...variables.flatMap(({ name, value }) => (value && CREDENTIAL_NAME.test(name) ? [value] : [])),
  ];
}

async function readLines(read: View, pod: Pod, container: string): Promise<string[]> {
  const { state, lastState } = containerStatuses(pod).find(({ name }) => name === container) ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  const options = { container, previous: !state?.terminated && ended !== undefined, tailLines: LINES.read };
  const [log, secrets] = await Promise.all([
    withDeadline(read.client.log(pod.metadata, options), DEADLINE_MS, "").catch(() => ""),
    secretsOf(read, pod),
  ]);
  // The kubelet answers so, with status 200, for a container that it has cleaned up.
  const written = log.startsWith("unable to retrieve container logs") ? "" : log.trim();
  const lines = maskSecrets(stripVTControlCharacters(written || (ended?.message ?? "")), secrets)
    .split(/[\r\n]+/)
    .map((line) => line.replace(/\p{Cc}/gu, " ").trimEnd())
    .filter(Boolean)
    // Cut at a space, so that a caller who knows more secrets never meets half of one.
    .map((line) => (line.length > LINES.width ? line.slice(0, LINES.width).replace(/\S*$/, "…") : line));
  // Go prints the cause before its stack trace.
  const panic = lines.slice(0, -LINES.shown).findLast((line) => /^(panic|fatal error): /.test(line));
  return [...(panic ? [panic] : []), ...lines.slice(-LINES.shown)];
}

/** The last lines of a container's last run, or else its termination message. None when its secrets cannot be read. */
export function lastLogLines(read: View, pod: Pod, container: string): Promise<string[]> {
  return readLines(read, pod, container).catch(() => []);
}
