// Pods that more waiting will not help. Only a failure that happens during this wait counts: the kubelet backs off
// for up to five minutes, so an earlier one may have been cured since.
import type { ContainerStatus, Pod } from "../kube/kinds.ts";
import type { View } from "../kube/view.ts";
import { containerStatuses, lastLogLines } from "./logs.ts";
import { failed, type Verdict } from "./verdict.ts";

/** The kubelet's back-off puts the second restart at 10 s, and the fifth at 150 s. */
const RESTARTS = { plain: 2, unexplained: 5 };
const FAILED_PULLS = 3;
const GRACE_MS = 5_000;

const NO_SUCH_IMAGE = /manifest unknown|code = NotFound|no match for platform|no matching manifest/i;
/** OpenShift builds images into its own registry while their pods already wait. */
const BUILT_IN_CLUSTER = /\.svc(\.cluster\.local)?(:\d+)?\//;
const CANNOT_RUN =
  /exec format error|executable file not found|command not found|(^exec \S+|exec: "[^"]+": stat \S+): no such file|error while loading shared libraries|flag provided but not defined|unknown (shorthand )?flag|unrecognized (option|argument)/i;
/** Another pod, controller or add-on may yet supply what is missing. */
const WAITS_FOR_SOMETHING =
  /\bCRDs?\b|custom ?resource|no matches for|not (be )?f(ou|i)nd|no such|not exist|missing|wait|retry|sync|time[d ]*out|deadline|connect|dial|refused|reach|route|resolve|lookup|available|not ready|not yet|\bEOF\b|forbidden|unauthori[sz]ed|denied|authenticat|x509|certificate|leader|lease|lock|quorum|migrat|in use|not assigned|starting up/i;

const ERROR_LINE = /^[EF]\d{4} |error|fatal|panic|fail|exception/i;
const STACK_FRAME = /^\s|^\S+\(.*\)$/;

/** What one wait has seen of a container. */
interface Seen {
  firstRestarts: number;
  reason?: string | undefined;
  failedPulls: number;
  log?: { restarts: number; lines: Promise<string[]> };
}

/** `unexplained` is a crash whose log names neither a plain fault nor anything that it waits for. */
export function classifyCrash({ state, lastState }: ContainerStatus, log: string[]): keyof typeof RESTARTS | undefined {
  const { reason } = state?.terminated ?? lastState?.terminated ?? {};
  if (log.slice(-3).some((line) => CANNOT_RUN.test(line))) return "plain";
  if (reason === "OOMKilled") return "unexplained";
  // A sound start logs "waiting" and "sync" too, so the last error speaks for the crash.
  const fatal = log.findLast((line) => ERROR_LINE.test(line) && !STACK_FRAME.test(line));
  return log.length === 0 || (fatal ? [fatal] : log).some((line) => WAITS_FOR_SOMETHING.test(line))
    ? undefined
    : "unexplained";
}

function judgeImage(title: string, { image = "", state }: ContainerStatus, seen: Seen): Verdict | undefined {
  const { reason, message = "" } = state?.waiting ?? {};
  const isNewFailure = reason === "ErrImagePull" && seen.reason !== reason;
  if (isNewFailure && NO_SUCH_IMAGE.test(message) && !BUILT_IN_CLUSTER.test(image)) seen.failedPulls++;
  seen.reason = reason;
  if (reason === "InvalidImageName") return failed(`${title} has the invalid image "${image}". Correct it.`, GRACE_MS);
  if (seen.failedPulls < FAILED_PULLS || !/ImagePull/.test(reason ?? "")) return undefined;
  return failed(`${title} needs the image ${image}, which its registry lacks. Correct the image or push it.`, GRACE_MS);
}

async function judgeCrash(read: View, pod: Pod, status: ContainerStatus, seen: Seen, title: string) {
  const { name, state, lastState, restartCount: restarts = 0 } = status;
  const ended = state?.terminated ?? lastState?.terminated;
  if (state?.running || !ended?.exitCode || restarts <= seen.firstRestarts || restarts < RESTARTS.plain) return;
  if (seen.log?.restarts !== restarts) seen.log = { restarts, lines: lastLogLines(read, pod, name) };
  const crash = classifyCrash(status, await seen.log.lines);
  if (!crash || restarts < RESTARTS[crash]) return;
  const cure = ended.reason === "OOMKilled" ? "Raise its memory limit" : "Fix the cause that its log names";
  const message = `${title} keeps crashing (${ended.reason ?? "Error"}, exit code ${ended.exitCode}). ${cure}.`;
  return { ...failed(message, GRACE_MS), ...(crash === "unexplained" && { unlessWaiting: true }) };
}

/** A failure if one of these pods is beyond hope. Only a wait can tell: a single look never does. */
export async function findHopeless(read: View, pods: Pod[], owner: string): Promise<Verdict | undefined> {
  const { memory } = read;
  if (!memory) return undefined;
  const found: (Verdict | undefined)[] = [];
  for (const pod of pods.filter(({ metadata }) => !metadata.deletionTimestamp)) {
    // A Job has a backoffLimit of its own.
    const isJob = pod.metadata.ownerReferences?.some(({ kind }) => kind === "Job");
    for (const status of containerStatuses(pod)) {
      const key = `${pod.metadata.uid} ${status.name}`;
      const seen = (memory.get(key) as Seen | undefined) ?? { firstRestarts: status.restartCount ?? 0, failedPulls: 0 };
      memory.set(key, seen);
      const title = `${owner}: container ${status.name}`;
      const image = judgeImage(title, status, seen);
      // One pod's log speaks for the rest.
      if (!found.some(Boolean))
        found.push(image ?? (isJob ? undefined : await judgeCrash(read, pod, status, seen, title)));
    }
  }
  return found.find(Boolean);
}
