import * as pulumi from "@pulumi/pulumi";
import type { Cluster } from "../addon/cluster.ts";
import { KeelsonResource } from "../addon/dynamic.ts";
import { sharedNamespace } from "../addon/namespace.ts";
import { Scope } from "../addon/scope.ts";
import { KeelsonError } from "../base/errors.ts";
import { GUARD } from "./guards.ts";
import { rosterOf } from "./roster.ts";
import { operatorSchema } from "./schema.ts";

const shared = new WeakMap<Cluster, Map<string, OperatorNamespace>>();

/** What the operators of one namespace share: the namespace itself and its one OperatorGroup. */
export class OperatorNamespace extends pulumi.ComponentResource {
  readonly group: pulumi.Resource;
  #closed = false;

  /** The cluster's one component for this namespace, made when its first operator asks. */
  static of(operator: Scope, namespace: string, labels?: Record<string, string>): OperatorNamespace {
    const object = sharedNamespace(operator, namespace, labels);
    const known = shared.get(operator.cluster) ?? new Map<string, OperatorNamespace>();
    const component = known.get(namespace) ?? new OperatorNamespace(operator, namespace, object);
    shared.set(operator.cluster, known.set(namespace, component));
    if (component.#closed) {
      throw new KeelsonError(
        `${operator.key}: OLM plans for a whole namespace, so construct all operators of ${namespace} together, with no await between them.`,
      );
    }
    return component;
  }

  private constructor(first: Scope, namespace: string, object: pulumi.Resource) {
    const { cluster } = first;
    // It has no parent, so that its URN is the same whichever operator comes first.
    super(
      "keelson:index:OperatorNamespace",
      first.childName(namespace),
      {},
      { providers: cluster.provider && [cluster.provider] },
    );
    // Where the stack installs OLM itself, even the group has to wait for that.
    const dependsOn = first.spec.allow.includes(GUARD.noOlm) ? first.spec.dependsOn : [];
    const spec = operatorSchema.parse({ namespace, dependsOn });
    const scope = new Scope(this, { name: `namespace/${namespace}`, key: `namespace ${namespace}`, spec });
    const roster = rosterOf(cluster);
    const goal = scope
      .inspect((preflight) => roster.groupGoal(preflight, scope.owner, namespace))
      .then((found) => {
        this.#closed = true;
        return found ?? roster.groupGoal(undefined, scope.owner, namespace);
      });
    const inputs = {
      namespace,
      name: goal.then(({ name }) => name),
      targets: goal.then(({ targets }) => targets),
      provided: goal.then(({ provided }) => provided),
      packages: goal.then(({ packages }) => packages),
      subscriptions: goal.then(({ subscriptions }) => subscriptions),
    };
    this.group = new KeelsonResource(scope, "olm", "OperatorGroup", namespace, inputs, { dependsOn: [object] });
    this.registerOutputs();
  }
}
