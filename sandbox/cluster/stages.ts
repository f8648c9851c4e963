// What kwok does in a kubelet's place. Conditions are jq programs; statuses are Go templates.

/** Pods with this annotation do not start until it is removed. */
export const AWAITS_NETWORK = "sandbox.keelson.dev/awaits-network";

const ALIVE = ".metadata.deletionTimestamp == null";
const PENDING = `${ALIVE} and .status.phase == "Pending"`;
const RUNNING = `${ALIVE} and .status.phase == "Running"`;
const READY = 'any(.status.conditions[]?; .type == "Ready" and .status == "True")';
const UNPULLABLE = 'any(.spec.containers[], .spec.initContainers[]?; .image | contains("unpullable"))';
const NO_NETWORK = `(.metadata.annotations["${AWAITS_NETWORK}"] != null)`;
const DELAYS = '[.spec.containers[].env[]? | select(.name == "READY_AFTER") | .value // "0"]';
const DELAY = `(${DELAYS} | map(tonumber? // 0) | max // 0)`;
const NEVER = `(${DELAYS} | any(. == "never"))`;
const STARTABLE = `${PENDING} and (${UNPULLABLE} or ${NO_NETWORK} | not)`;
const UNREPORTED = `${PENDING} and .status.startTime == null`;

const NOW = "{{ Now | Quote }}";
const IMAGE_ID =
  '{{ printf "%s@sha256:%s" (regexReplaceAll "(:[^:/@]+)?(@.*)?$" .image "") (sha256sum .image) | Quote }}';
const STARTED = `imageID: ${IMAGE_ID}, started: true, state: { running: { startedAt: ${NOW} } }`;
const COMPLETED = `imageID: ${IMAGE_ID}, ready: false, started: false,
  state: { terminated: { exitCode: 0, reason: Completed, startedAt: ${NOW}, finishedAt: ${NOW} } }`;
const waiting = (fields: string): string =>
  `imageID: "", ready: false, started: false, state: { waiting: { ${fields} } }`;
const BACK_OFF = waiting('reason: ImagePullBackOff, message: {{ printf "Back-off pulling image %q" .image | Quote }}');

const statuses = (containers: string, fields: string): string => `[{{ range .spec.${containers} }}
  { name: {{ .name | Quote }}, image: {{ .image | Quote }}, restartCount: 0, ${fields} },{{ end }} ]`;

const conditions = (values: Record<string, string>): string =>
  `[${Object.entries(values).map(([type, value]) => `{ type: ${type}, status: "${value}", lastTransitionTime: ${NOW} }`)}]`;

const podConditions = (initialized: string, ready: string): string =>
  conditions({ PodScheduled: "True", Initialized: initialized, ContainersReady: ready, Ready: ready });

const ADDRESSES = `
{{ with NodeIPsWith .spec.nodeName }}
hostIP: {{ index . 0 | Quote }}
hostIPs: [{{ range . }}{ ip: {{ . | Quote }} },{{ end }} ]
{{ end }}
{{ with PodIPsWith .spec.nodeName (or .spec.hostNetwork false) .metadata.uid .metadata.name .metadata.namespace }}
podIP: {{ index . 0 | Quote }}
podIPs: [{{ range . }}{ ip: {{ . | Quote }} },{{ end }} ]
{{ end }}`;

const readiness = (ready: boolean): string => `
conditions: ${podConditions("True", ready ? "True" : "False")}
containerStatuses: ${statuses("containers", `ready: ${ready}, ${STARTED}`)}`;

const running = (ready: boolean): string => `
phase: Running
startTime: ${NOW}
initContainerStatuses: ${statuses(
  "initContainers",
  `{{ if eq (or .restartPolicy "") "Always" }}ready: true, ${STARTED}{{ else }}${COMPLETED.replace("ready: false", "ready: true")}{{ end }}`,
)}${readiness(ready)}${ADDRESSES}`;

// Init containers run in order: those before the first bad image complete, and all after it wait.
const PULL_FAILURE = `{{ $stuck := false }}
startTime: ${NOW}
initContainerStatuses: ${statuses(
  "initContainers",
  `{{ if $stuck }}${waiting("reason: PodInitializing")}
  {{ else if contains "unpullable" .image }}{{ $stuck = true }}${BACK_OFF}
  {{ else }}${COMPLETED}{{ end }}`,
)}
containerStatuses: ${statuses(
  "containers",
  `{{ if $stuck }}${waiting("reason: PodInitializing")}
  {{ else if contains "unpullable" .image }}${BACK_OFF}
  {{ else }}ready: true, ${STARTED}{{ end }}`,
)}
conditions: ${podConditions("{{ if $stuck }}False{{ else }}True{{ end }}", "False")}`;

const CREATING = `
startTime: ${NOW}
conditions: ${podConditions("True", "False")}
containerStatuses: ${statuses("containers", waiting("reason: ContainerCreating"))}`;

const SUCCEEDED = `
phase: Succeeded
conditions: ${podConditions("True", "False")}
containerStatuses: ${statuses("containers", COMPLETED)}`;

const NODE_READY = `
conditions: ${conditions({ Ready: "True" })}
capacity: { cpu: 1k, memory: 1Ti, pods: 10k, ephemeral-storage: 1Ti }
allocatable: { cpu: 1k, memory: 1Ti, pods: 10k, ephemeral-storage: 1Ti }`;

const stage = (kind: string, name: string, when: string, next: object, delay?: object) => ({
  apiVersion: "kwok.x-k8s.io/v1alpha1",
  kind: "Stage",
  metadata: { name },
  spec: {
    resourceRef: { apiGroup: "v1", kind },
    selector: { matchExpressions: [{ key: `if ${when} then "yes" else "no" end`, operator: "In", values: ["yes"] }] },
    next,
    delay,
  },
});

const podStatus = (name: string, when: string, statusTemplate: string, delay?: object) =>
  stage("Pod", name, when, { statusTemplate }, delay);

const STAGES = [
  // Only a node that never reported is touched, so one that a test marks as not ready stays so.
  stage("Node", "node-joins", 'all(.status.conditions[]?; .type != "Ready")', { statusTemplate: NODE_READY }),
  podStatus("pod-cannot-pull", `${UNREPORTED} and ${UNPULLABLE}`, PULL_FAILURE),
  podStatus("pod-awaits-network", `${UNREPORTED} and ${NO_NETWORK} and (${UNPULLABLE} | not)`, CREATING),
  podStatus("pod-starts-ready", `${STARTABLE} and ${DELAY} == 0 and (${NEVER} | not)`, running(true)),
  podStatus("pod-starts-unready", `${STARTABLE} and (${DELAY} > 0 or ${NEVER})`, running(false)),
  podStatus("pod-gets-ready", `${RUNNING} and ${DELAY} > 0 and (${READY} or ${NEVER} | not)`, readiness(true), {
    durationMilliseconds: 0,
    durationFrom: { expressionFrom: `${DELAY} | tostring + "s"` },
  }),
  podStatus("job-pod-ends", `${RUNNING} and ${READY} and any(.metadata.ownerReferences[]?; .kind == "Job")`, SUCCEEDED),
  stage("Pod", "pod-stops", `${ALIVE} | not`, { delete: true }),
];

export const KWOK_CONFIG = STAGES.map((document) => JSON.stringify(document)).join("\n---\n");
