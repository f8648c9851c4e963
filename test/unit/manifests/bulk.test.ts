import assert from "node:assert/strict";
import { test } from "node:test";
import { SecretText } from "../../../components/base/secrets.ts";
import { bulkAmong, isAsMarked, markedForBulk } from "../../../components/manifests/rules/bulk.ts";
import { claim } from "../../support/data.ts";
import { clusterCrd, deployment, objectOf, statefulSet } from "../../support/objects.ts";

const maps = (length) => Array.from({ length }, (_, index) => objectOf("ConfigMap", `map-${index}`));
const HOLDER = { owner: "keelson/test", key: "keelson:manifests.all" };

test("objects go in bulk only where they are many or large", () => {
  assert.equal(bulkAmong(maps(50)).size, 0);
  assert.equal(bulkAmong(maps(51)).size, 51);
  const crd = clusterCrd("Widget", ...Array.from({ length: 10_000 }, (_, index) => `field${index}`));
  assert.deepEqual([...bulkAmong([crd])], [crd]);
});

test("secrets, unknown values, data and what is addressed to the provider never do", () => {
  const annotated = objectOf("ConfigMap", "annotated");
  annotated.metadata.annotations = { "pulumi.com/patchForce": "false" };
  const single = [
    objectOf("Secret", "plain", { stringData: { a: "1" } }),
    objectOf("ConfigMap", "secret", { data: { a: new SecretText("hunter2") } }),
    objectOf("ConfigMap", "later", { data: { a: Promise.resolve("1") } }),
    claim("data", "default"),
    statefulSet("db"),
    annotated,
  ];
  const plain = maps(60);
  assert.deepEqual([...bulkAmong([...single, ...plain])], plain);
});

test("the server is asked again after an edit, a move, a hand edit or a lost field, but not after a controller's", () => {
  const stated = deployment("web", { replicas: 2 });
  const marked = markedForBulk(stated, HOLDER);
  const changedBy = (manager, spec) => ({
    ...marked,
    metadata: { ...marked.metadata, managedFields: [{ manager }] },
    spec: { ...marked.spec, ...spec },
  });
  assert.equal(isAsMarked(marked, marked), true);
  assert.equal(isAsMarked(marked, changedBy("kube-controller-manager", { replicas: 5 })), true);
  assert.equal(isAsMarked(marked, changedBy("kubectl-edit", { replicas: 5 })), false);
  assert.equal(isAsMarked(marked, changedBy("keelson/bulk", { replicas: undefined })), false);
  assert.equal(isAsMarked(marked, undefined), false);
  assert.equal(isAsMarked(markedForBulk(deployment("web"), HOLDER), marked), false);
  assert.equal(isAsMarked(markedForBulk(stated, { ...HOLDER, key: "keelson:manifests.other" }), marked), false);
});
