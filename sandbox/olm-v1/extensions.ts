// operator-controller: it resolves each ClusterExtension to a bundle, and applies that.
import { setTimeout as sleep } from "node:timers/promises";
import type { KubeObject } from "../api.ts";
import type { Bundle, Package } from "../olm/catalog/model.ts";
import { LAG } from "../olm/knobs.ts";
import { same, selects } from "../olm/rules/objects.ts";
import { pullFailure } from "./catalogs.ts";
import { GROUP, OPERATOR_CONTROLLER } from "./install.ts";
import { applyRelease, type Release, readRelease } from "./release.ts";
import { render } from "./render.ts";
import { Failure, resolve } from "./resolver.ts";
import { condition, type World } from "./world.ts";

const FINALIZERS = [`${GROUP}/cleanup-contentmanager-cache`, `${GROUP}/cleanup-unpack-cache`];
/** Retries double their pause. After this long they are so rare that only a change brings the next. */
export const RETRIES_END_MS = 20_000;

interface Outcome {
  installed: Release["installed"];
  /** Unset when no catalog gave a bundle. */
  known?: Package | undefined;
  failure?: string;
}

function deprecations(extension: KubeObject, { known, installed }: Outcome): KubeObject[] {
  const { channels: named } = extension.spec.source.catalog;
  const channels = known?.channels.filter(({ name }) => !named?.length || named.includes(name));
  const bundles = known?.channels.flatMap(({ entries }) => entries.map(({ bundle }) => bundle));
  const notices = {
    Package: [known?.deprecation],
    Channel: channels?.map(({ deprecation }) => deprecation),
    Bundle: [bundles?.find(({ name }) => name === installed?.name)?.deprecation],
  };
  return Object.entries({ "": Object.values(notices).flat(), ...notices }).map(([subject, messages]) => {
    const say = (status: string, reason: string, text: string) =>
      condition(extension, `${subject}Deprecated`, status, reason, text);
    const message = messages?.filter(Boolean).join("\n");
    if (subject === "Bundle" && !installed) return say("Unknown", "Absent", "no bundle installed yet");
    if (!known)
      return say("Unknown", "DeprecationStatusUnknown", "deprecation status unknown: catalog data unavailable");
    return message
      ? say("True", "Deprecated", message)
      : say("False", "NotDeprecated", `${subject.toLowerCase()} not deprecated`.trim());
  });
}

function statusOf(extension: KubeObject, outcome: Outcome): KubeObject {
  const { installed, failure } = outcome;
  const conditions = [
    ...deprecations(extension, outcome),
    installed
      ? condition(extension, "Installed", "True", "Succeeded", `Installed bundle ${installed.image} successfully`)
      : condition(extension, "Installed", "False", "Failed", "No bundle installed"),
    condition(extension, "Progressing", "True", failure ? "Retrying" : "Succeeded", failure ?? "Desired state reached"),
  ];
  return { conditions, install: installed && { bundle: { name: installed.name, version: installed.version } } };
}

async function unpack(world: World, extension: KubeObject, bundle: Bundle, release: Release): Promise<Release> {
  const { name, version, image, unpack: seconds } = bundle;
  if (typeof seconds !== "number") throw new Failure(pullFailure(image));
  if (release.installed?.name !== name) {
    const namespace = await world.api.get(`/api/v1/namespaces/${extension.spec.namespace}`);
    await sleep((seconds + Number(namespace?.metadata.annotations?.[LAG] ?? 0)) * 1000);
  }
  return { installed: { name, version, image }, objects: render(bundle, extension.spec.namespace) };
}

async function reconcile(world: World, extension: KubeObject): Promise<Outcome> {
  const wanted = extension.spec.source.catalog;
  const release = await readRelease(world.api, extension);
  const { installed } = release;
  const selected = world.catalogs.in("").filter(({ metadata }) => selects(wanted.selector ?? {}, metadata.labels));
  const sources = selected
    .filter(({ spec }) => spec.availabilityMode !== "Unavailable")
    .map(({ metadata: { name }, spec }) => ({
      name,
      priority: spec.priority,
      packages: world.stored.get(name)?.packages,
    }));
  // With its catalogs gone, an extension that asks for nothing new is kept as it is.
  const fallsBack = installed && selected.length === 0 && (wanted.version ?? installed.version) === installed.version;
  let resolved: ReturnType<typeof resolve> | undefined;
  try {
    resolved = fallsBack ? undefined : resolve(wanted, sources, installed);
    const next = resolved ? await unpack(world, extension, resolved.bundle, release) : release;
    await applyRelease(world.api, extension, release, next);
    return { installed: next.installed, known: resolved?.known };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const about = resolved
      ? `error for resolved bundle "${resolved.bundle.name}" with version "${resolved.bundle.version}": `
      : "";
    return { installed, known: resolved?.known, failure: about + error.message };
  }
}

/** Gives the time after which to try again. */
export async function syncExtension(world: World, name: string): Promise<number | undefined> {
  const extension = world.extensions.get("", name);
  if (!extension || !world.runs(OPERATOR_CONTROLLER)) return;
  const { uid, generation, deletionTimestamp, finalizers = [] } = extension.metadata;
  const others = finalizers.filter((each: string) => !FINALIZERS.includes(each));
  const wanted = deletionTimestamp ? others : [...others, ...FINALIZERS];
  if (wanted.length !== finalizers.length) await world.extensions.setMetadata(extension, { finalizers: wanted });
  if (wanted.length !== finalizers.length || deletionTimestamp) return;

  const outcome = await reconcile(world, extension);
  const status = statusOf(extension, outcome);
  if (!same(status, extension.status)) await world.extensions.setStatus(extension, status);
  const key = `${uid} ${generation}`;
  if (!outcome.failure) return void world.failingSince.delete(key);
  const since = world.failingSince.get(key) ?? Date.now();
  world.failingSince.set(key, since);
  const pauseMs = Math.max(250, Date.now() - since);
  return Date.now() + pauseMs < since + RETRIES_END_MS ? pauseMs : undefined;
}
