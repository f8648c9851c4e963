import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { run } from "./run.ts";
import { ROOT, type Sandbox } from "./sandbox.ts";

export const PREVIEW_USER = "system:serviceaccount:keelson:preview";

/** Applies deploy/preview.yaml, and gives the path of a kubeconfig with its account's token. */
export async function previewAccount(sandbox: Sandbox) {
  await sandbox.kubectl("apply", "-f", "deploy/preview.yaml");
  const token = (await sandbox.kubectl("create", "token", "preview", "-n", "keelson")).trim();
  const kubeconfig = JSON.parse(readFileSync(sandbox.kubeconfig, "utf8"));
  kubeconfig.users[0].user = { token };
  const file = join(sandbox.dir, "preview.kubeconfig");
  writeFileSync(file, JSON.stringify(kubeconfig));
  return file;
}

export const keelsonReport = (args: string[], options = {}) =>
  run(process.execPath, [join(ROOT, "cli/main.ts"), "report", ...args], options);

/** Runs `keelson report --json` on a stack. */
export async function reportOn(stack, { flags = [], env = {}, code = 0 } = {}) {
  const args = ["--json", "--stack", stack.name, "-C", stack.dir, ...flags];
  const result = await keelsonReport(args, { env: { ...stack.env, ...env } });
  assert.equal(result.code, code, result.output);
  return JSON.parse(result.stdout);
}

export const texts = (entries) => entries.map(({ text }) => text);

const KINDS = [
  "DaemonSet",
  "Deployment",
  "StatefulSet",
  "ConfigMap",
  "Secret",
  "Service",
  "ServiceAccount",
  "Namespace",
];

/** What a release has in the cluster, by title: each object's content, and a workload's pods. */
export async function releaseState(sandbox: Sandbox, release: string, namespace: string) {
  const pods = (await sandbox.get("Pod", undefined, namespace)).filter(({ metadata }) => !metadata.deletionTimestamp);
  const state = new Map();
  for (const kind of KINDS) {
    for (const { metadata, spec, data } of await sandbox.get(kind, undefined, namespace)) {
      if (metadata.annotations?.["meta.helm.sh/release-name"] !== release) continue;
      const selector = Object.entries(spec?.selector?.matchLabels ?? {});
      const own = pods.filter((pod) => selector.length > 0 && selector.every(([k, v]) => pod.metadata.labels[k] === v));
      const content = JSON.stringify([metadata.labels, spec, data]);
      state.set(`${kind} ${metadata.name}`, { content, pods: own });
    }
  }
  return state;
}

/** What happened between two states, in the terms of `forecastOf`. */
export function happened(before, after) {
  const uids = new Set([...after.values()].flatMap(({ pods }) => pods.map(({ metadata }) => metadata.uid)));
  const objects = [];
  const restarts = {};
  for (const title of new Set([...before.keys(), ...after.keys()])) {
    const [old, now] = [before.get(title), after.get(title)];
    if (old?.content !== now?.content) objects.push(`${old ? (now ? "~" : "-") : "+"} ${title}`);
    const gone = now ? (old?.pods ?? []).filter(({ metadata }) => !uids.has(metadata.uid)) : [];
    if (gone.length > 0) restarts[title] = [gone.length, new Set(gone.map(({ spec }) => spec.nodeName)).size];
  }
  return { objects: objects.sort(), restarts };
}

/** The objects that a report says an add-on's release changes, and its restarts as [pods, nodes]. */
export function forecastOf(report, addon: string) {
  const own = (entries) => entries.filter((entry) => entry.addon === addon);
  const restarts = texts(own(report.restarts)).flatMap((text) => {
    const [, kind, name, pods, nodes] =
      /^(\w+) \S+\/(\S+) (?:may restart|restarts) (\d+) pods? on (\d+) node/.exec(text) ?? [];
    return kind ? [[`${kind} ${name}`, [Number(pods), Number(nodes)]]] : [];
  });
  const certain = own(report.releases).flatMap(({ details }) => details.filter((line) => !line.startsWith("?")));
  const objects = certain.map((line) => line.split(": ")[0]);
  return { objects: objects.sort(), restarts: Object.fromEntries(restarts) };
}
