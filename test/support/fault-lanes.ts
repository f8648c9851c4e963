// The work that the interruption tests cut short. A lane is one add-on in a namespace of its own: what it starts
// from, what the stack asks of it, and what must hold once that is done.
import assert from "node:assert/strict";
import { OTHER_STACK } from "../../components/base/findings.ts";
import { mergeValues } from "../../components/base/values.ts";
import { operator } from "./catalog.ts";
import { chartPath } from "./charts.ts";
import { argoApplies, podUids } from "./cni.ts";
import { byHand } from "./olm.ts";
import { controllersOn, helmInstallOvn, LEGACY_VALUES, ovnImages, watchControllers } from "./ovn.ts";
import { NEW_IMAGE, OLD_IMAGE } from "./ovn-objects.ts";
import type { Sandbox } from "./sandbox.ts";

export const NODES = 4;
export const WALKER = operator("walker", { versions: ["1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0"] });

export interface Lane {
  namespace: string;
  component: "Cni" | "Operator" | "Ovn" | "Release";
  /** What an earlier, undisturbed run has applied. */
  earlier?: object;
  args: object;
  /** Changes the cluster by hand, after that earlier run. */
  prepare?: () => Promise<unknown>;
  converged: () => Promise<unknown>;
  /** Unset for what a destroy keeps. */
  removed?: () => Promise<unknown>;
}

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).sort();

/** The status of each Helm revision in the namespace, oldest first. */
export async function revisions(sandbox: Sandbox, namespace: string): Promise<string[]> {
  const records = (await sandbox.get("secret", undefined, namespace)).filter(({ type }) => type.startsWith("helm.sh"));
  const labels = records.map(({ metadata }) => metadata.labels).sort((a, b) => a.version - b.version);
  return labels.map(({ status }) => status);
}

async function isDeployed(sandbox: Sandbox, namespace: string) {
  assert.equal((await revisions(sandbox, namespace)).at(-1), "deployed");
}

function pinned(sandbox: Sandbox, namespace: string, version: string, from?: string): Lane {
  const { all, installed, subscription } = byHand(sandbox, namespace);
  const args = { package: "walker", namespace, targetNamespaces: [namespace], version };
  const csv = `walker.v${version}`;
  return {
    namespace,
    component: "Operator",
    earlier: from && { ...args, version: from },
    args,
    async converged() {
      assert.equal((await all("operatorgroup")).length, 1);
      assert.deepEqual(namesOf(await all("subscription")), ["walker"]);
      assert.deepEqual(await installed(), [csv]);
      const { spec, status } = await subscription("walker");
      assert.deepEqual([spec.installPlanApproval, status.installedCSV], ["Manual", csv]);
      const approved = (await all("installplan")).filter((plan) => plan.spec.approved);
      const beyond = approved.flatMap((plan) => plan.spec.clusterServiceVersionNames).filter((name) => name > csv);
      assert.deepEqual(beyond, [], "nothing past the pin is approved");
    },
    async removed() {
      for (const kind of ["operatorgroup", "subscription", "clusterserviceversion"])
        assert.deepEqual(namesOf(await all(kind)), [], kind);
    },
  };
}

/** A pin walk that starts from what the playbooks installed. */
function takeover(sandbox: Sandbox, namespace: string): Lane {
  const prepare = () =>
    byHand(sandbox, namespace).install("walker", "walker.v1.0.0", { installPlanApproval: "Manual" });
  const removed = async () => {
    const { all, installed } = byHand(sandbox, namespace);
    assert.deepEqual([await all("subscription"), await installed()], [[], []]);
    assert.deepEqual(namesOf(await all("operatorgroup")), ["by-hand"]);
  };
  return { ...pinned(sandbox, namespace, "1.3.0"), prepare, removed };
}

function release(sandbox: Sandbox, namespace: string): Lane {
  return {
    namespace,
    component: "Release",
    args: { release: "web", namespace, chart: { path: "charts/web" } },
    async converged() {
      await isDeployed(sandbox, namespace);
      assert.ok(await sandbox.get("configmap", "web", namespace));
      assert.equal((await sandbox.get("deployment", "web", namespace)).status.availableReplicas, 1);
    },
    async removed() {
      assert.deepEqual(await revisions(sandbox, namespace), []);
      for (const kind of ["configmap", "deployment"])
        assert.equal(await sandbox.get(kind, "web", namespace), undefined);
    },
  };
}

function migration(sandbox: Sandbox, namespace: string): Lane {
  const small = { pod: { replicas: { ovn_ovsdb_nb: 1, ovn_ovsdb_sb: 1, ovn_northd: 1 } } };
  const values = { ...small, ...ovnImages(NEW_IMAGE) };
  let watch;
  return {
    namespace,
    component: "Ovn",
    args: { namespace, chart: { path: chartPath("ovn") }, values, allow: ["adopt-changes", "second-ovn"] },
    async prepare() {
      await sandbox.patch("node", `node-${NODES}`, undefined, {
        metadata: { labels: { "openstack-compute-node": "enabled" } },
      });
      await helmInstallOvn(sandbox, chartPath("ovn-legacy"), mergeValues(LEGACY_VALUES, small), namespace);
      await controllersOn(sandbox, NODES, OLD_IMAGE, namespace);
      watch = await watchControllers(sandbox, namespace);
    },
    async converged() {
      assert.deepEqual(await watch.stop(), { nodesWithout: 1, onOneNode: 1 });
      await isDeployed(sandbox, namespace);
      assert.deepEqual(namesOf(await sandbox.get("daemonset", undefined, namespace)), ["ovn-controller-default"]);
      const pods = (await sandbox.get("pod", undefined, namespace)).filter(
        ({ metadata }) => !metadata.deletionTimestamp,
      );
      assert.deepEqual(namesOf(pods.filter(({ metadata }) => !metadata.ownerReferences?.length)), [], "ownerless");
      const controllers = pods.filter(({ metadata }) => metadata.labels.component === "ovn-controller");
      const images = controllers.map(({ spec }) => spec.containers[0].image);
      assert.deepEqual(images, Array(NODES).fill(NEW_IMAGE));
    },
  };
}

/** A cluster has one pod network, so a run has at most one such lane. */
function repair(sandbox: Sandbox): Lane {
  const namespace = "kube-system";
  // Each round is a stack of its own, and takes the network over from the one before.
  const args = { plugin: "cilium", chart: { path: chartPath("cilium") }, allow: [OTHER_STACK] };
  const uid = async (name: string) => (await sandbox.get("secret", name, namespace))?.metadata.uid;
  const untouched = async () => [await uid("cilium-ca"), await podUids(sandbox, namespace, /^cilium-\w{5}$/)];
  let before;
  let conflicted;
  return {
    namespace,
    component: "Cni",
    earlier: args,
    args,
    async prepare() {
      before = await untouched();
      conflicted = await argoApplies(sandbox);
    },
    async converged() {
      await isDeployed(sandbox, namespace);
      assert.notEqual((await uid("hubble-server-certs")) ?? conflicted, conflicted, "the Secret is there, and new");
      assert.deepEqual(await untouched(), before);
    },
  };
}

/** Each kind of lane, and how many writes it takes at least. */
export const SCENARIOS = {
  install: { up: 4, destroy: 3, lane: (sandbox, namespace) => pinned(sandbox, namespace, "1.1.0") },
  takeover: { up: 6, destroy: 2, lane: takeover },
  walk: { up: 6, destroy: 3, lane: (sandbox, namespace) => pinned(sandbox, namespace, "1.3.0", "1.0.0") },
  release: { up: 5, destroy: 4, lane: release },
  migration: { up: 20, destroy: 0, lane: migration },
  repair: { up: 5, destroy: 0, lane: repair },
};
