import * as pulumi from "@pulumi/pulumi";
import { KeelsonResource } from "../addon/dynamic.ts";
import { sharedNamespace } from "../addon/namespace.ts";
import { Scope } from "../addon/scope.ts";
import { KeelsonError } from "../base/errors.ts";
import { olmInStack } from "./install/in-stack.ts";
import { operatorsOf } from "./preflight/operators.ts";
import { GUARD } from "./rules/decisions.ts";
import { operatorSchema } from "./schema.ts";

/** What the operators of one namespace share: the namespace itself and its one OperatorGroup. */
export class OperatorNamespace extends pulumi.ComponentResource {
  readonly group: pulumi.Resource;
  #closed = false;

  /** The cluster's one component for this namespace, made when its first operator asks. */
  static of(operator: Scope, namespace: string, labels?: Record<string, string>): OperatorNamespace {
    const object = sharedNamespace(operator, namespace, labels);
    const make = () => new OperatorNamespace(operator, namespace, object);
    const component = operator.cluster.shared(`OperatorNamespace ${namespace}`, make);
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
    const install = olmInStack(cluster, "v0");
    const dependsOn = first.spec.allow.includes(GUARD.noOlm) ? first.spec.dependsOn : install ? [install.name] : [];
    const spec = operatorSchema.parse({ namespace, dependsOn });
    const scope = new Scope(this, { name: `namespace/${namespace}`, key: `namespace ${namespace}`, spec });
    const stack = operatorsOf(cluster);
    const goal = scope
      .inspect((preflight) => stack.groupGoal(preflight, scope.owner, namespace))
      .then((found) => {
        this.#closed = true;
        return found ?? stack.groupGoal(undefined, scope.owner, namespace);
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
