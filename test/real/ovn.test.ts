// OVN's pre-pull and hand-over with real images and pods. The charts are the miniatures, and no OVN process runs.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { mergeValues } from "../../components/base/values.ts";
import { busybox } from "../../sandbox/nodes/images.ts";
import { miniaturePath } from "../support/charts.ts";
import { controllerPods, fingerprint, installLegacyOvn, ovnImages, settled, watchControllers } from "../support/ovn.ts";
import { NEW_IMAGE, OLD_IMAGE } from "../support/ovn-objects.ts";
import { startRealSandbox } from "../support/real.ts";
import { eventually } from "../support/sandbox.ts";
import { createStack, fails, isEmpty, succeeds } from "../support/stack.ts";

const NODES = 4;
const CENTRAL_PODS = 9;
const HELPER = "registry.example.com/no-shell:1";

/** Holds a port, so that a second controller on a node would crash, and takes five seconds to stop. */
const DAEMON = "httpd -p 6640 || exit 1; trap 'sleep 5; exit' TERM; sleep 86400 & wait";
/** The newer chart also runs the image as an init container: on the node's network, and without this variable. */
const UNLESS_INIT = "case $HOSTNAME,$READY_AFTER in node-?,) exit ;; esac";

const inRegistry = (image) => image.split("/").at(-1);

let sandbox;
let stack;
before(async () => {
  sandbox = await startRealSandbox({ nodes: NODES });
  sandbox.addImage(inRegistry(OLD_IMAGE), { entrypoint: ["sh", "-c", DAEMON] });
  sandbox.addImage(inRegistry(NEW_IMAGE), { entrypoint: ["sh", "-c", `${UNLESS_INIT}; ${DAEMON}`] });
  sandbox.addImage(inRegistry(HELPER), { shell: false, copies: { true: busybox() }, entrypoint: ["/true"] });
  await sandbox.installNetwork();
  await installLegacyOvn(sandbox);
  await settled(sandbox, NODES + CENTRAL_PODS);
  stack = await createStack(sandbox);
});
after(() => sandbox.stop());

const config = (image) => ({
  "keelson:ovn": {
    chart: { path: miniaturePath("ovn") },
    values: mergeValues(ovnImages(image), { images: { tags: { dep_check: HELPER, ovn_controller_kubectl: HELPER } } }),
    allow: ["adopt-changes"],
    prePull: { retries: 0 },
  },
});

test("an image that the registry lacks changes nothing", async () => {
  const untouched = await fingerprint(sandbox);
  stack.configure(config("registry.example.com/ovn:v24.03.9"));
  fails(
    await stack.up(),
    /Cannot pull registry.example.com\/ovn:v24.03.9 on node-\d.*not found/,
    /OVN was not changed/,
  );
  await eventually(async () => assert.deepEqual(await fingerprint(sandbox), untouched));
});

test("images are pulled first, one without a shell too, and slow controllers are replaced one node at a time", async () => {
  const watch = await watchControllers(sandbox);
  stack.configure(config(NEW_IMAGE));
  succeeds(await stack.up());
  assert.deepEqual(await watch.stop(), { nodesWithout: 1, onOneNode: 1 });

  const pods = await controllerPods(sandbox);
  const states = pods.map(({ spec, status }) => [spec.containers[0].image, status.containerStatuses[0].restartCount]);
  assert.deepEqual(states, Array(NODES).fill([NEW_IMAGE, 0]));
  const pulls = (await sandbox.get("event", undefined, "openstack")).filter(({ reason }) => reason === "Pulling");
  const nodesThatPulled = (prefix, image) =>
    new Set(
      pulls
        .filter(({ involvedObject, message }) => involvedObject.name.startsWith(prefix) && message.includes(image))
        .map(({ source }) => source.host),
    ).size;
  assert.deepEqual(
    [nodesThatPulled("ovn-pre-pull", HELPER), nodesThatPulled("ovn-controller-default", "")],
    [NODES, 0],
  );
  isEmpty(await stack.preview());
});
