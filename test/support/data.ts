// Objects and charts that hold data, for the tests of what Keelson deletes.
import assert from "node:assert/strict";
import { stringify } from "yaml";

export const claim = (name, namespace, spec = {}) => ({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name, namespace },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, ...spec },
});

export const configMap = (name, namespace, data = { a: "1" }) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace },
  data,
});

export const statefulSet = (name, namespace, policy, replicas = 1) => ({
  apiVersion: "apps/v1",
  kind: "StatefulSet",
  metadata: { name, namespace },
  spec: {
    replicas,
    serviceName: name,
    persistentVolumeClaimRetentionPolicy: policy,
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name } },
      spec: { containers: [{ name: "main", image: "images.invalid/db:1" }] },
    },
    volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim("data").spec }],
  },
});

/** A chart that renders the objects of its value `objects`, and those of `once` only while they do not exist. */
export const ANY_CHART = {
  "charts/any/Chart.yaml": stringify({ apiVersion: "v2", name: "any", version: "1.0.0" }),
  "charts/any/templates/all.yaml": `{{- range .Values.objects }}
---
{{ toYaml . }}
{{- end }}
{{- range .Values.once }}
{{- if not (lookup .apiVersion .kind $.Release.Namespace .metadata.name) }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
`,
};

export const releaseOf = (namespace, objects, more = {}) => ({
  namespace,
  chart: { path: "charts/any" },
  values: { objects },
  ...more,
});

/** Notes the UIDs of objects, and gives a check that each is still the same and not terminating. */
export async function watchObjects(sandbox, objects) {
  const read = () =>
    Promise.all(
      objects.map(async ({ kind, metadata: { name, namespace } }) => {
        const { uid, deletionTimestamp } = (await sandbox.get(kind, name, namespace))?.metadata ?? {};
        return `${kind} ${name}: ${deletionTimestamp ? "terminating" : (uid ?? "gone")}`;
      }),
    );
  const before = await read();
  assert.doesNotMatch(String(before), /gone|terminating/);
  return async () => assert.deepEqual(await read(), before);
}
