import assert from "node:assert/strict";
import { test } from "node:test";
import { selects } from "../../../../components/kube/placement.ts";
import { controllerOf } from "../../../../components/ovn/controllers.ts";
import { failureText, pullDaemonSet, pullProgress, pullsNeeded } from "../../../../components/ovn/rules/pull.ts";
import { generation, liveGeneration, NEW_IMAGE, node, OLD_IMAGE, running } from "../../../support/ovn-objects.ts";

const INIT = "registry.example.com/entrypoint:1";
const wanted = (options = {}) => generation(3, options).map((set) => controllerOf(set));
const pulled = (controllers, live) => pullsNeeded(controllers, live).flatMap(({ images }) => images);

test("only images that the controllers do not run yet are pulled, those of init containers too", () => {
  const withInit = { pod: { initContainers: [{ name: "init", image: INIT }] } };
  assert.deepEqual(pulled(wanted(withInit), { daemonSets: [], pods: [] }), [NEW_IMAGE, INIT]);
  assert.deepEqual(pulled(wanted(), liveGeneration(1)), [NEW_IMAGE]);
  assert.deepEqual(pulled(wanted({ ...withInit, image: OLD_IMAGE }), liveGeneration(1)), [INIT]);
  for (const from of [1, 2, 3]) assert.deepEqual(pulled(wanted({ image: OLD_IMAGE }), liveGeneration(from)), []);
});

test("the puller runs where the controller will, with its credentials, and no controller can adopt its pods", () => {
  const tolerations = [{ key: "gpu", operator: "Exists" }];
  const [set] = generation(3, { pod: { tolerations, serviceAccountName: "ovn-controller", hostNetwork: true } });
  const account = {
    kind: "ServiceAccount",
    metadata: { name: "ovn-controller" },
    imagePullSecrets: [{ name: "mirror" }],
  };
  const { template } = pullDaemonSet(controllerOf(set, [account]), "openstack").spec;
  assert.deepEqual(template.spec.nodeSelector, { openvswitch: "enabled" });
  assert.deepEqual(template.spec.tolerations, tolerations);
  assert.deepEqual(template.spec.imagePullSecrets, [{ name: "mirror" }]);
  assert.equal(template.spec.hostNetwork, undefined);
  assert.equal(selects(set.spec.selector, template.metadata.labels), false);
});

test("the puller's name follows its content, whatever order the state gives keys back in", () => {
  const name = (nodeSelector, image = NEW_IMAGE) =>
    pullDaemonSet(wanted({ image, pod: { nodeSelector } })[0], "x").metadata.name;
  assert.equal(name({ a: "1", b: "2" }), name({ b: "2", a: "1" }));
  assert.notEqual(name({ a: "1" }), name({ a: "2" }));
  assert.notEqual(name({ a: "1" }), name({ a: "1" }, OLD_IMAGE));
});

test("an image counts as pulled once the kubelet has it, even if its container cannot start", () => {
  const statuses = [
    { imageID: "sha256:1", state: { terminated: { reason: "StartError" } } },
    { imageID: "", state: { waiting: { reason: "CreateContainerError" } } },
    { imageID: "", state: { waiting: { reason: "ContainerCreating" } } },
    { imageID: "", state: { waiting: { reason: "ErrImagePull", message: "401 Unauthorized" } } },
    { imageID: "", state: { waiting: { reason: "InvalidImageName" } } },
  ];
  const { daemonSets, pods } = running(
    pullDaemonSet(wanted()[0], "openstack"),
    statuses.map((_, index) => `node-${index + 1}`),
  );
  for (const [index, pod] of pods.entries()) pod.status.containerStatuses = [{ name: "image-0", ...statuses[index] }];
  const nodes = [
    ...[1, 2, 3, 4, 5, 6].map((number) => node(number)),
    node(7, { ready: false }),
    node(8, { labels: { openvswitch: "no" } }),
  ];
  const pulls = pullProgress(daemonSets, pods, nodes);
  assert.deepEqual(
    pulls.map(({ state }) => state),
    ["done", "done", "pending", "failing", "hopeless", "pending"],
  );
  assert.match(
    failureText([pulls[3]]),
    /^Cannot pull registry.example.com\/ovn:v24.03.7 on node-4 \(ErrImagePull: 401 Unauthorized\)/,
  );
});
