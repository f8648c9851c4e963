// The Pulumi program of the interruption tests: the add-ons of lanes.json side by side, none waiting for another.

import { readFileSync } from "node:fs";
import * as pulumi from "@pulumi/pulumi";
import { Cluster } from "../../components/addon/cluster.ts";
import { configuredConnection } from "../../components/addon/connection.ts";
import { Scope } from "../../components/addon/scope.ts";
import { Cni } from "../../components/cni/cni.ts";
import { Release } from "../../components/helm/release.ts";
import { Operator } from "../../components/olm/operator.ts";
import { Ovn } from "../../components/ovn/ovn.ts";
import { guardRemovals } from "../../components/stack/guards.ts";
import { rememberCluster } from "../../components/stack/identity.ts";
import { ownProvider } from "../../components/stack/provider.ts";

const connection = configuredConnection();
const identity = rememberCluster(connection, undefined);
const opts = { providers: [ownProvider(connection, identity.confirmed)] };

/** Operators with the same dependencies are approved together, so each gets a dependency of its own. */
function alone(name: string): string[] {
  const start = `before-${name}`;
  const component = new pulumi.ComponentResource("test:index:Start", start, {}, opts);
  new Scope(component, { name: start, key: start, spec: { enabled: true, dependsOn: [], allow: [] } });
  return [start];
}

const components = JSON.parse(readFileSync("lanes.json", "utf8")).map(({ name, component, args }) => {
  const dependsOn = component === "Operator" ? alone(name) : [];
  return new { Cni, Operator, Ovn, Release }[component](name, { ...args, dependsOn }, opts);
});
guardRemovals(Cluster.of(opts.providers[0]), { keptWhileDisabled: [], identity, components });
