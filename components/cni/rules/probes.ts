// The objects that test the pod network, and what their status says. Each node gets a server, and then a client.
// A probe reports through its termination message, which needs neither logs nor exec, nor the network under test.

import type { Pod } from "../../kube/kinds.ts";
import type { KubeObject, ObjectMeta } from "../../kube/types.ts";
import type { Family } from "./cidr.ts";

export const PROBE_LABELS = {
  "app.kubernetes.io/name": "keelson-network-probe",
  "app.kubernetes.io/managed-by": "keelson",
};
export const PROBE_PORT = 8080;

/** Larger than any MTU, so that fetching it takes full-size packets. */
export const LARGE_BYTES = 65_536;

/** Kubernetes deletes the probes of a run that was killed once they are this old. */
const LIFETIME_SECONDS = 900;

export interface ProbeSettings {
  namespace: string;
  image: string;
  imagePullSecrets?: string[] | undefined;
}

/** One thing that a client tries. */
export interface Check {
  layer: "pod" | "large" | "service" | "api" | "dns";
  from: string;
  /** The server's node, for `pod` and `large`. */
  to?: string;
  family: Family;
  /** A URL, or the address of the API server or of a DNS server. Empty for the pod's own resolver. */
  address: string;
  /** The text, size or address that must come back; for `api`, the port. */
  expected: string;
}

/** Takes the text to serve. It shows that the node really runs containers, and that the image has the tools. */
export const SETUP_SCRIPT = `
for tool in httpd wget nc nslookup timeout dd wc grep sed date sleep; do
  command -v $tool >/dev/null || { echo "the image has no $tool" >$REPORT; exit 1; }
done
echo "$1" >small && dd if=/dev/zero of=large bs=${LARGE_BYTES} count=1 && echo ready >$REPORT
`;

/**
 * Takes the seconds to keep trying, then a layer, an address and an answer for each check. Routes and Service rules
 * arrive a little after the agents are ready. A large transfer gets longer, so that a late route is no MTU fault.
 */
export const CLIENT_SCRIPT = `
fetch() { timeout 4 wget -q -Y off -O - "$1"; }
pod() { [ "\`fetch "$1"\`" = "$2" ]; }
service() { pod "$@"; }
large() { [ \`fetch "$1" | wc -c\` -eq "$2" ]; }
api() { timeout 4 nc -w 3 "$1" "$2" </dev/null; }
dns() {
  case $2 in *:*) type=aaaa ;; *) type=a ;; esac
  domain=\`sed -n 's/^search.* svc[.]\\([^ ]*\\).*/\\1/p' /etc/resolv.conf\`
  timeout 4 nslookup -type=$type kubernetes.default.svc.\${domain:-cluster.local} $1 | grep -qwF "$2"
}
try() {
  end=$((\`date +%s\` + seconds))
  [ $2 = large ] && end=$((end + 5))
  until $2 "$3" "$4" >/dev/null; do
    [ \`date +%s\` -lt $end ] || { echo "$1 lost" >>$REPORT; return; }
    sleep 1
  done
  echo "$1 ok" >>$REPORT
}
seconds=$1 index=0
shift
while [ $# -gt 0 ]; do
  try $index "$1" "$2" "$3" &
  index=$((index + 1))
  shift 3
done
wait
`;

const TRY_SECONDS = 15;
const REPORT = "/dev/termination-log";

function container(name: string, { image }: ProbeSettings, command: string[]) {
  return {
    name,
    image,
    imagePullPolicy: "IfNotPresent",
    command,
    env: [{ name: "REPORT", value: REPORT }],
    workingDir: "/tmp",
    volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
    // A quota wants both stated, and a full node admits only a pod that asks for nothing.
    resources: { requests: { cpu: "0", memory: "0" }, limits: { cpu: "1", memory: "128Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
  };
}

/** Scripts get everything as arguments. */
const shell = (script: string, ...args: string[]): string[] => ["sh", "-c", script, "probe", ...args];

function podSpec(settings: ProbeSettings, containers: object) {
  return {
    ...containers,
    restartPolicy: "Never",
    terminationGracePeriodSeconds: 0,
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    tolerations: [{ operator: "Exists" }],
    imagePullSecrets: settings.imagePullSecrets?.map((name) => ({ name })),
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65534,
      runAsGroup: 65534,
      seccompProfile: { type: "RuntimeDefault" },
    },
    volumes: [{ name: "tmp", emptyDir: {} }],
  };
}

const serve = (settings: ProbeSettings) => container("probe", settings, ["httpd", "-f", "-p", String(PROBE_PORT)]);

/** A Job that starts no pod. It owns the probes, and takes them along when its deadline passes. */
export function probeOwner(name: string, settings: ProbeSettings) {
  return {
    metadata: { name, namespace: settings.namespace, labels: PROBE_LABELS },
    spec: {
      parallelism: 0,
      activeDeadlineSeconds: LIFETIME_SECONDS,
      ttlSecondsAfterFinished: 0,
      template: { spec: podSpec(settings, { containers: [serve(settings)] }) },
    },
  };
}

function ownedBy({ metadata: { name, namespace, uid = "" } }: KubeObject, suffix: string): ObjectMeta {
  return {
    name: `${name}-${suffix}`,
    namespace,
    labels: { ...PROBE_LABELS, "sidecar.istio.io/inject": "false" },
    ownerReferences: [{ apiVersion: "batch/v1", kind: "Job", name, uid }],
  };
}

export function serverPod(owner: KubeObject, settings: ProbeSettings, nodeName: string, index: number) {
  const initContainers = [container("setup", settings, shell(SETUP_SCRIPT, owner.metadata.name))];
  const spec = podSpec(settings, { nodeName, initContainers, containers: [serve(settings)] });
  return { metadata: ownedBy(owner, `server-${index}`), spec };
}

export const clientArguments = (checks: Check[], seconds = TRY_SECONDS): string[] => [
  String(seconds),
  ...checks.flatMap(({ layer, address, expected }) => [layer, address, expected]),
];

export function clientPod(
  owner: KubeObject,
  settings: ProbeSettings,
  nodeName: string,
  index: number,
  checks: Check[],
) {
  const containers = [container("probe", settings, shell(CLIENT_SCRIPT, ...clientArguments(checks)))];
  return { metadata: ownedBy(owner, `client-${index}`), spec: podSpec(settings, { nodeName, containers }) };
}

/** The label of the servers behind the Service. */
export const backendLabel = (owner: KubeObject) => ({ "keelson/probe-backend": owner.metadata.name });

export function probeService(owner: KubeObject) {
  const spec = { selector: backendLabel(owner), ports: [{ port: PROBE_PORT }], ipFamilyPolicy: "PreferDualStack" };
  return { metadata: ownedBy(owner, "service"), spec };
}

export interface Server {
  node: string;
  addresses: string[];
}

/** Where the clients send what is not for a pod. */
export interface Destinations {
  /** What the servers answer, so that another host at a pod's address proves nothing. */
  answer: string;
  service: string[];
  api: { address: string; port: number } | undefined;
  /** The DNS servers to ask, where "" is the pod's own resolver. */
  dns: string[];
}

export const familyOfAddress = (address: string): Family => (address.includes(":") ? 6 : 4);

function url(address: string, file: string): string {
  return `http://${familyOfAddress(address) === 6 ? `[${address}]` : address}:${PROBE_PORT}/${file}`;
}

/**
 * What the client beside one server tries: that server, its two neighbours in the list and the one opposite.
 * The neighbours make a ring, so every split of the cluster is crossed in both directions.
 */
export function checksFor(index: number, servers: Server[], { answer, service, api, dns }: Destinations): Check[] {
  const { node: from, addresses: own } = servers[index] as Server;
  const steps = [0, 1, servers.length - 1, Math.floor(servers.length / 2)];
  const peers = [...new Set(steps.map((step) => servers[(index + step) % servers.length] as Server))];
  const check = (layer: Check["layer"], host: string, address: string, expected: unknown, to?: string): Check[] => {
    const family = familyOfAddress(host);
    const hasFamily = own.some((each) => familyOfAddress(each) === family);
    return hasFamily ? [{ layer, from, to, family, address, expected: String(expected) }] : [];
  };
  return [
    ...peers.flatMap(({ node, addresses }) =>
      addresses.flatMap((host) => [
        ...check("pod", host, url(host, "small"), answer, node),
        ...check("large", host, url(host, "large"), LARGE_BYTES, node),
      ]),
    ),
    ...service.flatMap((host) => check("service", host, url(host, "small"), answer)),
    ...(api ? check("api", api.address, api.address, api.port) : []),
    ...(api ? dns.flatMap((host) => check("dns", host || api.address, host, api.address)) : []),
  ];
}

export type ProbePod = Pod & { status?: Pod["status"] & { message?: string; podIPs?: { ip: string }[] } };

export type ProbeState<T> = { is: "pending" } | { is: "unable"; reason: string } | { is: "done"; value: T };

const NO_RESULT = "the node reports that the probe ran, but it left no result";
const STARTING = ["ContainerCreating", "PodInitializing"];
const unable = (reason: string): ProbeState<never> => ({ is: "unable", reason });

/** The termination message of a container, once it has ended well. */
function reportOf(pod: ProbePod | undefined, name: string): ProbeState<string> {
  if (pod === undefined) return unable("the probe was deleted");
  const { initContainerStatuses = [], containerStatuses = [], phase, message } = pod.status ?? {};
  const { waiting, terminated } =
    [...initContainerStatuses, ...containerStatuses].find((each) => each.name === name)?.state ?? {};
  if (terminated?.exitCode === 0)
    return terminated.message ? { is: "done", value: terminated.message } : unable(NO_RESULT);
  if (phase === "Failed" && message) return unable(message);
  if (terminated) return unable(terminated.message?.trim() || `the probe ended with code ${terminated.exitCode}`);
  if (waiting?.reason && !STARTING.includes(waiting.reason))
    return unable([waiting.reason, waiting.message].filter(Boolean).join(": "));
  return { is: "pending" };
}

/** Gives the server's addresses. */
export function serverState(pod: ProbePod | undefined): ProbeState<string[]> {
  const setup = reportOf(pod, "setup");
  if (setup.is !== "done") return setup;
  const server = reportOf(pod, "probe");
  if (server.is === "unable") return server;
  const addresses = (pod?.status?.podIPs ?? []).map(({ ip }) => ip);
  const running = pod?.status?.containerStatuses?.some(({ name, state }) => name === "probe" && state?.running);
  return running && addresses.length > 0 ? { is: "done", value: addresses } : { is: "pending" };
}

export type CheckResult = Check & { ok: boolean };

export function parseResults(report: string, checks: Check[]): CheckResult[] | undefined {
  const lines = new Set(report.split("\n"));
  const complete = checks.every((_, index) => lines.has(`${index} ok`) || lines.has(`${index} lost`));
  return complete ? checks.map((check, index) => ({ ...check, ok: lines.has(`${index} ok`) })) : undefined;
}

export function clientState(pod: ProbePod | undefined, checks: Check[]): ProbeState<CheckResult[]> {
  const report = reportOf(pod, "probe");
  if (report.is !== "done") return report;
  const value = parseResults(report.value, checks);
  return value ? { is: "done", value } : unable("the probe left an incomplete result");
}
