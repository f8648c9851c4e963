import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse, stringify } from "yaml";
import { operator, publish, writeCatalog } from "../../support/catalog.ts";
import { chartFiles, crdFor } from "../../support/chart.ts";
import { ROOT, startSandbox } from "../../support/sandbox.ts";
import { createStack, isEmpty, succeeds } from "../../support/stack.ts";
import { holds, standIn } from "../../support/stand-in.ts";

// Each example runs as it is written, except for its context and where its charts come from.

function example(file) {
  const { "kubernetes:context": _context, ...config } = parse(readFileSync(join(ROOT, file), "utf8")).config;
  return config;
}

async function sandboxFor(t, options) {
  const sandbox = await startSandbox(options);
  t.after(() => sandbox.stop());
  return sandbox;
}

async function comesUp(stack) {
  succeeds(await stack.pulumi("up", "--yes"));
  isEmpty(await stack.preview());
}

const inChannel = (channel, version = "1.0.0") => ({ channels: { [channel]: [version] } });

/** The catalog builder's own CRDs are all v1 and have no status, so these come as plain objects of the bundle. */
const withCrds = (group, version, scope, ...kinds) => ({
  objects: kinds.map((kind) => crdFor(kind, { group, scope, versions: [version] })),
});

function gatewayCrds() {
  const group = "gateway.networking.k8s.io";
  return [crdFor("GatewayClass", { group, scope: "Cluster" }), crdFor("Gateway", { group })].map((crd) => {
    return { ...crd, metadata: { ...crd.metadata, annotations: { "api-approved.kubernetes.io": "unapproved" } } };
  });
}

test("maas: operators and custom resources come up in order, and go in reverse", async (t) => {
  const catalog = writeCatalog([
    operator("openshift-cert-manager-operator", inChannel("stable-v1")),
    operator("leader-worker-set", {
      ...inChannel("stable-v1.0"),
      ...withCrds("operator.openshift.io", "v1", "Cluster", "LeaderWorkerSetOperator"),
    }),
    operator("rhcl-operator", withCrds("kuadrant.io", "v1beta1", "Namespaced", "Kuadrant")),
    operator("rhods-operator", {
      ...inChannel("stable-3.x"),
      ...withCrds("datasciencecluster.opendatahub.io", "v2", "Cluster", "DataScienceCluster"),
    }),
  ]);
  const sandbox = await sandboxFor(t, { network: true, catalogs: [catalog] });
  await sandbox.apply([
    ...gatewayCrds(),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "openshift-ingress" } },
  ]);
  standIn(t, sandbox, "/apis/gateway.networking.k8s.io/v1/gatewayclasses", holds("Accepted"));
  standIn(t, sandbox, "/apis/operator.openshift.io/v1/leaderworkersetoperators", holds("Available"));
  standIn(t, sandbox, "/apis/kuadrant.io/v1beta1/kuadrants", holds("Ready"));
  standIn(t, sandbox, "/apis/datasciencecluster.opendatahub.io/v2/datascienceclusters", () => ({ phase: "Ready" }));
  const stack = await createStack(sandbox, example("examples/maas/Pulumi.maas.yaml"));
  await comesUp(stack);

  const secret = await sandbox.get("Secret", "maas-db-config", "redhat-ods-applications");
  assert.match(atob(secret.data.DB_CONNECTION_URL), /^postgresql:\/\/maas:change-me@/);
  assert.ok(await sandbox.get("Subscription", "rhoai3-operator", "redhat-ods-operator"));
  assert.equal((await stack.outputs()).operators["openshift-ai"].csv, "rhods-operator.v1.0.0");

  // Removing an operator is refused while its custom resources remain, so this also proves the order.
  succeeds(await stack.destroy());
  assert.deepEqual(await sandbox.get("Subscription"), []);
});

test("classroom: the operator comes from the stack's own catalog, and stays at its pin", async (t) => {
  const sandbox = await sandboxFor(t, { network: true });
  await sandbox.remove("CatalogSource", "redhat-operators", "openshift-marketplace");
  const config = example("examples/classroom/Pulumi.classroom.yaml");
  const metallb = operator("metallb-operator", {
    versions: ["4.16.0-202507221936", "4.16.0-202509011200"],
    ...withCrds("metallb.io", "v1beta1", "Namespaced", "MetalLB", "IPAddressPool", "L2Advertisement"),
  });
  for (const [name, { image }] of Object.entries(config["keelson:catalogs"])) {
    await publish(sandbox, [name === "redhat-operators" ? metallb : operator(`from-${name}`)], {
      image: image.replace("${vars.release}", "v4.16"),
    });
  }
  standIn(t, sandbox, "/apis/metallb.io/v1beta1/metallbs", holds("Available"));
  const stack = await createStack(sandbox, config);
  await comesUp(stack);
  assert.equal((await stack.outputs()).operators.metallb.csv, "metallb-operator.v4.16.0-202507221936");
  assert.ok(await sandbox.api.get("/apis/metallb.io/v1beta1/namespaces/metallb-system/l2advertisements/classroom"));
});

test("atmosphere: Cilium and OVN run side by side", async (t) => {
  const sandbox = await sandboxFor(t, { olm: false });
  const config = example("examples/atmosphere/Pulumi.atmosphere.yaml");
  config["keelson:cni"].chart = { path: "sandbox/charts/cilium" };
  config["keelson:ovn"].chart = { path: "sandbox/charts/ovn" };
  await comesUp(await createStack(sandbox, config));
  assert.equal((await sandbox.get("DaemonSet", "cilium", "kube-system")).status.numberReady, 3);
  assert.equal((await sandbox.get("StatefulSet", "ovn-ovsdb-nb", "openstack")).status.readyReplicas, 3);
});

test("talos: CRDs come before Cilium, and BGP and Argo CD after it", async (t) => {
  const sandbox = await sandboxFor(t, { olm: false });
  const config = example("examples/talos/Pulumi.talos.yaml");
  config["keelson:cni"].chart = { path: "sandbox/charts/cilium" };
  config["keelson:releases"]["gateway-api"].chart = { path: "charts/gateway-api" };
  config["keelson:releases"].argocd.chart = { path: "charts/argo-cd" };
  const files = {
    ...chartFiles("charts/argo-cd", { name: "argo-cd" }),
    "charts/gateway-api/Chart.yaml": { apiVersion: "v2", name: "gateway-api-crds", version: "1.6.1" },
    "charts/gateway-api/templates/crds.yaml": gatewayCrds()
      .map((crd) => stringify(crd))
      .join("---\n"),
  };
  // Cilium's operator registers its CRDs once it runs.
  const kinds = ["CiliumLoadBalancerIPPool", "CiliumBGPAdvertisement", "CiliumBGPPeerConfig", "CiliumBGPClusterConfig"];
  let registered;
  const operators = sandbox.api.mirror("/apis/apps/v1/namespaces/kube-system/deployments", ({ metadata }) => {
    if (metadata.name !== "cilium-operator") return;
    registered ??= sandbox.get("CustomResourceDefinition").then(async (present) => {
      await sandbox.apply(
        kinds.map((kind) => crdFor(kind, { group: "cilium.io", scope: "Cluster", versions: ["v2"] })),
      );
      return present.map(({ spec }) => spec.names.kind);
    });
  });
  t.after(() => operators.stop());
  await comesUp(await createStack(sandbox, config, { files }));

  assert.ok((await registered).includes("Gateway"));
  const { spec } = await sandbox.api.get("/apis/cilium.io/v2/ciliumbgpclusterconfigs/cluster");
  assert.equal(spec.bgpInstances[0].peers[0].peerAddress, "192.168.50.1");
  assert.equal((await sandbox.get("Deployment", "argocd", "argocd")).status.readyReplicas, 1);
});
