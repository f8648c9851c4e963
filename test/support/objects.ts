import { strictCrd } from "./chart.ts";

/** An object in the namespace `default`, unless its name is `namespace/name`. */
export function objectOf(type: string, path: string, fields = {}) {
  const [kind, apiVersion = "v1"] = type.split(" ").reverse();
  const [name, namespace = "default"] = path.split("/").reverse();
  return { apiVersion, kind, metadata: { name, namespace }, ...fields };
}

const podTemplate = (app: string, container = {}, pod = {}) => ({
  metadata: { labels: { app } },
  spec: { containers: [{ name: "main", image: "images.invalid/app:1", ...container }], ...pod },
});

export function deployment(path: string, { app = "web", container = {}, pod = {}, ...spec } = {}) {
  const template = podTemplate(app, container, pod);
  return objectOf("apps/v1 Deployment", path, { spec: { selector: { matchLabels: { app } }, template, ...spec } });
}

export function job(path: string, container = {}, spec = {}) {
  const template = podTemplate("job", container, { restartPolicy: "Never" });
  return objectOf("batch/v1 Job", path, { spec: { template, ...spec } });
}

export function statefulSet(path: string, { size = "1Gi", ...spec } = {}) {
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: size } } };
  const volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim }];
  const stated = { ...deployment(path).spec, serviceName: "db", volumeClaimTemplates, ...spec };
  return objectOf("apps/v1 StatefulSet", path, { spec: stated });
}

export function storageClass(name: string, parameters = {}) {
  const type = { apiVersion: "storage.k8s.io/v1", kind: "StorageClass" };
  return { ...type, metadata: { name }, provisioner: "example.test/disk", parameters };
}

/** A cluster-scoped kind of group example.com, whose spec has just these string fields. */
export const clusterCrd = (kind: string, ...fields: string[]) => strictCrd(kind, fields, { scope: "Cluster" });
