import { OWNER_ANNOTATION } from "../../addon/annotations.ts";
import { type Finding, refusal } from "../../base/findings.ts";
import { DEPLOYMENT, NAMESPACE, NODE } from "../../kube/kinds.ts";
import { refText } from "../../kube/types.ts";
import type { View } from "../../kube/view.ts";
import type { Manifest } from "../../manifests/schema.ts";
import { CSV } from "../kinds.ts";
import { findObject, type Product } from "./products.ts";
import { checkNodes, checkVersion, PACKAGE_SERVER } from "./rules.ts";

export interface Install {
  product: Product;
  objects: Manifest[];
  owner: string;
  dependsOn: string[];
}

async function isOpenShift(read: View): Promise<boolean> {
  const marketplace = await read.get(NAMESPACE, { name: "openshift-marketplace" });
  return !!marketplace || read.client.serves({ apiVersion: "config.openshift.io/v1", kind: "ClusterVersion" });
}

async function checkRunning(read: View, { product, objects, owner }: Install): Promise<Finding[]> {
  const [name] = product.controllers;
  const controller = findObject(objects, "Deployment", name);
  const namespace = controller?.metadata.namespace;
  const running = await read.list(DEPLOYMENT, { fields: { "metadata.name": name } });
  const other = running.find(({ metadata }) => metadata.namespace !== namespace);
  if (other) {
    const problem = `${product.title} already runs as Deployment ${refText(other.metadata)}, and these manifests would start a second in ${namespace}.`;
    return [refusal(`${problem} Remove keelson:${product.section} to use the one that is there.`)];
  }
  const [live] = running;
  if (!live) return [];
  const packageServer = await read.get(CSV, { name: PACKAGE_SERVER.name, namespace });
  const wanted = { controller, packageServer: findObject(objects, PACKAGE_SERVER.kind, PACKAGE_SERVER.name) };
  const adopting = live.metadata.annotations?.[OWNER_ANNOTATION] !== owner;
  return checkVersion(product, { controller: live, packageServer }, wanted, adopting);
}

async function checkCertManager(read: View, { objects, dependsOn }: Install): Promise<Finding[]> {
  const certificate = objects.find(({ apiVersion }) => apiVersion.startsWith("cert-manager.io/"));
  // Every add-on waits for the pod network, so that one says nothing.
  if (!certificate || dependsOn.some((name) => name !== "cni") || (await read.client.serves(certificate))) return [];
  return [
    refusal(
      "It needs cert-manager in the namespace cert-manager, and the cluster has none. Add cert-manager to the stack, and name it in dependsOn.",
    ),
  ];
}

export async function inspectInstall(read: View, install: Install): Promise<Finding[]> {
  const { product, objects } = install;
  if (await isOpenShift(read)) {
    const problem = `This cluster is OpenShift, which installs and upgrades ${product.title} itself.`;
    return [refusal(`${problem} Remove keelson:${product.section}; everything else works without it.`)];
  }
  const [running, certManager, nodes] = await Promise.all([
    checkRunning(read, install),
    checkCertManager(read, install),
    read.list({ ...NODE, metadataOnly: true }),
  ]);
  return [...running, ...certManager, ...checkNodes(objects, nodes)];
}
