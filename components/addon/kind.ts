// A kind of add-on, as the stack and the commands know it. It loads no Pulumi, so that `keelson check` stays fast.
import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { Finding } from "../base/findings.ts";
import type { GivenSecrets } from "../base/secret-paths.ts";
import type { Values } from "../base/values.ts";
import type { AddonSpec } from "../config/schema.ts";
import type { View } from "../kube/view.ts";
import type { Claim } from "./claims.ts";
import type { HolderType } from "./plan/holders.ts";

/** An add-on found running on a cluster. `keelson status` and `keelson import cluster` are made of these. */
export interface Surveyed {
  section: string;
  name: string;
  /** The stack file's entry with which taking it over changes nothing. */
  config: Values;
  health: { ready: boolean; message: string };
  version?: string | undefined;
  /** A survey that did not look for one leaves the key out. */
  waitingUpgrade?: string | undefined;
  /** The Helm release behind it, so that no release is listed twice. */
  release?: { namespace: string; name: string } | undefined;
  /** What `config` holds in clear, although Keelson was given it as a secret. */
  secrets?: GivenSecrets | undefined;
  /** The Keelson stack that manages it, as `project/stack`. */
  owner?: string | undefined;
  /** Why a preview would refuse to take it over as it stands, with the cure. */
  refusal?: string | undefined;
  /** What the cluster does not tell, and the user has to fill in or know. */
  notes?: string[] | undefined;
  /** A note that holds only while the user has not said where the chart came from. */
  chartNote?: string | undefined;
}

export interface Health {
  state: "ready" | "not ready" | "absent";
  message: string;
}

/** Something that one add-on installs and another waits for. An unset namespace matches any. */
export interface Capability {
  type: string;
  name?: unknown;
  namespace?: unknown;
}

/** What a preview does to one of Keelson's tasks. */
export interface TaskStep {
  /** The last part of its type token. */
  task: string;
  name: string;
  /** Pulumi's word, such as create, update or delete. */
  op: string;
  /** The new inputs, or the old ones of a task that is deleted. */
  inputs: Values;
  /** Its add-on has `onRemove: keep`. */
  retained: boolean;
}

/** How `keelson report` words a kind's steps. */
export interface ReportWording {
  /** What a task's step does to the cluster, by the task's name. The steps of other tasks are not listed. */
  tasks?: Record<string, (step: TaskStep, all: TaskStep[]) => Finding[]>;
  /** The kind of the object that stands for an operator. The operator's own entry tells when it comes or goes. */
  operatorObject?: string;
  /** A sentence more for the uninstall of its Helm release. */
  uninstallNote?: string;
}

/** A row of `keelson outdated`. */
export interface Versions {
  /** The chart or the package. */
  source: string;
  /** What the stack asks for, or else what is installed. */
  current: string | undefined;
  /** The newest version that one `pulumi up` can safely move to. Unset when there is none. */
  safe?: string | undefined;
  /** Unset when there is nowhere to look, as for a local chart. */
  newest?: string | undefined;
  /** Why the safe step stops short, or what else to know. */
  note?: string | undefined;
}

export interface VersionLookup {
  /** The project's directory. */
  directory: string;
  /** Connects on the first call, so that a stack of charts alone needs no cluster. */
  cluster(): Promise<View>;
}

export interface AddonKind<Spec extends AddonSpec = AddonSpec & Values, Component = pulumi.ComponentResource> {
  /** Its key in a stack file, without the prefix. */
  section: string;
  description: string;
  /** The section is one add-on, which bears its name, rather than a map of them. */
  single?: boolean;
  /** The name of a single add-on whose key lies below another, as `olm.install`. It is taken only in a stack that has it. */
  name?: string;
  /** Reads what its keys refer to, before claims are checked. Throws a ConfigError. */
  resolve?(spec: Spec, directory: string): Spec;
  schema: z.ZodType<Spec> & { shape: z.ZodRawShape };
  /** Another key of the stack, whose settings every add-on of this kind inherits. */
  defaults?: { key: string; schema: z.ZodObject };
  /** The key for which the add-on's name stands in on the cluster. */
  nameKey?: string;

  /** The last part of the component's type token. */
  component: string;
  load(): Promise<{ new (name: string, spec: Spec, opts: pulumi.ComponentResourceOptions): Component }>;
  /** Its part of the stack's outputs. */
  outputs?(component: Component): Values;
  /** How the plan judges its removal. */
  holder(): Promise<HolderType>;

  /** Keys that are passed on as they are, so that any text in them may be a secret. */
  freeFormKeys: string[];
  /** Lists of Kubernetes objects, in which all but an object's identity may be a secret. */
  objectKeys?: string[];
  /** Keys that hold a chart, whose local paths must exist. The first is the add-on's own. */
  chartKeys: string[];
  /** The key that names its chart where `chart` does not. */
  chartNameKey?: string;

  /** What only one add-on can decide, as far as the config alone shows. */
  claims(name: string, spec: Spec): Claim[];
  /** Every other add-on waits for it, except those that it depends on. */
  first?: boolean;
  // These three also see disabled and faulty add-ons, so their keys are unchecked.
  keptByDefault?(keys: Values): boolean;
  provides?(name: string, keys: Values): Capability[];
  needs?(keys: Values): Capability[];

  /** All that runs on a cluster and could be an add-on of this kind. */
  survey(read: View): Promise<Surveyed[]>;
  /** Its survey also finds the Helm releases of other kinds, which are then listed under those. */
  surveysAllReleases?: boolean;
  /** Whether a surveyed one is this add-on. Default: it has the same name on the cluster, and the same namespace. */
  matches?(spec: Spec, found: Surveyed): boolean;
  /** Its health, where that takes its config to tell. Default: what the survey found, or else absent. */
  health?(spec: Spec, read: View, name: string): Promise<Health | undefined>;
  /** The versions that it could move to. A KeelsonError becomes the row's reason for not knowing. */
  outdated?(name: string, spec: Spec, lookup: VersionLookup): Promise<Versions[]>;
  report?: ReportWording;
}

/** Checks a kind against its own spec and component, and gives it the type that all kinds share. */
export function defineKind<Spec extends AddonSpec, Component extends pulumi.ComponentResource>(
  kind: AddonKind<Spec, Component>,
): AddonKind {
  return kind as unknown as AddonKind;
}
