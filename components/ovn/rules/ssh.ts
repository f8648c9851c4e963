import { durationMs } from "../../config/schema.ts";
import { type PrePullSpec, SSH_DEFAULTS } from "../schema.ts";
import { knownHosts } from "./known-hosts.ts";

export interface Login {
  host: string;
  port: number;
  user: string;
  privateKey: PrePullSpec["privateKey"];
  /** Undefined when the known hosts do not list it. */
  hostKey: string | undefined;
}

export function loginsOf(pull: PrePullSpec, knownHostsText: string): { hosts: Login[]; bastion?: Login } {
  const keyOf = knownHosts(knownHostsText);
  const login = (stated: NonNullable<PrePullSpec["bastion"]>): Login => {
    const { host, port = SSH_DEFAULTS.port, user = pull.user ?? SSH_DEFAULTS.user } = stated;
    return { host, port, user, privateKey: stated.privateKey ?? pull.privateKey, hostKey: keyOf(host, port) };
  };
  return {
    hosts: (pull.hosts ?? []).map((host) => login({ host, port: pull.port })),
    bastion: pull.bastion && login(pull.bastion),
  };
}

/** What to tell the user when some logins have no host key. */
export function unknownHostsFault(logins: Login[], file: string): string | undefined {
  const unknown = logins.filter(({ hostKey }) => hostKey === undefined);
  if (unknown.length === 0) return undefined;
  return [
    `${file} has no usable host key for ${unknown.map(({ host }) => host).join(", ")}, and Keelson connects to no ` +
      "host that it cannot verify. Fetch the keys, check their fingerprints, and add them to that file:",
    ...[...Map.groupBy(unknown, ({ port }) => port)].map(
      ([port, each]) => `  ssh-keyscan -p ${port} ${each.map(({ host }) => host).join(" ")}`,
    ),
  ].join("\n");
}

const quoted = (word: string): string => `'${word.replaceAll("'", "'\\''")}'`;

/**
 * What runs on a host. The script goes to `sh` on standard input, so the login shell does not matter, and whatever
 * the user wrote reaches it only as quoted arguments.
 */
export function pullCommand(
  host: string,
  images: string[],
  pull: PrePullSpec,
  timeout: string,
): { create: string; stdin: string } {
  const crictl = (pull.sudo ?? SSH_DEFAULTS.sudo) ? "sudo -n crictl" : "crictl";
  const stdin = `host=$1
shift
for image in "$@"; do
  ${crictl} inspecti "$image" </dev/null >/dev/null 2>&1 && continue
  left=${pull.retries}
  until ${crictl} pull "$image" </dev/null; do
    if [ $? -eq 127 ] || [ "$left" -eq 0 ]; then
      printf '%s cannot pull %s. OVN was not changed. Correct the image, or the access to its registry.\\n' "$host" "$image" >&2
      exit 1
    fi
    left=$((left - 1))
    sleep ${durationMs(pull.retryDelay) / 1000}
  done
done
`;
  return { create: `timeout ${durationMs(timeout) / 1000} sh -s -- ${[host, ...images].map(quoted).join(" ")}`, stdin };
}
