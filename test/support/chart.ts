import { stringify } from "yaml";

const DEPLOYMENT = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: { app: {{ .Release.Name }} }
  template:
    metadata:
      labels: { app: {{ .Release.Name }} }
    spec:
      containers:
        - name: main
          image: {{ .Values.image }}
          env:
            - { name: READY_AFTER, value: {{ .Values.readyAfter | quote }} }
`;

const SETTINGS = `apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  settings: {{ .Values.settings | toJson | quote }}
`;

/** The files of a chart with one Deployment, and a ConfigMap that shows `settings` as Helm got them. */
export function chartFiles(directory, { name = "web", version = "1.0.0", values = {}, templates = {} } = {}) {
  const defaults = { replicas: 1, image: "images.invalid/web:1", readyAfter: 0, settings: {}, ...values };
  const all = { "deployment.yaml": DEPLOYMENT, "settings.yaml": SETTINGS, ...templates };
  return {
    [`${directory}/Chart.yaml`]: stringify({ apiVersion: "v2", name, version }),
    [`${directory}/values.yaml`]: stringify(defaults),
    ...Object.fromEntries(Object.entries(all).map(([file, text]) => [`${directory}/templates/${file}`, text])),
  };
}

/** A namespaced kind of group example.com that holds anything, and has a status. */
export function crdFor(kind, { group = "example.com", versions = ["v1"], scope = "Namespaced" } = {}) {
  const plural = `${kind
    .toLowerCase()
    .replace(/(?<![aeiou])y$/, "ie")
    .replace(/[sx]$/, "$&e")}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: versions.map((name, index) => {
        return { name, served: true, storage: index === 0, schema, subresources: { status: {} } };
      }),
    },
  };
}

/** A CRD whose `spec` has exactly these text fields. */
export function strictCrd(kind, fields, options = {}) {
  const crd = crdFor(kind, options);
  const properties = Object.fromEntries(fields.map((field) => [field, { type: "string" }]));
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } };
  return { ...crd, spec: { ...crd.spec, versions: crd.spec.versions.map((version) => ({ ...version, schema })) } };
}
