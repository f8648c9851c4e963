import type * as pulumi from "@pulumi/pulumi";
import { KeelsonError } from "../base/errors.ts";
import { DELETE_DATA } from "../base/findings.ts";
import type { AddonSpec } from "../config/schema.ts";
import { Cluster, type Preflight } from "./cluster.ts";
import { joinOptions } from "./options.ts";
import { perRun } from "./pulumi-internals.ts";

export interface ScopeArgs {
  /** The name that other add-ons' `dependsOn` use. */
  name: string;
  /** Where its settings stand, for messages: `keelson:operators.metallb`. */
  key: string;
  spec: AddonSpec;
  opts?: pulumi.ComponentResourceOptions | undefined;
  keepByDefault?: boolean;
}

/** What the scopes of one add-on share. */
interface Addon {
  key: string;
  component: pulumi.ComponentResource;
  dependencies: Addon[];
  depth: number;
  ready: pulumi.Resource[];
}

function declare(component: pulumi.ComponentResource, cluster: Cluster, { name, key, spec, opts }: ScopeArgs): Addon {
  if (!spec.enabled) throw new KeelsonError(`${key}.enabled is false. In a program, leave the component out instead.`);
  const declared = cluster.shared("add-ons", () => new Map<string, Addon>());
  const byComponent = perRun(Scope, () => new Map<unknown, Addon>());
  const named = spec.dependsOn.map((other) => {
    const found = declared.get(other);
    if (found) return found;
    throw new KeelsonError(
      `${key}.dependsOn: "${other}" is not an add-on of this cluster. Construct it before ${name}.`,
    );
  });
  const given = [opts?.dependsOn ?? []].flat().flatMap((resource) => byComponent.get(resource) ?? []);
  const dependencies = [...named, ...given];
  const addon = {
    key,
    component,
    dependencies,
    depth: Math.max(-1, ...dependencies.map(({ depth }) => depth)) + 1,
    ready: [],
  };
  declared.set(name, addon);
  byComponent.set(component, addon);
  return addon;
}

/** Ties an add-on's resources to its cluster, its dependencies and its common settings. */
export class Scope {
  readonly name: string;
  readonly key: string;
  readonly spec: AddonSpec;
  /** `project/stack`, the mark on what this stack manages. */
  readonly owner: string;
  /** Whether its objects stay in the cluster when it leaves the stack. */
  readonly keep: boolean;
  /** Whether it may delete what holds data. */
  readonly deletesData: boolean;
  readonly cluster: Cluster;
  readonly parent: pulumi.ComponentResource;
  readonly #args: ScopeArgs;
  readonly #addon: Addon;

  constructor(component: pulumi.ComponentResource, args: ScopeArgs, outer?: Scope) {
    this.#args = args;
    this.name = args.name;
    this.key = args.key;
    this.spec = args.spec;
    this.keep = args.spec.onRemove === undefined ? (args.keepByDefault ?? false) : args.spec.onRemove === "keep";
    this.deletesData = args.spec.onRemove === "delete" || args.spec.allow.includes(DELETE_DATA);
    this.parent = component;
    this.cluster = outer?.cluster ?? Cluster.of(component.getProvider("kubernetes:core/v1:Namespace"));
    this.owner = this.cluster.owner;
    this.#addon = outer ? outer.#addon : declare(component, this.cluster, args);
  }

  /** The length of the longest chain of add-ons that this one waits for. */
  get depth(): number {
    return this.#addon.depth;
  }

  /** The keys of all add-ons that this one waits for, directly or not. */
  get dependencies(): string[] {
    const found = new Set(this.#addon.dependencies);
    for (const { dependencies } of found) for (const addon of dependencies) found.add(addon);
    return Array.from(found, ({ key }) => key);
  }

  /** The same add-on, with its resources under another component. */
  within(child: pulumi.ComponentResource): Scope {
    return new Scope(child, this.#args, this);
  }

  /** Children are named by what they are in the cluster: named by key, a rename would delete the live object. */
  childName(identity: string): string {
    return this.cluster.childName(identity);
  }

  /** Looks at the cluster before anything changes. Call it in the constructor, so that it runs with all others. */
  inspect<T>(inspection: (preflight: Preflight) => Promise<T>): Promise<T | undefined> {
    return this.cluster.inspect({ key: this.key, allow: this.spec.allow }, inspection);
  }

  options(extra: pulumi.CustomResourceOptions = {}): pulumi.CustomResourceOptions {
    const dependsOn = this.#addon.dependencies.flatMap(({ ready, component }) =>
      ready.length > 0 ? ready : [component],
    );
    const own = { parent: this.parent, dependsOn, retainOnDelete: this.keep };
    return joinOptions(this.cluster.options(own), extra);
  }

  /** Names the last resources of the add-on. Dependants wait for those, or else for all of its resources. */
  readyWhen(...resources: pulumi.Resource[]): void {
    this.#addon.ready.push(...resources);
  }
}
