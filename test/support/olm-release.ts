// A stand-in for the files of an OLM release, on which the sandbox's simulator starts to work.
import { hash } from "node:crypto";
import { stringify } from "yaml";
import { inventManifests } from "../../sandbox/olm/catalog/invent.ts";
import { MINIMAL_CRDS } from "../../sandbox/olm/install.ts";
import { DEFAULT_IMAGE } from "../../sandbox/olm/knobs.ts";
import { catalogObject, groupObject, namespaceObject } from "./olm.ts";

export const asYaml = (objects) =>
  objects.map((object) => stringify(object, { aliasDuplicateObjects: false })).join("---\n");

export function controller(name, namespace = "olm", image = "images.invalid/olm@sha256:1", pod = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name, image }], ...pod } };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace },
    spec: { selector: { matchLabels: labels }, template },
  };
}

export function olmObjects(version = "0.46.0") {
  const [csv] = inventManifests({ package: "packageserver", name: "packageserver", version, owns: [], needs: [] });
  return [
    namespaceObject("olm"),
    namespaceObject("operators"),
    controller("olm-operator"),
    controller("catalog-operator"),
    { ...groupObject("operators", "global-operators"), spec: undefined },
    groupObject("olm", "olm-operators"),
    { ...csv, metadata: { name: "packageserver", namespace: "olm" } },
    catalogObject("olm", "operatorhubio-catalog", { image: DEFAULT_IMAGE }),
  ];
}

export const olmFiles = (version?) => ({ "crds.yaml": asYaml(MINIMAL_CRDS), "olm.yaml": asYaml(olmObjects(version)) });

/** The files by their paths on a mirror, and the `sha256` key that goes with them. */
export function asRelease(files, version) {
  const entries = Object.entries<string>(files);
  return {
    served: Object.fromEntries(entries.map(([name, text]) => [`v${version}/${name}`, text])),
    sha256: Object.fromEntries(entries.map(([name, text]) => [name, hash("sha256", text)])),
  };
}
