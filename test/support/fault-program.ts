// The Pulumi program of the interruption tests: the add-ons of lanes.json side by side, none waiting for another.
import { readFileSync } from "node:fs";
import * as pulumi from "@pulumi/pulumi";
import { Cni } from "../../components/cni/cni.ts";
import { Scope } from "../../components/common/scope.ts";
import { Release } from "../../components/helm/release.ts";
import { configuredConnection } from "../../components/kube/connection.ts";
import { Operator } from "../../components/olm/operator.ts";
import { Ovn } from "../../components/ovn/ovn.ts";
import { rememberCluster, sealStack } from "../../components/stack/identity.ts";
import { ownProvider } from "../../components/stack/provider.ts";

const connection = configuredConnection();
const identity = rememberCluster(connection, undefined);
const opts = { providers: [ownProvider(connection, identity.confirmed)] };

/** Operators with the same dependencies are approved together, so each gets a dependency of its own. */
function alone(name: string): string[] {
  const start = `before-${name}`;
  const component = new pulumi.ComponentResource("test:index:Start", start, {}, opts);
  new Scope(component, { name: start, key: start, spec: { enabled: true, dependsOn: [] } });
  return [start];
}

const components = JSON.parse(readFileSync("lanes.json", "utf8")).map(({ name, component, args }) => {
  const dependsOn = component === "Operator" ? alone(name) : [];
  return new { Cni, Operator, Ovn, Release }[component](name, { ...args, dependsOn }, opts);
});
sealStack(connection, identity, components);
